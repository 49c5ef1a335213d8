/* Counts the items of each partition key exactly, for as many keys as a sample can have. Keys that first
 * show up after those are hardly the heaviest. It starts zeroed, and is never saved: it holds values. */
#ifndef GSI_STATS_KEY_CENSUS_H
#define GSI_STATS_KEY_CENSUS_H

#include "dataio/idmap.h"
#include "item/key.h"

struct gsi_key_census {
    uint64_t items;
    struct gsi_idmap places;
    struct gsi_census_entry *entries;
    size_t capacity;
    struct gsi_buf texts;
};

/* `source_key` names the item, and is wanted only if gsi_key_census_has_room. */
void gsi_key_census_add(struct gsi_key_census *census, const struct gsi_key *key, const struct gsi_item *item,
                        struct gsi_span source_key);
bool gsi_key_census_has_room(const struct gsi_key_census *census);

/* Lent until the next item is added. */
struct gsi_heavy_key {
    uint64_t items;
    struct gsi_span value;   /* the partition key, as requests spell it */
    struct gsi_span example; /* the source's key of one of the items */
};

/* Gives up to `most` keys, heaviest first, and returns how many. */
size_t gsi_key_census_heaviest(const struct gsi_key_census *census, struct gsi_heavy_key *keys, size_t most);

void gsi_key_census_free(struct gsi_key_census *census);

#endif
