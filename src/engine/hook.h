/* The user's own commands: --hook, and how it and --switch are run.
 *
 * Hooks run one at a time, in order, beside the work. Only the gate holds the work up. */
#ifndef GSI_ENGINE_HOOK_H
#define GSI_ENGINE_HOOK_H

#include "engine/run.h"
#include "net/process.h"

/* Runs `command` with the ADD_GSI_... variables set. `input` and `apart` are as for gsi_process_start_shell.
 */
struct gsi_process *gsi_user_command_start(struct gsi_run *run, const char *command, const char *state,
                                           const char *input, bool apart);

/* Sets run->control.state to a static string, and tells the hook if that is a change. */
void gsi_run_enter_state(struct gsi_run *run, const char *state);

/* Tells the hook of something that is no state of the work, such as "paused". */
void gsi_hook_announce(struct gsi_run *run, const char *state);

/* A step, for a run with --hook: enters the state cutting_over, and waits for the hook. Fails the task if the
 * hook does. */
bool gsi_hook_gate(struct gsi_run *run);

/* The rest is for the driver. A step, for every wake-up: true while no hook runs or waits. */
bool gsi_hooks_step(struct gsi_run *run);
/* When the work ends or starts again: a gate that is still asked has nothing left to open. */
void gsi_hooks_call_off_gate(struct gsi_run *run);
/* Once the report is complete. */
void gsi_hooks_announce_end(struct gsi_run *run, enum gsi_code outcome);
/* Kills a hook that still runs, and warns of it. */
void gsi_hooks_free(struct gsi_run *run);

#endif
