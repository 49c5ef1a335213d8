#include "commands/drift_check.h"

#include <stdio.h>

#include "engine/report.h"
#include "plan/drift.h"
#include "table/refusal.h"

enum { NAMED_PARTS = 4 };

void gsi_drift_check_compare(struct gsi_drift_check *check, struct gsi_run *run)
{
    const struct gsi_request *request = run->request;
    const struct gsi_table *table = run->source.table;
    bool has_file = gsi_request_get(request, "file") != NULL;
    /* A file without a key lists a change, and not all that the table should have. */
    bool has_whole_table = has_file && request->wanted.key.count;
    json_t *found = json_array(), *parts = json_array();
    if (request->check)
        gsi_drift_in_wanted(table, &request->wanted, found, parts);
    size_t in_wanted = json_array_size(parts);
    if (request->check ? has_file || request->exact : has_whole_table && request->command == GSI_COMMAND_PLAN)
        gsi_drift_beyond_wanted(table, &request->wanted, has_file ? "the file" : "the request",
                                request->check ? "warning" : "note", found, parts);
    *check = (struct gsi_drift_check){request->exact ? json_array_size(parts) : in_wanted};
    struct gsi_buf names = {0};
    for (size_t i = 0; i < GSI_MIN(check->differences, NAMED_PARTS); i++)
        gsi_buf_printf(&names, "%s%.100s", i ? ", " : "", json_string_value(json_array_get(parts, i)));
    (void)snprintf(check->parts, sizeof check->parts, "%s%s", gsi_buf_text(&names),
                   check->differences > NAMED_PARTS ? " and more" : "");
    gsi_buf_free(&names);
    json_decref(parts);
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
    gsi_fail(error, GSI_E_PENDING, "%s is not as wanted: see the findings on %s", table, check->parts);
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
