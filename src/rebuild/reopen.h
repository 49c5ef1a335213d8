/* The first phases of a command that goes on with an open rebuild: sync, cutover, abort and repair. */
#ifndef GSI_REBUILD_REOPEN_H
#define GSI_REBUILD_REOPEN_H

#include "rebuild/work.h"

/* Reads the rebuild's state without its lease, and reports it. Fails if there is none, unless `*state` may be
 * left NULL because the rebuild is `optional`. */
bool gsi_reopen_peek(struct gsi_run *run, bool optional, const json_t **state);

/* Takes the lease; cutover and abort have a follower hand it over. */
bool gsi_reopen_acquire(struct gsi_run *run);

/* Fails unless the rebuild in `state` has reached this stage, and is not being aborted. */
bool gsi_reopen_require(struct gsi_run *run, const json_t *state, enum gsi_stage stage);

/* Describes both tables, fails unless they are the rebuild's own, and sets the route. */
bool gsi_reopen_tables(struct gsi_run *run);

/* The same, but a source that is gone is left NULL, with no route. */
bool gsi_reopen_target(struct gsi_run *run);

#endif
