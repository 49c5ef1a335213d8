/* The attribute names that a skimmer looks for, numbered in the order they were added. Starts zeroed. */
#ifndef GSI_ITEM_WATCH_H
#define GSI_ITEM_WATCH_H

#include <stdint.h>

#include "base/buf.h"

enum { GSI_WATCH_BUCKET_BITS = 10 };

#define GSI_UNWATCHED SIZE_MAX

struct gsi_watched {
    char *name;
    size_t size;
    uint32_t next; /* the bucket's next slot plus one, or 0 */
};

struct gsi_watch {
    struct gsi_watched *slots;
    size_t count;
    uint32_t buckets[1 << GSI_WATCH_BUCKET_BITS]; /* a slot plus one, or 0 */
};

/* From the length and three bytes, so that most other names are turned away in a few instructions. */
static inline uint32_t gsi_watch_bucket(struct gsi_span name)
{
    const unsigned char *bytes = (const unsigned char *)name.data;
    uint32_t sample = (uint32_t)name.size << 24;
    if (name.size)
        sample |= (uint32_t)(bytes[0] << 16 | bytes[name.size / 2] << 8 | bytes[name.size - 1]);
    return sample * UINT32_C(0x9E3779B1) >> (32 - GSI_WATCH_BUCKET_BITS);
}

/* The name's slot, or GSI_UNWATCHED. */
static inline size_t gsi_watch_find(const struct gsi_watch *watch, struct gsi_span name)
{
    for (uint32_t link = watch->buckets[gsi_watch_bucket(name)]; link; link = watch->slots[link - 1].next) {
        const struct gsi_watched *watched = &watch->slots[link - 1];
        if (gsi_span_equal(name, (struct gsi_span){watched->name, watched->size}))
            return link - 1;
    }
    return GSI_UNWATCHED;
}

/* Copies the name, unless it is there already, and returns its slot. */
size_t gsi_watch_add(struct gsi_watch *watch, const char *name);

void gsi_watch_free(struct gsi_watch *watch);

#endif
