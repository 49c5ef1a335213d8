#include "rebuild/stage.h"

#include "engine/report.h"
#include "rebuild/lookup.h"
#include "stream/stream.h"

static const char *const names[] = {
    [GSI_STAGE_NONE] = "none",       [GSI_STAGE_CREATING] = "creating",
    [GSI_STAGE_COPYING] = "copying", [GSI_STAGE_VERIFYING] = "verifying",
    [GSI_STAGE_IN_SYNC] = "in_sync", [GSI_STAGE_CUTTING_OVER] = "cutting_over",
    [GSI_STAGE_DONE] = "done",       [GSI_STAGE_ABORTING] = "aborting",
};

enum gsi_stage gsi_stage_of(const json_t *state)
{
    const char *name = gsi_json_text(state, "stage");
    for (size_t i = 0; i < GSI_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (enum gsi_stage)i;
    return GSI_STAGE_NONE;
}

void gsi_stage_set(struct gsi_run *run, enum gsi_stage stage)
{
    json_object_set_new(gsi_run_state(run), "stage", json_string(names[stage]));
}

bool gsi_stage_reach(struct gsi_run *run, enum gsi_stage stage)
{
    if (gsi_run_stage(run) != stage) {
        gsi_stage_set(run, stage);
        gsi_record_save(run->record);
    }
    return gsi_record_saved(run->record);
}

bool gsi_state_is_live(const json_t *state)
{
    return gsi_json_flag(state, "live");
}

void gsi_state_tie(json_t *state, const char *role, const struct gsi_table *table)
{
    struct gsi_buf identity = {0};
    gsi_table_identity(table, &identity);
    json_object_update_new(gsi_json_object_in(state, role),
                           json_pack("{s:s,s:s}", "name", table->name, "identity", gsi_buf_text(&identity)));
    gsi_buf_free(&identity);
}

bool gsi_state_is_tied(const json_t *state, const char *role, const struct gsi_table *table)
{
    if (!table)
        return false;
    struct gsi_buf identity = {0};
    gsi_table_identity(table, &identity);
    bool tied = gsi_json_is(json_object_get(state, role), "identity", gsi_buf_text(&identity));
    gsi_buf_free(&identity);
    return tied;
}

bool gsi_state_refuse_lost(struct gsi_run *run, const json_t *state, const char *role)
{
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "%s has been deleted, or replaced by another table, since the rebuild of %s began. Close the "
        "rebuild with abort, then start again",
        gsi_json_text(json_object_get(state, role), "name"), gsi_json_text(state, "source.name"));
}

static void report_deadline(struct gsi_run *run, const json_t *state)
{
    int64_t stream_s = gsi_stream_deadline(gsi_json_at(state, "stream.position"));
    int64_t watch_s = gsi_stream_deadline(gsi_json_at(state, "watch.position"));
    int64_t deadline_s = stream_s && watch_s ? GSI_MIN(stream_s, watch_s) : GSI_MAX(stream_s, watch_s);
    if (deadline_s)
        gsi_report_set(run, "deadline", gsi_json_time(deadline_s));
}

/* A rebuild goes on by the command that began it, which only apply itself is sure to have. */
static void set_next(struct gsi_run *run, const json_t *state, enum gsi_command command, const char *extra)
{
    if (command == GSI_COMMAND_APPLY && run->request->command != GSI_COMMAND_APPLY) {
        gsi_report_set(run, "next", json_incref(json_object_get(state, "command")));
        return;
    }
    const char *source = gsi_json_text(state, "source.name");
    bool as_given = strcmp(source, gsi_run_table_name(run)) == 0;
    char *line =
        gsi_request_command_line(run->request, command, as_given ? run->request->table : source, extra);
    gsi_report_set(run, "next", gsi_json_format("%s", line));
    free(line);
}

static void report_in_sync(struct gsi_run *run, const json_t *state, const char *source, const char *target)
{
    if (json_object_get(state, "foreign")) {
        gsi_report_state(run, "different", "Someone else has written to %s, so it no longer follows %s.",
                         target, source);
        set_next(run, state, GSI_COMMAND_CUTOVER, "--keep-target");
        return;
    }
    gsi_report_state(
        run, "in_sync",
        "%s is a copy of %s as of the last catch-up%s. Keep it current with sync --follow; stop the "
        "writers, then cut over.",
        target, source, gsi_json_flag(state, "gap") ? ", but for what a comparison has yet to find" : "");
    set_next(run, state, GSI_COMMAND_CUTOVER, NULL);
}

void gsi_stage_report(struct gsi_run *run, const json_t *state)
{
    enum gsi_stage stage = gsi_stage_of(state);
    const char *source = gsi_json_text(state, "source.name");
    const char *target = gsi_json_text(state, "target.name");
    if (stage == GSI_STAGE_NONE)
        return;
    gsi_report_set(run, "strategy", json_string("rebuild"));
    gsi_report_set(run, "target", json_string(target));
    gsi_report_set(run, "offline", json_boolean(!gsi_state_is_live(state)));
    gsi_report_set(run, "next", NULL);
    gsi_report_set(run, "deadline", NULL);
    if (run->ledger && gsi_ledger_lost_target(run->ledger, state)) {
        gsi_report_state(run, "different",
                         "%s has been deleted, or replaced by another table, since the rebuild of %s began.",
                         target, source);
        set_next(run, state, GSI_COMMAND_ABORT, NULL);
        return;
    }
    /* A repeated apply says what the first one did. Elsewhere old figures would pass for new ones. */
    if (run->request->command == GSI_COMMAND_APPLY && !json_object_get(run->report, "verification") &&
        !json_object_get(state, "foreign"))
        gsi_report_set(run, "verification", json_incref(json_object_get(state, "verification")));

    if (stage <= GSI_STAGE_IN_SYNC)
        report_deadline(run, state);
    if (stage == GSI_STAGE_DONE) {
        gsi_report_state(run, names[stage], "%s has replaced %s%s.", target, source,
                         gsi_json_flag(state, "unproved") ? ", without proof that they are equal" : "");
    } else if (stage == GSI_STAGE_ABORTING) {
        gsi_report_state(run, names[stage], "The rebuild of %s as %s is partly undone.", source, target);
        set_next(run, state, GSI_COMMAND_ABORT, NULL);
    } else if (stage == GSI_STAGE_CUTTING_OVER) {
        gsi_report_state(run, names[stage], "%s has the items of %s, but not yet all of its settings.",
                         target, source);
        set_next(run, state, GSI_COMMAND_CUTOVER, NULL);
    } else if (stage == GSI_STAGE_IN_SYNC || json_object_get(state, "foreign")) {
        report_in_sync(run, state, source, target);
    } else {
        gsi_report_state(run, names[stage], "The rebuild of %s as %s is not finished: it is %s.", source,
                         target, stage == GSI_STAGE_CREATING ? "setting up" : names[stage]);
        set_next(run, state, GSI_COMMAND_APPLY, NULL);
    }
}
