/* An operator's side of pause, resume, pace and abort: changes the orders of some jobs (notice.h), and waits
 * until each of their runs has obeyed, or is gone. */
#ifndef GSI_ENGINE_ORDER_H
#define GSI_ENGINE_ORDER_H

#include "engine/survey.h"

/* It starts zeroed. */
struct gsi_order {
    json_t *jobs; /* an array of {job, place} */
    json_t *change;
    size_t written;
    unsigned rewrites;
    bool writing, listing;
    uint64_t list_ms, pause_ms;
};

/* Before the first step. A job may be added twice. */
void gsi_order_add_job(struct gsi_order *order, const char *job, size_t place);

/* Takes the reference to a change for gsi_orders_changed; NULL removes the orders, and waits for no run. */
void gsi_order_begin(struct gsi_order *order, json_t *change);

/* A new change that stops the runs which are now at work. */
json_t *gsi_order_stop_change(void);

/* Fails the task unless the survey has listed the place of each job. */
bool gsi_order_require_listed(const struct gsi_order *order, struct gsi_run *run,
                              const struct gsi_survey *survey);

/* A step that returns true once, and may be repeated to wait for later runs. `survey` has been made at the
 * first call, and is up to date after the last. */
bool gsi_order_step(struct gsi_order *order, struct gsi_run *run, struct gsi_survey *survey);

bool gsi_order_is_for(const struct gsi_order *order, const json_t *notice);

/* Leaves it zeroed. */
void gsi_order_free(struct gsi_order *order);

#endif
