#include "rebuild/state_report.h"

#include "engine/report.h"
#include "stream/stream.h"

bool gsi_rebuild_refuse_lost(struct gsi_run *run, const struct gsi_rebuild_state *state,
                             const struct gsi_tied_table *lost)
{
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "%s has been deleted, or replaced by another table, since the rebuild of %s began. Close the "
        "rebuild with abort, then start again",
        lost->label, state->source.label);
}

bool gsi_rebuild_require_no_successor(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    return !state->successor ||
           gsi_fail(
               &run->task.error, GSI_E_REFUSED,
               "%s has been replaced by %s in its turn, and deleted. To get the old schema back, rebuild "
               "the table that is in service with apply",
               state->target.label, state->successor);
}

bool gsi_rebuild_require_not_kept(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    return !state->kept_target ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "this cutover was begun with --keep-target, so nothing proves that %s has every "
                    "change. Finish it with --keep-target",
                    state->target.label);
}

bool gsi_rebuild_refuse_namesake(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    struct gsi_span arn = gsi_tied_arn(&state->source);
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "the saved state is of the rebuild of another table named %s, %.*s. Give that table's Region "
        "and profile, or give this one a --state of its own",
        state->source.name, (int)arn.size, arn.data);
}

bool gsi_rebuild_refuse_foreign(struct gsi_run *run, const struct gsi_rebuild_state *state,
                                const struct gsi_problem_list *keys, bool certain)
{
    const char *target = state->target.label;
    const char *to_keep =
        "If the application has moved there, run cutover --keep-target, which writes no item";
    if (!gsi_rebuild_state_allows(state, GSI_ON_TARGET_KEPT) && !gsi_rebuild_is_cut_over(state))
        to_keep = "To keep what is there, finish the copy with apply, which inserts every item that is "
                  "absent or deleted there. Then run cutover --keep-target";
    if (state->load.route.kind == GSI_LOAD_S3 && state->stage == GSI_STAGE_CREATING) /* it may have failed */
        to_keep = "To keep what is there, copy it to another table first";
    if (state->reverts && state->stage == GSI_STAGE_VERIFYING)
        to_keep = "To keep what is there, abort the revert";
    if (certain)
        gsi_report_finding(run, "error", "foreign_writes", keys,
                           "someone else wrote these keys of %s, and maybe more", target);
    else if (keys)
        gsi_report_finding(run, "error", "foreign_writes", keys, "%s differs from %s at these keys", target,
                           state->source.label);
    return gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%ssomeone else has written to %s. %s. To discard what is there, add --overwrite",
                    certain ? "" : "the tables differ, and there is no telling whether ", target, to_keep);
}

const json_t *gsi_rebuild_older_position(const struct gsi_rebuild_state *state)
{
    const json_t *stream = state->stream.position, *watch = state->watch.position;
    return !stream || (watch && gsi_stream_position_read_s(watch) < gsi_stream_position_read_s(stream))
               ? watch
               : stream;
}

int64_t gsi_rebuild_deadline_s(const struct gsi_rebuild_state *state)
{
    if (gsi_rebuild_is_cut_over(state) || state->stage == GSI_STAGE_ABORTING)
        return 0;
    return gsi_stream_deadline(gsi_rebuild_older_position(state));
}

static json_t *describe_fence(const struct gsi_tied_table *table, bool open, const struct gsi_window *window)
{
    return json_pack("{s:o,s:b,s:o*,s:o*}", "table", gsi_json_format("%s", table->label), "open", open,
                     "from", window ? gsi_json_time(window->falls_s) : NULL, "until",
                     window ? gsi_json_time(window->lapses_s) : NULL);
}

void gsi_rebuild_report_fences(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    const struct gsi_window *window = &state->fences.window;
    bool is_cut_over = gsi_rebuild_is_cut_over(state);
    bool has_window = !is_cut_over && gsi_client_time(run->source.client) < (double)window->lapses_s;
    /* In these cases the saved state does not tell what the policies hold. */
    if (!state->fences.token || !state->target.identity || state->target_is_gone || state->successor ||
        state->stage == GSI_STAGE_ABORTING ||
        (!is_cut_over && window->falls_s && (state->stream.closing || window->proved)))
        return;
    gsi_report_set(
        run, "fences",
        json_pack("[oo]",
                  describe_fence(&state->source, !is_cut_over && !has_window, has_window ? window : NULL),
                  describe_fence(&state->target, is_cut_over || has_window, has_window ? window : NULL)));
}

/* A rebuild goes on by the command that began it, which only apply itself is sure to have. */
static void set_next(struct gsi_run *run, const struct gsi_rebuild_state *state, enum gsi_command command,
                     const char *extra)
{
    /* The switch command may hold a secret, and a cutover without it would not move the application. */
    if (command == GSI_COMMAND_CUTOVER && !extra && (run->request->switch_command || state->switch_pending))
        return;
    /* So may the hook, and without it the command would pass a gate that has just held this run up. */
    if (run->task.error.code && (run->request->hook || gsi_request_get(run->request, "at")) &&
        (command == GSI_COMMAND_CUTOVER || command == GSI_COMMAND_APPLY))
        return;
    if (command == GSI_COMMAND_APPLY && run->request->command != GSI_COMMAND_APPLY) {
        gsi_report_set(run, "next", json_string(state->command));
        return;
    }
    bool as_given = strcmp(state->source.name, gsi_run_table_name(run)) == 0;
    char *line = gsi_request_command_line(run->request, command,
                                          as_given ? run->request->table : state->source.name, extra);
    gsi_report_set(run, "next", gsi_json_format("%s", line));
    free(line);
}

/* Only status and its kin report this. They must not advise what the run at work would refuse. */
static bool is_other_run_at_work(const struct gsi_run *run)
{
    return gsi_json_flag(run->report, "running");
}

static const char *switch_advice(const struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    return state->switch_pending && !is_other_run_at_work(run)
               ? " The application has not been moved: run the same cutover again, with its --switch."
               : "";
}

/* Just before the commit, the stream is marked as closing or the window as proved. */
static void report_window(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    const char *stage = gsi_stage_name(state->stage), *source = state->source.label,
               *target = state->target.label;
    const struct gsi_window *window = &state->fences.window;
    if (state->stream.closing || window->proved)
        gsi_report_state(run, stage,
                         "A cutover to %s has come as far as its commit, so expect %s to refuse writes until "
                         "it is finished.%s",
                         target, source, switch_advice(run, state));
    else if (gsi_client_time(run->source.client) >= (double)window->lapses_s)
        gsi_report_state(run, stage,
                         "A cutover to %s did not finish, and its fences lapsed at %s, so expect %s to take "
                         "writes again.%s",
                         target, gsi_time_text(window->lapses_s).text, source, switch_advice(run, state));
    else
        gsi_report_state(run, stage,
                         "A cutover to %s has been begun: %s refuses writes from %s until %s, unless that is "
                         "finished first.%s",
                         target, source, gsi_time_text(window->falls_s).text,
                         gsi_time_text(window->lapses_s).text, switch_advice(run, state));
}

static const char *activity(const struct gsi_rebuild_state *state)
{
    if (state->stage == GSI_STAGE_VERIFYING && state->load.indexes_pending)
        return "building and counting the indexes";
    if (state->stage != GSI_STAGE_CREATING)
        return gsi_stage_name(state->stage);
    if (state->target.identity || !state->load.export.token)
        return "setting up";
    return state->load.import.token ? "importing from S3" : "exporting to S3";
}

static json_t *describe_load(const struct gsi_load_state *load)
{
    if (gsi_load_route_is_default(&load->route))
        return NULL;
    return json_pack("{s:s,s:b,s:o*,s:s*,s:s*,s:O*}", "route", gsi_load_name(load->route.kind),
                     "defer_indexes", load->route.defers_indexes, "write_units",
                     load->write_units ? json_integer(load->write_units) : NULL, "export_arn",
                     load->export.arn, "import_arn", load->import.arn, "left_in_bucket",
                     load->left_in_bucket);
}

static bool has_met_writers(const struct gsi_run *run)
{
    const json_t *findings = json_object_get(run->report, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++)
        if (gsi_json_is(json_array_get(findings, i), "code", "still_written"))
            return true;
    return false;
}

static void report_in_sync(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    bool was_refused = run->task.error.code == GSI_E_REFUSED; /* the error then has the advice */
    gsi_report_state(run, gsi_stage_name(state->stage), "%s is a copy of %s as of the last catch-up%s.",
                     state->target.label, state->source.label,
                     gsi_rebuild_needs_repair(state) ? ", but for what a comparison has yet to find" : "");
    if (!was_refused && !is_other_run_at_work(run))
        gsi_report_add_sentence(run, "Keep it current with sync --follow; %s.",
                                state->fences.token ? "cutover --switch moves the running application"
                                                    : "stop the writers, then cut over");
    /* A plain cutover refuses a busy table, and only the operator knows the --switch command. */
    if (has_met_writers(run) || (state->was_busy && gsi_command_shows_status(run->request->command)))
        set_next(run, state, GSI_COMMAND_SYNC, "--follow");
    else
        set_next(run, state, GSI_COMMAND_CUTOVER, NULL);
}

/* An open stream may have held records back, and the source took writes until any fence was enforced. A run
 * that finds the work done warns too, since a script may take its exit 0 for a proof. */
static void warn_of_kept_target(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    enum gsi_command command = run->request->command;
    if (!state->kept_target || (command != GSI_COMMAND_APPLY && command != GSI_COMMAND_CUTOVER))
        return;
    gsi_report_finding(
        run, "warning", "not_applied_unknown", NULL,
        "the cutover was made with --keep-target, so %s may lack items that it could not take, and changes "
        "that no stream has shown; add-gsi verify %s %s%s lists the differences",
        state->target.label, gsi_run_table_name(run), state->target.name,
        gsi_json_text(state->move, "options"));
}

static void report_stage(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    const char *source = state->source.label;
    const char *target = gsi_rebuild_successor(state);
    const char *stage = gsi_stage_name(state->stage);
    if (state->stage == GSI_STAGE_DONE) {
        gsi_report_state(
            run, stage, "%s has replaced %s%s.%s", target, source,
            state->compared ? "" : ", without proof that they are equal",
            state->switch_pending
                ? " The --switch command has not succeeded, so see that the application has moved."
                : "");
        warn_of_kept_target(run, state);
    } else if (state->stage == GSI_STAGE_ABORTING) {
        gsi_report_state(run, stage, "The rebuild of %s as %s is partly undone.", source, target);
        set_next(run, state, GSI_COMMAND_ABORT, NULL);
    } else if (state->kept_target) {
        gsi_report_state(run, stage, "The cutover from %s to %s, keeping that as it is, is not finished.",
                         source, target);
        set_next(run, state, GSI_COMMAND_CUTOVER, "--keep-target");
    } else if (state->stage == GSI_STAGE_CUTTING_OVER && state->fences.token) {
        gsi_report_state(run, stage,
                         "%s is closed to writes and %s is open, but the cutover is not finished.%s", source,
                         target, switch_advice(run, state));
        set_next(run, state, GSI_COMMAND_CUTOVER, NULL);
    } else if (state->stage == GSI_STAGE_CUTTING_OVER) {
        gsi_report_state(
            run, stage,
            "The cutover from %s to %s is not finished. Until it is, do not move the application.", source,
            target);
        set_next(run, state, GSI_COMMAND_CUTOVER, NULL);
    } else if (state->target_evidence == GSI_TARGET_FOREIGN) {
        gsi_report_state(run, "different", "Someone else has written to %s, so it no longer follows %s.",
                         target, source);
        if (gsi_rebuild_state_allows(state, GSI_ON_TARGET_KEPT))
            set_next(run, state, GSI_COMMAND_CUTOVER, "--keep-target");
    } else if (state->fences.window.falls_s) {
        report_window(run, state);
        set_next(run, state, state->live ? GSI_COMMAND_CUTOVER : GSI_COMMAND_APPLY, NULL);
    } else if (state->stage == GSI_STAGE_IN_SYNC) {
        report_in_sync(run, state);
    } else {
        gsi_report_state(run, stage, "The rebuild of %s as %s is not finished: it is %s.", source, target,
                         activity(state));
        set_next(run, state, GSI_COMMAND_APPLY, NULL);
    }
}

void gsi_rebuild_report(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    if (!state || gsi_rebuild_is_absent(state))
        return;
    gsi_report_set(run, "strategy", json_string("rebuild"));
    gsi_report_table(run, &run->target, state->target.name);
    gsi_report_set(run, "offline", json_boolean(!state->live));
    gsi_report_set(run, "fenced", json_boolean(state->fences.token));
    gsi_report_set(run, "fence_lead_seconds",
                   state->fences.token ? json_real((double)state->fences.lead_ms / 1000) : NULL);
    gsi_report_set(run, "load", describe_load(&state->load));
    gsi_report_set(run, "next", NULL);
    int64_t deadline_s = state->target_is_gone ? 0 : gsi_rebuild_deadline_s(state);
    gsi_report_set(run, "deadline", deadline_s ? gsi_json_time(deadline_s) : NULL);
    gsi_report_set(run, "target_aws", json_copy(state->move));
    json_object_del(json_object_get(run->report, "target_aws"), "options");
    if (state->direction != GSI_DIRECTED) { /* any next command would have this one's options */
        gsi_report_state(run, gsi_stage_name(state->stage), "The rebuild of %s as %s is %s.",
                         state->source.label, state->target.label, gsi_stage_name(state->stage));
        return;
    }
    if (state->target_is_gone && state->stage != GSI_STAGE_ABORTING) {
        gsi_report_state(run, "different",
                         "%s has been deleted, or replaced by another table, since the rebuild of %s began.",
                         state->target.label, state->source.label);
        set_next(run, state, GSI_COMMAND_ABORT, NULL);
        return;
    }
    /* A repeated apply says what the first one did. Elsewhere old figures would pass for new ones. */
    if (run->request->command == GSI_COMMAND_APPLY && !json_object_get(run->report, "verification") &&
        state->target_evidence != GSI_TARGET_FOREIGN)
        gsi_report_set(run, "verification", json_incref(state->verification));
    report_stage(run, state);
}

void gsi_rebuild_report_refused(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    bool is_in_cutover = state->stage != GSI_STAGE_DONE && state->stage != GSI_STAGE_ABORTING &&
                         gsi_rebuild_must_finish(state);
    if (!is_in_cutover && !state->switch_pending && !state->target_is_gone &&
        state->target_evidence != GSI_TARGET_FOREIGN)
        gsi_report_set(run, "summary", NULL);
}
