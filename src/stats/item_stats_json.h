/* Item statistics in saved state, for a check that goes on in a later run. */
#ifndef GSI_STATS_ITEM_STATS_JSON_H
#define GSI_STATS_ITEM_STATS_JSON_H

#include "stats/item_stats.h"

/* A new value. */
json_t *gsi_item_stats_save(struct gsi_item_stats *stats);

/* Into statistics that are still empty. False, changing nothing, if they are of other keys or rules. */
bool gsi_item_stats_load(struct gsi_item_stats *stats, const json_t *saved);

#endif
