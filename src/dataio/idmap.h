/* A hash table from digests to numbers. It starts zeroed. */
#ifndef GSI_DATAIO_IDMAP_H
#define GSI_DATAIO_IDMAP_H

#include "item/item.h"

#define GSI_NO_ID SIZE_MAX

struct gsi_idmap {
    struct gsi_idmap_slot *slots;
    size_t capacity;
    size_t count;
};

/* The number stored for `id`, or GSI_NO_ID. */
size_t gsi_idmap_find(const struct gsi_idmap *map, struct gsi_digest id);

/* False, changing nothing, if `id` is there already. */
bool gsi_idmap_add(struct gsi_idmap *map, struct gsi_digest id, size_t number);

/* Stores `number`, which is not GSI_NO_ID, in place of any other. */
void gsi_idmap_set(struct gsi_idmap *map, struct gsi_digest id, size_t number);

/* Leaves it empty and usable. */
void gsi_idmap_free(struct gsi_idmap *map);

#endif
