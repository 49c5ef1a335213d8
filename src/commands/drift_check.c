#include "commands/drift_check.h"

#include "engine/report.h"
#include "plan/drift.h"
#include "table/refusal.h"

void gsi_drift_check_compare(struct gsi_drift_check *check, struct gsi_run *run)
{
    const struct gsi_request *request = run->request;
    const struct gsi_table *table = run->source.table;
    bool has_file = gsi_request_get(request, "file") != NULL;
    /* A file without a key lists a change, and not all that the table should have. */
    bool has_whole_table = has_file && request->wanted.key.count;
    json_t *found = json_array();
    size_t differences = request->check ? gsi_drift_in_wanted(table, &request->wanted, found) : 0;
    if (request->check ? has_file || request->exact
                       : has_whole_table && request->command == GSI_COMMAND_PLAN) {
        size_t extra = gsi_drift_beyond_wanted(table, &request->wanted, has_file ? "the file" : "the request",
                                               request->check ? "warning" : "note", found);
        differences += request->exact ? extra : 0;
    }
    *check = (struct gsi_drift_check){differences, json_array_get(found, 0)};
    if (json_array_size(found))
        json_array_extend(gsi_json_array_in(run->report, "findings"), found);
    json_decref(found);
}

bool gsi_drift_check_fail(const struct gsi_drift_check *check, struct gsi_run *run)
{
    struct gsi_error *error = &run->task.error;
    const char *table = run->source.table->label;
    if (gsi_json_is(run->report, "state", "up_to_date"))
        gsi_report_state(run, "different", "%s is not as wanted, but apply would leave it as it is.", table);
    gsi_fail(error, GSI_E_PENDING, "%s", gsi_json_text(check->first, "message"));
    if (check->differences > 1)
        gsi_error_advise(error, "The findings have all %zu differences", check->differences);
    if (gsi_json_is(run->report, "state", "done"))
        gsi_error_advise(error, "%s has replaced it, so check that table instead", run->target.label);
    return false;
}

static bool is_missing(const struct gsi_run *run)
{
    const struct gsi_error *error = &run->task.error;
    return !run->source.table && gsi_error_is(error, "ResourceNotFoundException");
}

void gsi_drift_check_conclude(const struct gsi_drift_check *check, struct gsi_run *run)
{
    const struct gsi_error cause = run->task.error;
    if (run->request->check && is_missing(run)) {
        run->task.error = (struct gsi_error){0};
        gsi_fail(&run->task.error, GSI_E_PENDING,
                 "there is no table %s in Region %s at %s. Create it, or check the name, the Region and the "
                 "profile",
                 run->source.label, gsi_client_region(run->source.client),
                 gsi_client_endpoint(run->source.client));
        gsi_report_finding(run, "warning", "table_absent", NULL, "%s", run->task.error.message);
        gsi_report_state(run, "different", "%s does not exist, and apply does not create it.",
                         run->source.label);
        return;
    }
    bool unplannable =
        cause.code == GSI_E_REFUSED || cause.code == GSI_E_USAGE || gsi_refusal_is_denial(&cause);
    if (!check->differences || !unplannable)
        return;
    run->task.error = (struct gsi_error){0};
    gsi_drift_check_fail(check, run);
    gsi_error_advise(&run->task.error, "apply cannot mend that as things stand: %s", cause.message);
    gsi_report_state(run, "different", "%s is not as wanted, and apply would not go ahead.",
                     run->source.table->label);
}
