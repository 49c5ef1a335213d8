/* --defer-indexes: the target's GSIs are added once it is loaded, and then counted. */
#ifndef GSI_REBUILD_DEFERRED_INDEXES_H
#define GSI_REBUILD_DEFERRED_INDEXES_H

#include "rebuild/context.h"

static inline bool gsi_rebuild_has_pending_indexes(const struct gsi_run *run)
{
    return gsi_state_of(run)->load.indexes_pending;
}

/* Takes the GSIs out of the table that is about to be created. */
void gsi_deferred_indexes_leave_out(struct gsi_table *table);

/* For a live rebuild, the replication must have been let go. */
extern const struct gsi_phase gsi_deferred_indexes_flow[];

void gsi_deferred_indexes_checkpoint(struct gsi_run *run);
void gsi_deferred_indexes_progress(const struct gsi_run *run, struct gsi_progress *progress);

/* A step for an abort: DynamoDB deletes no table while it builds an index. */
bool gsi_deferred_indexes_cancel(struct gsi_run *run);

/* Warns of a target that was kept without them. */
void gsi_deferred_indexes_conclude(struct gsi_run *run);

#endif
