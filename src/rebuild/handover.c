#include "rebuild/handover.h"

#include <math.h>

#include "engine/hook.h"
#include "engine/pointer.h"
#include "engine/report.h"
#include "engine/steering.h"
#include "engine/tables.h"
#include "rebuild/expiry.h"
#include "rebuild/fences.h"
#include "rebuild/provision.h"
#include "rebuild/recheck.h"
#include "rebuild/streams.h"
#include "rebuild/window.h"

enum { OPENING_MS = 30000 };

static bool begin(struct gsi_run *run, enum gsi_rebuild_event event)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (rebuild->replication && !gsi_replication_between_rounds(rebuild->replication))
        return false;
    gsi_rebuild_stop_jobs(run);
    return (gsi_rebuild_is_cut_over(&rebuild->state) || gsi_rebuild_note(run, event, NULL)) &&
           gsi_run_save(run);
}

bool gsi_handover_begin_proved(struct gsi_run *run)
{
    return begin(run, GSI_ON_PROVED);
}

bool gsi_handover_begin_unproved(struct gsi_run *run)
{
    return begin(run, GSI_ON_TARGET_KEPT);
}

bool gsi_handover_add_capacity(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (!gsi_rebuild_manages_target(&rebuild->state))
        return true;
    if (!rebuild->capacity)
        rebuild->capacity = gsi_capacity_new(run->source.client, run->source.table, run->target.client,
                                             run->target.table, GSI_CAPACITY_ADD);
    return gsi_capacity_step(rebuild->capacity);
}

static bool read_settings_afresh(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    gsi_settings_free(rebuild->settings);
    rebuild->settings = gsi_rebuild_new_settings(run, &rebuild->state);
    return true;
}

/* The capacity of a table that add-gsi did not create is its owner's choice. */
static bool prepare_settings(struct gsi_run *run)
{
    bool adopted = !gsi_rebuild_manages_target(gsi_state_of(run));
    struct gsi_settings *settings = gsi_rebuild_of(run)->settings;
    run->route.target_lacks_ttl = false; /* it is about to get the source's */
    if (!gsi_settings_prepare(settings, run->target.table, adopted))
        return false;
    const char *shortfall = gsi_settings_shortfall(settings);
    if (shortfall && !adopted && !run->request->allow_less_capacity)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "%s would take less traffic than %s: %s. Correct that, or add --allow-less-capacity",
                        run->target.table->label, run->source.table->label, shortfall);
    if (shortfall)
        gsi_report_finding(run, "warning", "less_capacity", NULL, "%s takes less traffic than %s: %s",
                           run->target.table->label, run->source.table->label, shortfall);
    return true;
}

static bool has_hook(const struct gsi_run *run)
{
    return run->request->hook != NULL;
}

static bool enter_cutover(struct gsi_run *run)
{
    gsi_run_enter_state(run, gsi_stage_name(GSI_STAGE_CUTTING_OVER));
    return true;
}

const struct gsi_phase gsi_handover_gate_flow[] = {
    {NULL, gsi_steering_await_go},
    {"run --hook", gsi_hook_gate, has_hook},
    {NULL, enter_cutover},
    {0},
};

const struct gsi_phase gsi_handover_prepare_flow[] = {
    {.flow = gsi_handover_gate_flow, .applies = gsi_window_is_not_held},
    {"carry settings", gsi_provision_restore},
    {"carry settings", gsi_tables_confirm},
    {"carry settings", gsi_recheck_replicas},
    {"carry settings", gsi_recheck_indexes},
    {"carry settings", gsi_recheck_index_reads, gsi_window_is_not_held},
    {"carry settings", read_settings_afresh},
    {"carry settings", gsi_recheck_retirement},
    {"carry settings", prepare_settings},
    {"carry settings", gsi_expiry_check_afresh},
    {0},
};

static bool carry(struct gsi_run *run, bool (*step)(struct gsi_settings *, const struct gsi_table *, bool))
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    bool adopted = !gsi_rebuild_manages_target(&rebuild->state);
    if (!run->source.table) {
        gsi_report_set(run, "settings",
                       json_pack("[{s:s,s:s,s:s}]", "name", "all settings", "status", "unreadable", "detail",
                                 "the source is gone"));
        return true;
    }
    if (!rebuild->settings)
        read_settings_afresh(run);
    if (!step(rebuild->settings, run->target.table, adopted))
        return false;
    gsi_report_set(run, "settings", gsi_settings_report(rebuild->settings, adopted));
    return true;
}

static bool start_streams(struct gsi_run *run)
{
    return carry(run, gsi_settings_start_streams);
}

static bool carry_settings(struct gsi_run *run)
{
    return carry(run, gsi_settings_carry);
}

/* A description may show a stream that is not recording yet, or the watch that has just been turned off. */
static bool await_stream(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    const char *view = rebuild->settings ? gsi_settings_carried_view(rebuild->settings) : NULL;
    if (!view || gsi_rebuild_manages_target(&rebuild->state))
        return !view || gsi_control_set_stream(run->target.control, view, &run->target.table);
    if (!gsi_control_confirm_stream(run->target.control, &run->target.table))
        return false;
    if (gsi_table_stream_arn(run->target.table))
        return true;
    read_settings_afresh(run);
    return gsi_run_repeat_flow(run);
}

static const struct gsi_phase start_streams_flow[] = {
    {NULL, start_streams},
    {NULL, await_stream},
    {0},
};

static const struct gsi_phase carry_flow[] = {
    {"hand over", carry_settings},
    {"hand over", await_stream},
    {0},
};

/* With the source closed for good, going on is better than stopping, whatever the probes say. */
static bool await_open_target(struct gsi_run *run)
{
    if (!gsi_fence_await_verdict(run, &run->target, GSI_PROBED_OPEN,
                                 gsi_state_of(run)->fences.lead_ms + OPENING_MS))
        return false;
    if (gsi_fences_of(run)->verdict != GSI_PROBED_OPEN)
        gsi_report_finding(run, "warning", "target_not_open", NULL,
                           "add-gsi's fence is gone from %s, but a probe does not show that it takes writes. "
                           "Check its resource policy",
                           run->target.table->label);
    return true;
}

static bool switches(const struct gsi_run *run)
{
    return run->request->switch_command != NULL;
}

bool gsi_handover_switch(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (!rebuild->switch_command) {
        if (!gsi_task_may_write(&run->task)) /* another run may have taken the lease, and moved on */
            return false;
        rebuild->state.switch_pending = true;
        rebuild->switch_command = gsi_user_command_start(run, run->request->switch_command,
                                                         gsi_stage_name(rebuild->state.stage), NULL, false);
    }
    const struct gsi_process_result *result = gsi_process_poll(rebuild->switch_command);
    if (result && !result->failure[0])
        rebuild->state.switch_pending = false;
    return result &&
           (!result->failure[0] ||
            gsi_fail(
                &run->task.error, GSI_E_SERVICE,
                "the --switch command %s. %s has every write and is open; %s refuses writes, so the "
                "application cannot write until it moves. The same command runs the switch again. If you "
                "move the application by hand, finish with cutover alone",
                result->failure, run->target.table->label, run->source.label));
}

static bool report_pause(struct gsi_run *run)
{
    int64_t falls_s = gsi_state_of(run)->fences.window.falls_s;
    double seconds = gsi_rebuild_now_s(run) - (double)falls_s;
    if (!gsi_state_of(run)->kept_target)
        gsi_report_set(run, "pause",
                       json_pack("{s:o,s:f}", "began", gsi_json_time(falls_s), "seconds",
                                 round(fmax(seconds, 0) * 100) / 100));
    return true;
}

static bool describe_source(struct gsi_run *run)
{
    return gsi_control_describe(run->source.control, &run->source.table);
}

/* From the commit until the application is on the target, with all that it needs there. */
static const struct gsi_phase switch_flow[] = {
    {.flow = gsi_window_commit_flow},
    {.flow = start_streams_flow},
    {"open target", await_open_target},
    {"run --switch", gsi_handover_switch, switches},
    {NULL, report_pause},
    {"hand over", gsi_window_carry_policy},
    {"hand over", describe_source, gsi_rebuild_has_source},
    {"hand over", gsi_handover_add_capacity, gsi_rebuild_has_source},
    {0},
};

static bool reverts(const struct gsi_run *run)
{
    return gsi_state_of(run)->reverts;
}

/* The target of a revert is back in service, so the record of the rebuild that retired it is removed. */
static bool end_retirement(struct gsi_run *run)
{
    return gsi_pointer_put(run, gsi_run_target_store(run), GSI_REBUILD_RECORD, gsi_state_of(run)->target.name,
                           NULL);
}

static bool finish(struct gsi_run *run)
{
    return gsi_rebuild_advance(run, GSI_ON_HANDED_OVER);
}

static bool list_what_is_left(struct gsi_run *run)
{
    const char *source = run->source.label;
    const char *target = run->target.table->label;
    json_t *todo = json_array();
    if (!run->request->switch_command)
        json_array_append_new(todo,
                              gsi_json_format("Point the application at %s, and start its writers.", target));
    json_array_append_new(
        todo, gsi_json_format("Allow %s and its indexes in IAM policies that name %s.", target, source));
    if (run->source.table && gsi_table_stream_arn(run->source.table))
        json_array_append_new(
            todo, gsi_json_format("Move stream consumers and Lambda triggers to the stream of %s, "
                                  "once they have drained the old one.",
                                  target));
    json_array_append_new(todo,
                          gsi_json_format("Put %s in infrastructure code, alarms and backup plans: add-gsi "
                                          "schema %s%s prints it.",
                                          target, run->target.table->name,
                                          gsi_state_of(run)->move ? ", run there," : ""));
    if (run->source.table)
        gsi_settings_list_todo(gsi_rebuild_of(run)->settings, todo);
    json_array_append_new(
        todo, gsi_json_format("Delete %s when you no longer need it; add-gsi never does.", source));
    gsi_report_set(run, "todo", todo);
    return true;
}

/* Its owner has turned it on since the settings were read. */
static bool source_has_new_stream(const struct gsi_run *run)
{
    const struct gsi_table *source = run->source.table;
    return gsi_rebuild_is_live(run) && source && gsi_table_stream_arn(source) &&
           !gsi_stream_is_current(&gsi_state_of(run)->stream, source);
}

/* A run that holds a window waited for late changes before it set it, and the application is now waiting. */
const struct gsi_phase gsi_handover_flow[] = {
    {NULL, gsi_late_changes_await, gsi_window_is_not_held},
    {.flow = gsi_source_stream_off_flow},
    {NULL, read_settings_afresh, source_has_new_stream},
    {.flow = gsi_watch_stream_off_flow},
    {NULL, gsi_late_changes_await, gsi_window_is_not_held},
    {"open target", gsi_provision_restore},
    {.flow = switch_flow, .applies = gsi_rebuild_is_fenced},
    {.flow = carry_flow},
    {"hand over", end_retirement, reverts},
    {"hand over", gsi_rebuild_unclaim_target},
    {"hand over", finish},
    {"hand over", list_what_is_left},
    {0},
};
