#include "item/watch.h"

size_t gsi_watch_add(struct gsi_watch *watch, const char *name)
{
    struct gsi_span text = gsi_span_of(name);
    size_t slot = gsi_watch_find(watch, text);
    if (slot != GSI_UNWATCHED)
        return slot;
    slot = watch->count++;
    uint32_t *bucket = &watch->buckets[gsi_watch_bucket(text)];
    watch->slots = gsi_realloc(watch->slots, watch->count, sizeof *watch->slots);
    watch->slots[slot] = (struct gsi_watched){gsi_strdup(name), text.size, *bucket};
    *bucket = (uint32_t)watch->count;
    return slot;
}

void gsi_watch_free(struct gsi_watch *watch)
{
    for (size_t slot = 0; slot < watch->count; slot++)
        free(watch->slots[slot].name);
    free(watch->slots);
}
