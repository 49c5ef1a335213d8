#include "engine/index_build.h"

#include <inttypes.h>

#include "engine/report.h"
#include "plan/finding.h"

bool gsi_index_build_await(struct gsi_run *run, struct gsi_table_handle *handle, const char *name,
                           struct gsi_metrics **metrics)
{
    const struct gsi_index *live = gsi_index_find(&handle->table->indexes, name);
    if (live && live->backfilling && !*metrics) {
        gsi_task_note(&run->task, GSI_INFO, "index %s is backfilling; that goes on if this run is stopped",
                      name);
        *metrics = gsi_metrics_new(handle->client, handle->table, name);
    }
    if (*metrics)
        gsi_metrics_step(*metrics);
    if (!gsi_control_await_index(handle->control, name, &handle->table))
        return false;
    gsi_metrics_free(*metrics);
    *metrics = NULL;
    return true;
}

static void judge_index(struct gsi_run *run, const char *name, const struct gsi_index_totals *totals)
{
    struct gsi_error *error = &run->task.error;
    uint64_t missing = totals->missing.count, extra = totals->extra.count, invalid = totals->invalid.count;
    if (missing) {
        gsi_report_finding(run, "error", "missing_from_index", &totals->missing,
                           "Index %s lacks %" PRIu64 " %s with a valid key.", name, missing,
                           gsi_items_word(missing));
        gsi_finding_name_index(json_object_get(run->report, "findings"), name);
    }
    if (extra) {
        gsi_report_finding(run, "error", "extra_in_index", &totals->extra,
                           "Index %s has %" PRIu64 " %s that it should not.", name, extra,
                           gsi_items_word(extra));
        gsi_finding_name_index(json_object_get(run->report, "findings"), name);
    }
    if (missing || extra)
        gsi_fail(
            error, GSI_E_DATA,
            "index %s does not match its table (%" PRIu64 " missing, %" PRIu64
            " extra), also when looked up again. If it is short of write capacity it may only be behind: "
            "query the keys named before you rely on it",
            name, missing, extra);
    if (totals->unreadable)
        gsi_report_finding(
            run, "warning", "index_unreadable", NULL,
            "The service cannot scan index %s while items have an invalid key, so it was not counted.", name);
    if (!invalid)
        return;
    gsi_report_finding(run, run->request->allow_invalid ? "warning" : "error", "left_out_of_index",
                       &totals->invalid, "Index %s leaves out %" PRIu64 " %s with an invalid key.", name,
                       invalid, gsi_items_word(invalid));
    gsi_finding_name_index(json_object_get(run->report, "findings"), name);
    if (!run->request->allow_invalid)
        gsi_fail(error, GSI_E_DATA,
                 "index %s is built, but leaves out %" PRIu64
                 " %s with an invalid key. Correct the items named: DynamoDB then indexes them by itself",
                 name, invalid, gsi_items_word(invalid));
}

bool gsi_index_build_judge(struct gsi_run *run, const struct gsi_index_list *indexes,
                           const struct gsi_index_count *count)
{
    for (size_t i = 0; i < indexes->count; i++)
        judge_index(run, indexes->at[i].name, gsi_index_count_totals(count, i));
    return !gsi_task_failed(&run->task);
}

json_t *gsi_index_build_entry(const char *name, const struct gsi_index *index,
                              const struct gsi_index_totals *totals)
{
    json_t *entry = json_pack("{s:s, s:s*}", "name", name, "status", index ? index->status : NULL);
    if (index && gsi_index_is_building(index))
        json_object_set_new(entry, "backfilling", json_boolean(index->backfilling));
    if (totals)
        json_object_update_new(
            entry,
            json_pack("{s:I, s:I, s:I, s:o*}", "eligible", (json_int_t)totals->eligible, "sparse",
                      (json_int_t)totals->sparse, "invalid", (json_int_t)totals->invalid.count, "indexed",
                      totals->unreadable ? NULL : json_integer((json_int_t)totals->indexed)));
    return entry;
}
