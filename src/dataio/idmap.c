#include "dataio/idmap.h"

enum { SMALLEST_CAPACITY = 256 };

struct gsi_idmap_slot {
    struct gsi_digest id;
    size_t number_plus_one; /* 0 marks a free slot */
};

static struct gsi_idmap_slot *slot_for(const struct gsi_idmap *map, struct gsi_digest id)
{
    size_t at = id.low & (map->capacity - 1);
    while (map->slots[at].number_plus_one && !gsi_digest_equal(map->slots[at].id, id))
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static void grow(struct gsi_idmap *map)
{
    struct gsi_idmap old = *map;
    map->capacity = GSI_MAX(old.capacity * 2, SMALLEST_CAPACITY);
    map->slots = gsi_alloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].number_plus_one)
            *slot_for(map, old.slots[i].id) = old.slots[i];
    free(old.slots);
}

size_t gsi_idmap_find(const struct gsi_idmap *map, struct gsi_digest id)
{
    return map->count ? slot_for(map, id)->number_plus_one - 1 : GSI_NO_ID;
}

bool gsi_idmap_add(struct gsi_idmap *map, struct gsi_digest id, size_t number)
{
    if (map->count * 2 >= map->capacity)
        grow(map);
    struct gsi_idmap_slot *slot = slot_for(map, id);
    if (slot->number_plus_one)
        return false;
    *slot = (struct gsi_idmap_slot){id, number + 1};
    map->count++;
    return true;
}

void gsi_idmap_set(struct gsi_idmap *map, struct gsi_digest id, size_t number)
{
    if (!gsi_idmap_add(map, id, number))
        slot_for(map, id)->number_plus_one = number + 1;
}

void gsi_idmap_free(struct gsi_idmap *map)
{
    free(map->slots);
    *map = (struct gsi_idmap){0};
}
