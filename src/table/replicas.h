/* A global table's other Regions. */
#ifndef GSI_TABLE_REPLICAS_H
#define GSI_TABLE_REPLICAS_H

#include "table/control.h"
#include "table/optional_calls.h"

/* Whether the description shows another Region. A legacy (2017.11.29) global table's usually does not. */
bool gsi_table_has_replicas(const struct gsi_table *table);

struct gsi_replica {
    struct gsi_client *client;
    struct gsi_control *control;
    struct gsi_table *table; /* NULL until described */
    bool in_other_account;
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

/* `table` as it is addressed in a replica's Region, or as it is for NULL. The result borrows from `table`. */
struct gsi_table gsi_replica_view(const struct gsi_replica *replica, const struct gsi_table *table);

/* One Region's index can be ACTIVE while the others still backfill. This sets `backfilling` on each such
 * index of `table`. A step that stays true. A Region that cannot be asked gets a warning. */
bool gsi_replicas_find_builds(struct gsi_replicas *replicas, struct gsi_table *table);

/* Whether a table is a legacy global table, which only DescribeGlobalTable tells. It starts zeroed. */
struct gsi_legacy_check {
    enum gsi_legacy { GSI_LEGACY_NO, GSI_LEGACY_YES, GSI_LEGACY_UNKNOWN } answer;
    struct gsi_optional_calls calls; /* its `problem` says why the answer is unknown */
};

/* Legacy replication needs a stream with both images, so no other table has to be asked about. */
bool gsi_table_may_be_legacy(const struct gsi_table *table);

/* A step that stays true, and never fails the task. */
bool gsi_legacy_check_step(struct gsi_legacy_check *check, struct gsi_client *client,
                           const struct gsi_table *table);

#endif
