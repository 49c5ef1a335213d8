/* A run inside a run: another request, carried out on the same loop as any caller of the library would.
 *
 * No child outlives its parent. When the parent's work ends, however it does, the driver cancels the children
 * and waits for them before it calls the machine's `undo` and `conclude` hooks, which can so read their
 * reports. */
#ifndef GSI_ENGINE_CHILD_RUN_H
#define GSI_ENGINE_CHILD_RUN_H

#include "engine/run.h"

struct gsi_child_run;

/* Sees each of the child's events as it happens, GSI_EVENT_DONE included. The parent is woken afterwards. It
 * may emit the parent's events, answer and cancel, but not free the child. */
typedef void gsi_child_event_fn(void *user, struct gsi_child_run *child, const struct gsi_event *event);

/* Takes over `request`, as gsi_run_start does. `on_event` may be NULL. Under a time limit the child gets what
 * the parent has left, and so may end with GSI_E_TIME_LIMIT a little before the parent would. */
struct gsi_child_run *gsi_child_run_start(struct gsi_run *parent, struct gsi_request *request,
                                          gsi_child_event_fn *on_event, void *user);

/* A step that stays true: the child has ended. Its failure is not the parent's: see gsi_child_run_error. */
bool gsi_child_run_step(const struct gsi_child_run *child);

/* Lent. The report is the final one once the child has ended, and before that its plan or NULL. */
json_t *gsi_child_run_report(const struct gsi_child_run *child);
/* Never NULL; its code is GSI_OK unless the child has ended in failure. */
const struct gsi_error *gsi_child_run_error(const struct gsi_child_run *child);
/* The latest; its figures are unknown until the current phase has shown any. */
const struct gsi_progress *gsi_child_run_progress(const struct gsi_child_run *child);
const char *gsi_child_run_phase(const struct gsi_child_run *child);

/* The question that the child is waiting on, or NULL. */
const char *gsi_child_run_question(const struct gsi_child_run *child);
void gsi_child_run_answer(struct gsi_child_run *child, bool consent);

/* Asks for a clean stop. Harmless once the child has ended. */
void gsi_child_run_cancel(struct gsi_child_run *child);

/* Accepts NULL. A child that is still at work is cancelled, and stops unseen. */
void gsi_child_run_free(struct gsi_child_run *child);

/* For the driver, a step: cancels the run's children, and is true once all have ended. */
bool gsi_child_runs_stop(struct gsi_run *parent);

#endif
