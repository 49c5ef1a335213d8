#include "replicate/images.h"

/* Its item and then its packed keys follow it. */
struct entry {
    struct gsi_digest mark;
    uint32_t size;
    uint32_t item_bytes;
};

void gsi_images_put(struct gsi_images *images, const struct gsi_image *image)
{
    size_t place = images->packed.size;
    struct gsi_digest id = gsi_item_keys_id(&image->keys);
    if (gsi_idmap_add(&images->by_keys, id, images->places.size))
        gsi_buf_add(&images->places, &place, sizeof place);
    else
        memcpy(images->places.data + gsi_idmap_find(&images->by_keys, id), &place, sizeof place);
    struct entry entry = {image->mark, image->size, (uint32_t)image->item.size};
    gsi_buf_add(&images->packed, &entry, sizeof entry);
    gsi_buf_add_span(&images->packed, image->item);
    gsi_item_keys_pack(&image->keys, &images->packed);
}

bool gsi_images_take(struct gsi_images *images, struct gsi_image *image)
{
    size_t place = 0;
    struct entry entry;
    if (!gsi_images_left(images))
        return false;
    memcpy(&place, images->places.data + images->taken++ * sizeof place, sizeof place);
    memcpy(&entry, images->packed.data + place, sizeof entry);
    const char *item = images->packed.data + place + sizeof entry;
    *image = (struct gsi_image){
        gsi_item_keys_unpack(item + entry.item_bytes), {item, entry.item_bytes}, entry.size, entry.mark};
    return true;
}

void gsi_images_move(struct gsi_images *to, struct gsi_images *from)
{
    gsi_images_free(to);
    *to = *from;
    *from = (struct gsi_images){0};
}

void gsi_images_free(struct gsi_images *images)
{
    gsi_buf_free(&images->packed);
    gsi_buf_free(&images->places);
    gsi_idmap_free(&images->by_keys);
    images->taken = 0;
}
