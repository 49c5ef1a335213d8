#include "seams/child.h"

#include <stdio.h>

#include "seams/process.h"

enum { MOST_VARIABLES = 16 };

struct gsi_process {
    struct process *parent;
    struct gsi_task *task; /* NULL once freed */
    const char *variables[MOST_VARIABLES + 1];
    bool running, is_hook;
    struct gsi_process_result result;
};

/* Only a profile's credential_process comes here, and the simulator has no profile. */
struct gsi_process *gsi_process_start(struct gsi_task *task, char **argv, uint64_t limit_ms)
{
    (void)task, (void)argv, (void)limit_ms;
    abort();
}

struct gsi_process *gsi_process_start_shell(struct gsi_task *task, const char *command, char **variables,
                                            const char *input, bool apart)
{
    (void)command, (void)apart;
    struct gsi_process *child = keep(sizeof *child);
    *child = (struct gsi_process){task->loop->data, task, .running = true, .is_hook = input != NULL,
                                  .result = {.started = true}};
    for (size_t i = 0; i < MOST_VARIABLES && variables[i]; i++)
        child->variables[i] = format("%s", variables[i]);
    child->parent->open_handles++;
    child->parent->listener->on_child(child->parent, child);
    return child;
}

struct gsi_process_result *gsi_process_poll(struct gsi_process *process)
{
    return process->running ? NULL : &process->result;
}

void gsi_process_free(struct gsi_process *process)
{
    if (!process)
        return;
    process->parent->open_handles--;
    process->task = NULL;
    process->running &= process->parent->killed;
}

const char *child_variable(const struct gsi_process *child, const char *name)
{
    const char *prefix = format("%s=", name);
    for (const char *const *variable = child->variables; *variable; variable++)
        if (starts_with(*variable, prefix))
            return *variable + strlen(prefix);
    return "";
}

bool child_is_hook(const struct gsi_process *child)
{
    return child->is_hook;
}

bool child_is_running(const struct gsi_process *child)
{
    return child->running;
}

void child_exit(struct gsi_process *child, const char *failure)
{
    child->running = false;
    snprintf(child->result.failure, sizeof child->result.failure, "%s", failure);
    if (child->task)
        gsi_task_wake(child->task);
}
