/* Saved progress for long reading that has no state of its own: the check of all items, and the index count.
 *
 * Reading needs no lease, so only a run with a time limit keeps it, as run->record. In any other run these
 * functions do nothing. Those that return bool are steps that stay true. */
#ifndef GSI_ENGINE_SAVED_PROGRESS_H
#define GSI_ENGINE_SAVED_PROGRESS_H

#include "engine/run.h"

/* `kind` tells this work on the run's table from any other. `location` is the default for --state. */
bool gsi_saved_progress_open(struct gsi_run *run, const char *location, const char *kind);

/* For the machine's checkpoint hook: whether to make a checkpoint now, since one may be large. `due_ms`
 * starts at 0. */
bool gsi_saved_progress_is_due(struct gsi_run *run, uint64_t *due_ms);

/* Deletes the record, and leaves the run free to take another, in another store. */
bool gsi_saved_progress_close(struct gsi_run *run);

#endif
