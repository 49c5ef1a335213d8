/* The newest version of each item that the stream has shown, as the target should hold it. */
#ifndef GSI_REPLICATE_IMAGES_H
#define GSI_REPLICATE_IMAGES_H

#include "dataio/item_keys.h"

struct gsi_image {
    struct gsi_item_keys keys;
    struct gsi_span item;   /* empty if the target should not hold it at these keys */
    uint32_t size;          /* as DynamoDB counts it */
    struct gsi_digest mark; /* see unexplained.h */
};

/* It starts zeroed. */
struct gsi_images {
    struct gsi_buf packed; /* also those that newer ones have replaced */
    struct gsi_buf places; /* in `packed`, of the newest for each pair of keys */
    struct gsi_idmap by_keys;
    size_t taken;
};

/* Copies the image, in place of any older one with the same keys. */
void gsi_images_put(struct gsi_images *images, const struct gsi_image *image);

/* The next that has not been taken, lent until the set changes. */
bool gsi_images_take(struct gsi_images *images, struct gsi_image *image);

static inline size_t gsi_images_left(const struct gsi_images *images)
{
    return images->by_keys.count - images->taken;
}

/* Moves all of `from` to `to`, in place of what that held. */
void gsi_images_move(struct gsi_images *to, struct gsi_images *from);

/* Leaves it empty and usable. */
void gsi_images_free(struct gsi_images *images);

#endif
