/* net/process.h, for the commands of --switch and --hook. The run's listener decides what the command does.
 */
#ifndef SIM_SEAMS_CHILD_H
#define SIM_SEAMS_CHILD_H

#include "net/process.h"

/* "" if it was not given that one. */
const char *child_variable(const struct gsi_process *child, const char *name);

/* Only a hook is given input. */
bool child_is_hook(const struct gsi_process *child);

/* It outlives a parent that is killed, but not one that stops in good order. */
bool child_is_running(const struct gsi_process *child);

/* `failure` is "" for an exit with 0. */
void child_exit(struct gsi_process *child, const char *failure);

#endif
