/* A child process. Unless it is given input, it shares ours. */
#ifndef GSI_NET_PROCESS_H
#define GSI_NET_PROCESS_H

#include "base/buf.h"
#include "base/task.h"

struct gsi_process;

struct gsi_process_result {
    struct gsi_buf out, err;
    char failure[96]; /* such as "exited with status 2"; empty after an exit with 0 */
    bool started;
};

/* Looks for argv[0] on PATH, and collects the output. Output past 1 MB, or a run past `limit_ms`, is a
 * failure. */
struct gsi_process *gsi_process_start(struct gsi_task *task, char **argv, uint64_t limit_ms);

/* Runs `command` under sh -c, for as long as it takes, with its output on our standard error. `variables` are
 * NAME=VALUE, end with NULL, and come in addition to the environment. `input` may be NULL.
 *
 * One that is `apart` is killed together with all that it has started. It has no terminal to ask on, and gets
 * no Ctrl-C. */
struct gsi_process *gsi_process_start_shell(struct gsi_task *task, const char *command, char **variables,
                                            const char *input, bool apart);

/* NULL while it runs, having arranged a wake-up. */
struct gsi_process_result *gsi_process_poll(struct gsi_process *process);

/* Kills the child if it still runs. Accepts NULL. */
void gsi_process_free(struct gsi_process *process);

#endif
