/* Holds pause and --hook to what they promise. */
#ifndef SIM_CHECK_STEERING_H
#define SIM_CHECK_STEERING_H

#include "seams/process.h"

void steering_check_start(const struct process *process);
void steering_check_send(const struct process *process, const struct request *request);
void steering_check_end(const struct process *process);

#endif
