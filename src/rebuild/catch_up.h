/* Bringing the target up to date: from the source's stream, and by comparison where that has a gap. */
#ifndef GSI_REBUILD_CATCH_UP_H
#define GSI_REBUILD_CATCH_UP_H

#include "rebuild/context.h"

/* Has the replication read the recorded stream, from the recorded position. */
void gsi_catch_up_read_stream(struct gsi_run *run);

/* Phases. */
/* Starts the replication, if it has not started. From its end on, no change to the source goes unnoticed. */
bool gsi_catch_up_enter_stream(struct gsi_run *run);
bool gsi_catch_up_drain(struct gsi_run *run);

/* Turns the source's stream on if need be, and applies all that it holds. */
extern const struct gsi_phase gsi_catch_up_flow[];

/* Compares the tables while the replication runs, and makes the target match. */
extern const struct gsi_phase gsi_repair_flow[];

static inline bool gsi_rebuild_has_source_gap(const struct gsi_run *run)
{
    return !gsi_state_of(run)->has_every_change;
}

#endif
