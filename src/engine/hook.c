#include "engine/hook.h"

#include <fcntl.h>
#include <unistd.h>

/* One that hangs would hold up those after it, and the exit. The gate may be waiting for a person. */
enum { LONGEST_HOOK_MS = 5 * 60 * 1000 };

static const char gate_state[] = "cutting_over";

struct gsi_hooks {
    json_t *queue; /* of {state, report, gates}; the first is the one that runs */
    struct gsi_process *process;
    uint64_t began_ms;
    enum { NO_GATE, GATE_AWAITED, GATE_OPEN } gate;
};

struct gsi_process *gsi_user_command_start(struct gsi_run *run, const char *command, const char *state,
                                           const char *input, bool apart)
{
    const struct gsi_table *target = run->target.table;
    const char *stream = target ? gsi_table_stream_arn(target) : NULL;
    char *variables[] = {
        gsi_format("ADD_GSI_STATE=%s", state),
        gsi_format("ADD_GSI_SOURCE=%s", gsi_json_text(run->report, "table")),
        gsi_format("ADD_GSI_TARGET=%s", target ? target->name : gsi_json_text(run->report, "target")),
        gsi_format("ADD_GSI_TARGET_ARN=%s", target ? gsi_table_arn(target) : ""),
        gsi_format("ADD_GSI_STREAM_ARN=%s", stream ? stream : ""),
        NULL};
    struct gsi_process *process = gsi_process_start_shell(&run->task, command, variables, input, apart);
    for (char **variable = variables; *variable; variable++)
        free(*variable);
    return process;
}

static bool has_hook(const struct gsi_run *run)
{
    return run->request->hook && run->request->command != GSI_COMMAND_PLAN && !run->request->dry_run;
}

static void enqueue(struct gsi_run *run, const char *state, const json_t *report, bool gates)
{
    if (!run->hooks) {
        run->hooks = gsi_alloc(1, sizeof *run->hooks);
        run->hooks->queue = json_array();
    }
    struct gsi_buf text = {0};
    gsi_buf_add_json(&text, report);
    gsi_buf_add_text(&text, "\n");
    json_array_append_new(run->hooks->queue, json_pack("{s:s,s:s,s:b}", "state", state, "report",
                                                       gsi_buf_text(&text), "gates", gates));
    gsi_buf_free(&text);
    gsi_task_wake(&run->task);
}

/* The summary and the next command are brought up to date only at the end. */
static void announce(struct gsi_run *run, const char *state, bool gates)
{
    json_t *report = json_copy(run->report);
    json_object_del(report, "summary");
    json_object_del(report, "next");
    json_object_set_new(report, "state", json_string(run->control.state));
    enqueue(run, state, report, gates);
    json_decref(report);
}

void gsi_hook_announce(struct gsi_run *run, const char *state)
{
    if (has_hook(run))
        announce(run, state, false);
}

void gsi_run_enter_state(struct gsi_run *run, const char *state)
{
    if (gsi_text_equal(run->control.state, state))
        return;
    run->control.state = state;
    gsi_hook_announce(run, state);
}

bool gsi_hook_gate(struct gsi_run *run)
{
    run->control.state = gate_state;
    if (gsi_run_phase_begins(run)) {
        announce(run, gate_state, true);
        run->hooks->gate = GATE_AWAITED;
    }
    return run->hooks->gate == GATE_OPEN;
}

static void judge(struct gsi_run *run, const json_t *call, const char *failure)
{
    bool gates = gsi_json_flag(call, "gates");
    if (gates && !*failure)
        run->hooks->gate = GATE_OPEN;
    else if (gates)
        gsi_fail(&run->task.error, GSI_E_REFUSED,
                 "the --hook command %s at %s, so the cutover was not begun. Run this again once it passes",
                 failure, gate_state);
    else if (*failure)
        gsi_task_note(&run->task, GSI_WARNING, "the --hook command %s at %s", failure,
                      gsi_json_text(call, "state"));
}

static void end_call(struct gsi_hooks *hooks)
{
    gsi_process_free(hooks->process);
    hooks->process = NULL;
    json_array_remove(hooks->queue, 0);
}

/* What a killed hook had started would live on, and keep a pipeline waiting for the end of our output. So
 * hooks run apart, except a gate that could ask a person on the terminal. */
static bool runs_apart(const json_t *call)
{
    int terminal = gsi_json_flag(call, "gates") ? open("/dev/tty", O_RDONLY | O_CLOEXEC) : -1;
    if (terminal >= 0)
        close(terminal);
    return terminal < 0;
}

bool gsi_hooks_step(struct gsi_run *run)
{
    struct gsi_hooks *hooks = run->hooks;
    for (const json_t *call; hooks && (call = json_array_get(hooks->queue, 0)); end_call(hooks)) {
        if (!hooks->process) {
            hooks->process = gsi_user_command_start(run, run->request->hook, gsi_json_text(call, "state"),
                                                    gsi_json_text(call, "report"), runs_apart(call));
            hooks->began_ms = gsi_task_now_ms(&run->task);
        }
        const struct gsi_process_result *result = gsi_process_poll(hooks->process);
        if (!result && (gsi_json_flag(call, "gates") ||
                        !gsi_task_reached(&run->task, hooks->began_ms + LONGEST_HOOK_MS)))
            return false;
        judge(run, call, result ? result->failure : "was ended after five minutes");
    }
    return true;
}

void gsi_hooks_call_off_gate(struct gsi_run *run)
{
    struct gsi_hooks *hooks = run->hooks;
    for (size_t i = hooks ? json_array_size(hooks->queue) : 0; i-- > 0;) {
        if (!gsi_json_flag(json_array_get(hooks->queue, i), "gates"))
            continue;
        if (i)
            json_array_remove(hooks->queue, i);
        else
            end_call(hooks);
    }
}

void gsi_hooks_announce_end(struct gsi_run *run, enum gsi_code outcome)
{
    bool stopped = outcome == GSI_E_TIME_LIMIT || outcome == GSI_E_CANCELLED;
    if (has_hook(run))
        enqueue(run,
                stopped   ? "stopped"
                : outcome ? "failed"
                          : gsi_json_text(run->report, "state"),
                run->report, false);
}

void gsi_hooks_free(struct gsi_run *run)
{
    struct gsi_hooks *hooks = run->hooks;
    if (!hooks)
        return;
    if (json_array_size(hooks->queue))
        gsi_task_note(&run->task, GSI_WARNING, "there was no time to wait for the --hook command at %s",
                      gsi_json_text(json_array_get(hooks->queue, 0), "state"));
    gsi_process_free(hooks->process);
    json_decref(hooks->queue);
    free(hooks);
    run->hooks = NULL;
}
