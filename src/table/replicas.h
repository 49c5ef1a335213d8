/* A global table's other Regions. */
#ifndef GSI_TABLE_REPLICAS_H
#define GSI_TABLE_REPLICAS_H

#include "table/control.h"
#include "table/optional_calls.h"

struct gsi_replica {
    struct gsi_client *client;
    struct gsi_control *control;
    struct gsi_table *table; /* NULL until described */
    struct gsi_optional_calls describe;
};

/* The replicas in other Regions, less those that are going away. It starts zeroed. */
struct gsi_replicas {
    struct gsi_replica *at;
    size_t count;
    bool listed;
};

/* Fills the list on its first call. Sends nothing. */
void gsi_replicas_list(struct gsi_replicas *replicas, struct gsi_client *client,
                       const struct gsi_table *table);
void gsi_replicas_free(struct gsi_replicas *replicas);

/* One Region's index can be ACTIVE while the others still backfill. This sets `backfilling` on each such
 * index of `table`. A step that stays true. A Region that cannot be asked gets a warning. */
bool gsi_replicas_find_builds(struct gsi_replicas *replicas, struct gsi_table *table);

#endif
