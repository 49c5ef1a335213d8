#include "rebuild/handover.h"

#include "engine/load_capacity.h"
#include "engine/pointer.h"
#include "engine/report.h"
#include "rebuild/streams.h"
#include "engine/tables.h"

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

bool gsi_handover_restore_capacity(struct gsi_run *run)
{
    return gsi_load_capacity_restore(run, &gsi_state_of(run)->capacity_before);
}

bool gsi_handover_add_capacity(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (!rebuild->state.created_target)
        return true;
    if (!rebuild->capacity)
        rebuild->capacity = gsi_capacity_new(run->source.client, run->source.table, run->target.client,
                                             run->target.table, GSI_CAPACITY_ADD);
    return gsi_capacity_step(rebuild->capacity);
}

/* They may have changed since the plan, or since the last reading. */
static struct gsi_settings *fresh_settings(struct gsi_run *run)
{
    struct gsi_table_handle *source = &run->source;
    if (gsi_run_phase_begins(run)) {
        gsi_settings_free(source->settings);
        source->settings = gsi_settings_new(source->client, source->table, GSI_SETTINGS_ALL);
    }
    return source->settings;
}

/* The capacity of a table that add-gsi did not create is its owner's choice. */
static bool prepare_settings(struct gsi_run *run)
{
    bool adopted = !gsi_state_of(run)->created_target;
    struct gsi_settings *settings = fresh_settings(run);
    if (!gsi_settings_prepare(settings, run->target.table, adopted))
        return false;
    const char *shortfall = gsi_settings_shortfall(settings);
    if (shortfall && !adopted && !run->request->allow_less_capacity)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "%s would take less traffic than %s: %s. Correct that, or add --allow-less-capacity",
                        run->target.table->name, run->source.table->name, shortfall);
    if (shortfall)
        gsi_report_finding(run, "warning", "less_capacity", NULL, "%s takes less traffic than %s: %s",
                           run->target.table->name, run->source.table->name, shortfall);
    return true;
}

const struct gsi_phase gsi_handover_prepare_flow[] = {
    {"prepare target", gsi_handover_restore_capacity},
    {"prepare target", gsi_tables_confirm},
    {"prepare target", prepare_settings},
    {0},
};

static bool carry_settings(struct gsi_run *run)
{
    bool adopted = !gsi_state_of(run)->created_target;
    if (!run->source.table) {
        gsi_report_set(run, "settings",
                       json_pack("[{s:s,s:s,s:s}]", "name", "all settings", "status", "unreadable", "detail",
                                 "the source is gone"));
        return true;
    }
    struct gsi_settings *settings = fresh_settings(run);
    if (!gsi_settings_carry(settings, run->target.table, adopted))
        return false;
    gsi_report_set(run, "settings", gsi_settings_report(settings, adopted));
    return true;
}

bool gsi_handover_free_target(struct gsi_run *run)
{
    return gsi_pointer_write(run, GSI_TARGET_POINTER, gsi_state_of(run)->target.name, NULL);
}

static bool finish(struct gsi_run *run)
{
    return gsi_rebuild_advance(run, GSI_ON_HANDED_OVER);
}

static bool list_what_is_left(struct gsi_run *run)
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
    if (run->source.table)
        gsi_settings_list_todo(run->source.settings, todo);
    json_array_append_new(
        todo, gsi_json_format("Delete %s when you no longer need it; add-gsi never does.", source));
    gsi_report_set(run, "todo", todo);
    return true;
}

const struct gsi_phase gsi_handover_flow[] = {
    {.flow = gsi_source_stream_off_flow},
    {.flow = gsi_watch_stream_off_flow},
    {"hand over", gsi_handover_restore_capacity},
    {"hand over", carry_settings},
    {"hand over", gsi_handover_free_target},
    {"hand over", finish},
    {"hand over", list_what_is_left},
    {0},
};
