/* The driver: the only place that moves a run from phase to phase, and the only way out of one.
 *
 * Success, failure, a time limit and a cancellation all leave the same way: the machine undoes what it must,
 * writes are halted and drained, a checkpoint is saved, the lease is released, and the report goes out. */
#ifndef GSI_ENGINE_DRIVER_H
#define GSI_ENGINE_DRIVER_H

#include "engine/run.h"

/* As gsi_run_start. `first_machine` is asked once the request has been checked. */
struct gsi_run *
gsi_driver_start(uv_loop_t *loop, struct gsi_request *request,
                 const struct gsi_machine *(*first_machine)(const struct gsi_request *request),
                 gsi_event_fn *on_event, void *user);

#endif
