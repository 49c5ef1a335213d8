/* An engineer on another machine, who pauses, paces and looks at runs that the operator has started. */
#ifndef SIM_ACTORS_ON_CALL_H
#define SIM_ACTORS_ON_CALL_H

#include "seams/process.h"

void on_call_begin(void);

/* Ends any pause or pace, and starts no other. */
void on_call_end(void);

/* The engineer hears of every run, and of every pause that a run meets, whoever ordered it. */
void on_call_hear(struct process *process, const struct gsi_event *event);

/* Whether a pause or a pace has yet to be taken back. */
bool on_call_is_busy(void);

#endif
