/* Starts runs under the checker's eye, and lets mishaps befall them. */
#ifndef SIM_ACTORS_RUNS_H
#define SIM_ACTORS_RUNS_H

#include "seams/process.h"

/* All that the operator learns of a run. After a kill the texts are empty. */
struct outcome {
    struct command command;
    int exit_status;
    const char *state, *next, *error_code, *message;
};

typedef void outcome_fn(const struct process *process, const struct outcome *outcome);

void runs_choose_mishaps(bool in_cutovers);
void runs_end_mishaps(void);

/* `on_outcome` is called once, from an event of its own. */
struct process *run_command(struct command command, outcome_fn *on_outcome);

int runs_alive(void);

#endif
