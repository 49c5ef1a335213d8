/* A run's side of pause, resume, pace and abort: it keeps its notice up, and obeys its job's orders
 * (notice.h).
 *
 * A pause holds back every read and write of items, and nothing else: the run keeps its lease, and goes on
 * guarding the target. If the notices cannot be reached, a run keeps to the orders that it has read. */
#ifndef GSI_ENGINE_STEERING_H
#define GSI_ENGINE_STEERING_H

#include "engine/run.h"

/* Makes the run part of a job, in run->store or else in the default for --state. `kind` is "apply", "copy" or
 * "verify"; or NULL for the job whose record is run->record, which is a rebuild. Items wait until the orders
 * have been read. May be repeated. */
void gsi_steering_join(struct gsi_run *run, const char *kind);

/* A step, before a change to a table: true while the orders are known, and are not to pause. */
bool gsi_steering_await_go(struct gsi_run *run);

/* The rest is for the driver. */
struct gsi_steering *gsi_steering_new(void);
void gsi_steering_free(struct gsi_steering *steering);

/* On every wake-up while the run works. Fails the task if the run is ordered to stop. */
void gsi_steering_tend(struct gsi_run *run);
/* Keeps `progress` for the notice, having corrected it for a pause. NULL when a phase begins. */
void gsi_steering_show(struct gsi_run *run, struct gsi_progress *progress);

/* A step that stays true, once the lease has been given up: takes down the notice, and the orders of a job
 * that is over. */
bool gsi_steering_leave(struct gsi_run *run, enum gsi_code outcome);

#endif
