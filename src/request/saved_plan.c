#include "request/saved_plan.h"

#include "request/value.h"
#include "schema/file.h"

static bool is_whole(const json_t *report)
{
    double lead_ms = gsi_json_number(report, "basis.fence_lead_ms");
    return gsi_json_text(report, "basis.table")[0] && lead_ms >= 0 && lead_ms <= GSI_LONGEST_DURATION_MS &&
           json_is_object(gsi_json_at(report, "basis.change"));
}

bool gsi_saved_plan_check(const json_t *report, const char *path, struct gsi_error *error)
{
    if (gsi_json_at(report, "error") && !gsi_json_is(report, "error.code", gsi_code_name(GSI_E_PENDING)))
        return gsi_fail(error, GSI_E_FILE, "%s: this plan failed (%s). Mend that and plan again", path,
                        gsi_json_text(report, "error.message"));
    const json_t *tables = gsi_json_at(report, "tables");
    bool whole = tables ? json_array_size(tables) > 0 : is_whole(report);
    for (size_t i = 0; i < json_array_size(tables); i++)
        whole &= is_whole(json_array_get(tables, i));
    return (whole && gsi_json_integer(report, "version") == 1) ||
           gsi_fail(error, GSI_E_FILE,
                    "%s: not a plan of this version. Make one with add-gsi plan --out FILE", path);
}

static bool is_for(const json_t *report, const char *table)
{
    return strcmp(gsi_bare_table_name(table), gsi_bare_table_name(gsi_json_text(report, "basis.table"))) == 0;
}

static const json_t *plan_for(const json_t *report, const char *table, const char *path,
                              struct gsi_error *error)
{
    const json_t *tables = gsi_json_at(report, "tables");
    if (!tables && (!table || is_for(report, table)))
        return report;
    for (size_t i = 0; table && i < json_array_size(tables); i++)
        if (is_for(json_array_get(tables, i), table))
            return json_array_get(tables, i);
    gsi_fail(error, GSI_E_USAGE, "%s: this plan is for %s, not %s", path,
             tables ? "other tables" : gsi_json_text(report, "basis.table"), table ? table : "one alone");
    return NULL;
}

bool gsi_saved_plan_take(struct gsi_request *request, const json_t *report, const char *path,
                         struct gsi_error *error)
{
    report = gsi_saved_plan_check(report, path, error) ? plan_for(report, request->table, path, error) : NULL;
    if (!report)
        return false;
    gsi_json_replace(&request->saved_plan, json_incref(json_object_get(report, "basis")));
    if (!request->table)
        request->table = gsi_strdup(gsi_json_text(report, "basis.table"));
    if (!request->aws.region && gsi_json_text(report, "aws.region")[0])
        request->aws.region = gsi_strdup(gsi_json_text(report, "aws.region"));
    struct gsi_file_options options = {
        .path = path, .document = gsi_json_at(report, "basis.change"), .table = request->table};
    return gsi_file_read(&options, &request->wanted, NULL, error);
}
