/* Bringing the target up to date: from the source's stream, and by comparison where that has a gap. */
#ifndef GSI_REBUILD_CATCH_UP_H
#define GSI_REBUILD_CATCH_UP_H

#include "rebuild/context.h"

/* Turns the source's stream on if need be, and starts the replication on it, held. From its end on, no change
 * to the source goes unnoticed. */
extern const struct gsi_phase gsi_enter_stream_flow[];

/* Phases: gsi_replication_drain and gsi_replication_settle. */
bool gsi_catch_up_drain(struct gsi_run *run);
bool gsi_catch_up_settle(struct gsi_run *run);

/* If the target was given items whose keys were not kept, catches up past the last of them (ahead.h). That
 * takes some seconds at most. */
extern const struct gsi_phase gsi_cover_unlisted_flow[];

/* Compares the tables while the replication runs, and makes the target match. */
extern const struct gsi_phase gsi_repair_flow[];

static inline bool gsi_rebuild_has_source_gap(const struct gsi_run *run)
{
    return !gsi_state_of(run)->has_every_change;
}

#endif
