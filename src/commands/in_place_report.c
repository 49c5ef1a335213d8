/* The report of a change in place. */
#include "commands/in_place.h"
#include "engine/report.h"

/* The described index for an addition; NULL while it is not there, or the one that it replaces still is. */
static const struct gsi_index *live_addition(const struct gsi_run *run, size_t position)
{
    const struct gsi_in_place *data = run->data;
    const char *name = data->indexes.at[position].name;
    bool old = gsi_names_have(run->plan->drops, name) && !gsi_names_have(data->dropped, name);
    return old ? NULL : gsi_index_find(&run->source.table->indexes, name);
}

static json_t *new_addition_entry(const struct gsi_run *run, size_t position)
{
    const struct gsi_in_place *data = run->data;
    json_t *entry =
        gsi_index_build_entry(data->indexes.at[position].name, live_addition(run, position),
                              data->counted ? gsi_index_count_totals(data->count, position) : NULL);
    double percent = data->metrics ? gsi_metrics_usage(data->metrics).backfill_percent : -1;
    if (position == data->added && percent >= 0)
        json_object_set_new(entry, "percent", json_real(percent));
    return entry;
}

static const char *describe_addition(const struct gsi_run *run, size_t position)
{
    const struct gsi_in_place *data = run->data;
    if (position >= data->added)
        return live_addition(run, position) ? "has been requested, and DynamoDB builds it without this run"
                                            : "is not on the table yet";
    if (!data->counted)
        return "is ACTIVE; its items were not counted";
    const struct gsi_index_totals *totals = gsi_index_count_totals(data->count, position);
    if (totals->missing.count || totals->extra.count)
        return "is ACTIVE, but does not match the table";
    return totals->invalid.count ? "is ACTIVE, without the items whose key is invalid"
                                 : "is ACTIVE, and holds every item that has its key";
}

/* Returns whether the run has changed any index, or found one building. */
static bool describe_indexes(const struct gsi_run *run, json_t *entries, struct gsi_buf *summary)
{
    const struct gsi_in_place *data = run->data;
    bool begun = json_array_size(data->dropped) > 0;
    for (size_t i = 0; i < data->indexes.count; i++) {
        json_array_append_new(entries, new_addition_entry(run, i));
        gsi_buf_printf(summary, " Index %s %s.", data->indexes.at[i].name, describe_addition(run, i));
        begun |= live_addition(run, i) && gsi_index_find(&run->plan->additions, data->indexes.at[i].name);
    }
    for (size_t i = 0; i < json_array_size(run->plan->drops); i++) {
        const char *name = json_string_value(json_array_get(run->plan->drops, i));
        const struct gsi_index *live = gsi_index_find(&run->source.table->indexes, name);
        bool replaced = gsi_index_find(&run->plan->additions, name) != NULL;
        bool leaving = live && gsi_index_is_deleting(live);
        bool gone = !live || (gsi_names_have(data->dropped, name) && !leaving);
        if (!gone && !replaced)
            json_array_append_new(entries, gsi_index_build_entry(name, live, NULL));
        gsi_buf_printf(summary, " %s %s %s.", replaced ? "The old index" : "Index", name,
                       gone      ? "was dropped"
                       : leaving ? "is being dropped"
                                 : "has not been dropped");
        begun |= gone || leaving;
    }
    return begun;
}

static const char *state_of(const struct gsi_run *run, bool begun)
{
    const struct gsi_in_place *data = run->data;
    if (run->task.error.code == GSI_E_DATA)
        return "different";
    if (data->added < data->indexes.count)
        return begun ? "building" : "planned";
    if (data->finished)
        return "done";
    return data->count && !data->counted ? "unverified" : begun ? "building" : "planned";
}

static bool needs_count(const struct gsi_run *run)
{
    const struct gsi_in_place *data = run->data;
    return data->indexes.count && run->request->verify != GSI_VERIFY_NONE &&
           (!data->counted || run->task.error.code == GSI_E_DATA);
}

void gsi_in_place_report(struct gsi_run *run)
{
    const struct gsi_in_place *data = run->data;
    struct gsi_buf summary = {0};
    json_t *entries = json_array();
    const char *state = state_of(run, describe_indexes(run, entries, &summary));
    if (json_array_size(entries))
        gsi_report_set(run, "indexes", json_incref(entries));
    json_decref(entries);

    if (data->derive)
        gsi_buf_add_text(&summary, " The derived attributes are filled in.");
    if (!data->derive_reports) {
        gsi_report_state(run, state, "%s", gsi_buf_text(&summary) + (summary.size > 0));
        bool work_left = data->added < data->indexes.count ||
                         json_array_size(data->dropped) < json_array_size(run->plan->drops);
        if (needs_count(run) || (work_left && !data->finished))
            gsi_report_next(run, GSI_COMMAND_APPLY, run->resume_options);
        else if (work_left)
            gsi_report_next(run, GSI_COMMAND_STATUS, NULL);
        else
            json_object_del(run->report, "next");
    }
    gsi_buf_free(&summary);
}
