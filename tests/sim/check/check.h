/* The checker holds add-gsi to its promises. It also hears from the service, through service/observer.h.
 * docs/contributing/testing.md lists the violations, and what is allowed. */
#ifndef SIM_CHECK_CHECK_H
#define SIM_CHECK_CHECK_H

#include "seams/process.h"

void check_start(struct process *process);
void check_event(const struct process *process, const struct gsi_event *event);
void check_switch(const struct process *process, const struct gsi_process *child);
void check_end(struct process *process);

/* Once no run is left, and every request has landed. */
void check_at_rest(void);

/* Before the scenario does. */
void check_turn_around(void);

#endif
