#include "rebuild/handover.h"

#include "engine/report.h"
#include "rebuild/live.h"
#include "rebuild/lookup.h"

bool gsi_handover_begin(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    if (work->catchup) {
        if (!gsi_catchup_between_rounds(work->catchup))
            return false;
        gsi_live_report(run);
    }
    gsi_work_drop_jobs(run);
    return gsi_stage_reach(run, GSI_STAGE_CUTTING_OVER);
}

bool gsi_handover_end_stream(struct gsi_run *run)
{
    return gsi_live_end_stream(run, &run->source, "stream");
}

bool gsi_handover_end_watch(struct gsi_run *run)
{
    json_t *state = gsi_run_state(run);
    if (!gsi_live_end_stream(run, &run->target, "watch"))
        return false;
    /* Or a rerun might take the target's real stream for the watch. */
    if (json_object_del(state, "watch") != 0 && !gsi_work_of(run)->saving)
        return true;
    return gsi_work_save(run);
}

bool gsi_handover_carry_settings(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    bool adopted = !gsi_json_flag(gsi_run_state(run), "target.created");
    if (!run->source.table) {
        gsi_report_set(run, "settings",
                       json_pack("[{s:s,s:s,s:s}]", "name", "all settings", "status", "unreadable", "detail",
                                 "the source is gone"));
        return true;
    }
    /* Read afresh: they may have changed since the plan, and the tool's own stream is not one of them. */
    if (!work->settings)
        work->settings = gsi_settings_new(run->source.client, run->source.table, GSI_SETTINGS_ALL);
    if (!gsi_settings_read(work->settings) || !gsi_settings_carry(work->settings, run->target.table, adopted))
        return false;
    gsi_report_set(run, "settings", gsi_settings_report(work->settings, adopted));
    return true;
}

bool gsi_handover_free_target(struct gsi_run *run)
{
    return gsi_pointer_write(&gsi_work_of(run)->pointer, run, GSI_TARGET_POINTER,
                             gsi_json_text(gsi_run_state(run), "target.name"), NULL);
}

static void list_what_is_left(struct gsi_run *run)
{
    const char *source = gsi_run_table_name(run);
    const char *target = run->target.table->name;
    json_t *todo = json_array();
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
                                          "schema %s prints it.",
                                          target, target));
    json_array_append_new(
        todo, gsi_json_format("Delete %s when you no longer need it; add-gsi never does.", source));
    gsi_report_set(run, "todo", todo);
}

bool gsi_handover_finish(struct gsi_run *run)
{
    static const char *const spent[] = {"stream", "copy",   "compare", "rejected",      "foreign", "gap",
                                        "unsure", "shards", "command", "target_digest", "differed"};
    for (size_t i = 0; i < GSI_COUNT(spent); i++)
        json_object_del(gsi_run_state(run), spent[i]);
    if (!gsi_stage_reach(run, GSI_STAGE_DONE))
        return false;
    list_what_is_left(run);
    return true;
}
