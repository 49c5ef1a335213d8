/* What --load and --defer-indexes promise, besides all that any rebuild does. */
#ifndef SIM_CHECK_LOADS_H
#define SIM_CHECK_LOADS_H

#include "seams/process.h"

/* For a run that has reported the target in sync, or handed over to it. */
void loads_check_ready(const struct process *process, struct table *target);

/* For a run that has ended by itself, without success. */
void loads_check_stop(const struct process *process);

#endif
