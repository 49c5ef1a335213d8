#include "request/change.h"

#include <uv.h>

#include "request/value.h"
#include "schema/file.h"

typedef bool flag_fn(struct gsi_wanted *wanted, const char *text, struct gsi_error *error);

static struct gsi_derivation *derivation_of(struct gsi_wanted *wanted)
{
    if (!wanted->derivation)
        wanted->derivation = gsi_derivation_new();
    return wanted->derivation;
}

static bool add_rule(struct gsi_wanted *wanted, const char *text, struct gsi_error *error)
{
    return gsi_derivation_add_rule(derivation_of(wanted), text, error);
}

static bool add_condition(struct gsi_wanted *wanted, const char *text, struct gsi_error *error)
{
    return gsi_derivation_add_condition(derivation_of(wanted), text, error);
}

static bool set_strategy(struct gsi_wanted *wanted, const char *text, struct gsi_error *error)
{
    static const enum gsi_strategy choices[] = {GSI_STRATEGY_AUTO, GSI_STRATEGY_IN_PLACE,
                                                GSI_STRATEGY_REBUILD};
    unsigned choice;
    if (!gsi_value_choose(&gsi_option_find(GSI_COMMAND_APPLY, "strategy")->info, text, &choice, error))
        return false;
    wanted->strategy = choices[choice];
    return true;
}

static bool set_target(struct gsi_wanted *wanted, const char *text, struct gsi_error *error)
{
    wanted->target = gsi_strdup(text);
    return gsi_name_check("the table name", text, error);
}

static bool read_flag(struct gsi_request *request, const char *name, flag_fn *read, struct gsi_error *error)
{
    size_t i;
    json_t *value;
    json_array_foreach (json_object_get(request->given, name), i, value)
        if (!read(&request->wanted, json_string_value(value), error))
            return gsi_error_wrap(error, "--%s %s", name, json_string_value(value));
    return true;
}

/* Files are read first of all. A tenth of the limit is left for stopping. */
static uint64_t reading_deadline_ms(const struct gsi_request *request)
{
    uint64_t limit_ms = request->time_limit_ms;
    return limit_ms ? uv_hrtime() / 1000000 + limit_ms - limit_ms / 10 : 0;
}

static bool read_file(struct gsi_request *request, struct gsi_error *error)
{
    struct gsi_file_options options = {
        .path = gsi_request_get(request, "file"),
        .resource = gsi_request_get(request, "resource"),
        .params = json_object_get(request->given, "param"),
        .table = request->table,
        .region = request->aws.region,
        .deadline_ms = reading_deadline_ms(request),
    };
    struct gsi_table **table = request->command == GSI_COMMAND_SCHEMA ? &request->file_table : NULL;
    return !options.path || gsi_file_read(&options, &request->wanted, table, error);
}

static bool check_saved_plan(const struct gsi_request *request, const json_t *report, struct gsi_error *error)
{
    const char *table = gsi_json_text(report, "basis.table");
    if (gsi_json_at(report, "error") && !gsi_json_is(report, "error.code", gsi_code_name(GSI_E_PENDING)))
        return gsi_fail(error, GSI_E_FILE, "this plan failed (%s). Mend that and plan again",
                        gsi_json_text(report, "error.message"));
    if (gsi_json_integer(report, "version") != 1 || !table[0] ||
        !json_is_object(gsi_json_at(report, "basis.change")))
        return gsi_fail(error, GSI_E_FILE,
                        "not a plan of this version. Make one with add-gsi plan --out FILE");
    if (request->table && strcmp(gsi_bare_table_name(request->table), gsi_bare_table_name(table)) != 0)
        return gsi_fail(error, GSI_E_USAGE, "this plan is for %s, not %s", table, request->table);
    return true;
}

static bool read_saved_plan(struct gsi_request *request, const char *path, struct gsi_error *error)
{
    json_t *report = gsi_file_read_json(path, reading_deadline_ms(request), error);
    if (!report)
        return false;
    bool ok = check_saved_plan(request, report, error) || gsi_error_wrap(error, "%s", path);
    if (ok) {
        request->saved_plan = json_incref(json_object_get(report, "basis"));
        if (!request->table)
            request->table = gsi_strdup(gsi_json_text(report, "basis.table"));
        if (!request->aws.region && gsi_json_text(report, "aws.region")[0])
            request->aws.region = gsi_strdup(gsi_json_text(report, "aws.region"));
        struct gsi_file_options options = {
            .path = path, .document = gsi_json_at(report, "basis.change"), .table = request->table};
        ok = gsi_file_read(&options, &request->wanted, NULL, error);
    }
    json_decref(report);
    return ok;
}

static bool read_flags_and_file(struct gsi_request *request, struct gsi_error *error)
{
    return read_flag(request, "key", gsi_wanted_set_key, error) &&
           read_flag(request, "gsi", gsi_wanted_add_gsi, error) &&
           read_flag(request, "lsi", gsi_wanted_add_lsi, error) &&
           read_flag(request, "drop-gsi", gsi_wanted_add_drop, error) &&
           read_flag(request, "derive", add_rule, error) &&
           read_flag(request, "where", add_condition, error) &&
           read_flag(request, "strategy", set_strategy, error) &&
           read_flag(request, "target", set_target, error) && read_file(request, error) &&
           read_flag(request, "project", gsi_wanted_set_projection, error) &&
           read_flag(request, "capacity", gsi_wanted_set_capacity, error);
}

bool gsi_request_read_change(struct gsi_request *request, struct gsi_error *error)
{
    const char *saved = gsi_request_get(request, "plan");
    bool ok = saved ? read_saved_plan(request, saved, error) : read_flags_and_file(request, error);
    request->offline = request->offline || request->wanted.offline;
    if (!request->table)
        request->table = gsi_strdup(request->wanted.table);
    return ok;
}
