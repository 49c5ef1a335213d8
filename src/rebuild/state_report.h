/* Puts a rebuild's state into words. */
#ifndef GSI_REBUILD_STATE_REPORT_H
#define GSI_REBUILD_STATE_REPORT_H

#include "engine/run.h"
#include "rebuild/state.h"

/* Says in the report where the rebuild stands, with the next command and the deadline. Accepts NULL. */
void gsi_rebuild_report(struct gsi_run *run, const struct gsi_rebuild_state *state);

/* Fails the task, since `lost`, one of the rebuild's two tables, is not there any more. */
bool gsi_rebuild_refuse_lost(struct gsi_run *run, const struct gsi_rebuild_state *state,
                             const struct gsi_tied_table *lost);

#endif
