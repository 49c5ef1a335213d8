/* The first phases of a command that goes on with a rebuild. */
#ifndef GSI_REBUILD_REOPEN_H
#define GSI_REBUILD_REOPEN_H

#include "rebuild/context.h"

/* Whether the command may go on from `state`. If not, it fails the task or ends the run. */
typedef bool gsi_admit_fn(struct gsi_run *run, const struct gsi_rebuild_state *state);

/* Reads the state without its lease, reports it, and asks `admit`. */
bool gsi_reopen_peek(struct gsi_run *run, gsi_admit_fn *admit);

/* A step for a cutover, after the peek. It fails if the rebuild is paused, before a follower is asked to hand
 * over for nothing. */
bool gsi_reopen_heed_pause(struct gsi_run *run);

/* Takes the lease, loads the state and asks again. cutover and abort have a follower hand the lease over. */
bool gsi_reopen_acquire(struct gsi_run *run, gsi_admit_fn *admit);

/* Loads the state from run->record. */
void gsi_reopen_load(struct gsi_run *run);

/* Fails the task, since the state shows no rebuild. */
bool gsi_reopen_fail_absent(struct gsi_run *run);

/* Fails unless there is a rebuild that is not being aborted, and whose copy is complete and, if `verified`,
 * has been verified. */
bool gsi_reopen_require(struct gsi_run *run, const struct gsi_rebuild_state *state, bool verified);

/* Sets run->route, with the rebuild's derivation. */
bool gsi_reopen_route(struct gsi_run *run);

/* Describes both tables, fails unless they are the rebuild's own, and sets the route. */
bool gsi_reopen_tables(struct gsi_run *run);

/* The same, but a source that is gone is left NULL, with no route. */
bool gsi_reopen_target(struct gsi_run *run);

#endif
