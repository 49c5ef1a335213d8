#include "request/change.h"

#include "request/value.h"
#include "schema/file.h"
#include "schema/syntax/parse.h"

typedef bool flag_fn(struct gsi_wanted *wanted, const char *text, struct gsi_error *error);

/* The option's row has checked the word. */
static bool set_strategy(struct gsi_wanted *wanted, const char *text, struct gsi_error *error)
{
    (void)error;
    return gsi_strategy_parse(text, &wanted->strategy);
}

static bool set_target(struct gsi_wanted *wanted, const char *text, struct gsi_error *error)
{
    wanted->target = gsi_strdup(text);
    return gsi_name_check("the table name", text, error);
}

static bool set_load(struct gsi_wanted *wanted, const char *text, struct gsi_error *error)
{
    wanted->load_given = true;
    return gsi_load_route_parse(&wanted->load, text, error);
}

/* The errors of rules that a file can give too have their option in them already. */
static bool names_option(const struct gsi_error *error, const char *name)
{
    const char *rest = gsi_after(error->message, "--");
    rest = rest ? gsi_after(rest, name) : NULL;
    return rest && rest[0] == ' ';
}

static bool read_flag(struct gsi_request *request, const char *name, flag_fn *read, struct gsi_error *error)
{
    size_t i;
    json_t *value;
    json_array_foreach (json_object_get(request->given, name), i, value)
        if (!read(&request->wanted, json_string_value(value), error))
            return !names_option(error, name) &&
                   gsi_error_wrap(error, "--%s %s", name, json_string_value(value));
    return true;
}

static bool read_file(struct gsi_request *request, struct gsi_error *error)
{
    struct gsi_file_options options = {
        .path = gsi_request_get(request, "file"),
        .resource = gsi_request_get(request, "resource"),
        .params = json_object_get(request->given, "param"),
        .table = request->table,
        .region = request->aws.region,
        .job = &request->job,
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
    double lead_ms = gsi_json_number(report, "basis.fence_lead_ms");
    if (gsi_json_integer(report, "version") != 1 || !table[0] || lead_ms < 0 ||
        lead_ms > GSI_LONGEST_DURATION_MS || !json_is_object(gsi_json_at(report, "basis.change")))
        return gsi_fail(error, GSI_E_FILE,
                        "not a plan of this version. Make one with add-gsi plan --out FILE");
    if (request->table && strcmp(gsi_bare_table_name(request->table), gsi_bare_table_name(table)) != 0)
        return gsi_fail(error, GSI_E_USAGE, "this plan is for %s, not %s", table, request->table);
    return true;
}

static bool read_saved_plan(struct gsi_request *request, const char *path, struct gsi_error *error)
{
    json_t *report = gsi_file_read_json(path, &request->job, error);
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
           read_flag(request, "derive", gsi_wanted_add_rule, error) &&
           read_flag(request, "where", gsi_wanted_add_condition, error) &&
           read_flag(request, "strategy", set_strategy, error) &&
           read_flag(request, "target", set_target, error) && read_flag(request, "load", set_load, error) &&
           read_file(request, error) && read_flag(request, "project", gsi_wanted_set_projection, error) &&
           read_flag(request, "capacity", gsi_wanted_set_capacity, error);
}

static void read_on_thread(void *owner)
{
    struct gsi_request *draft = owner;
    const char *saved = gsi_request_get(draft, "plan");
    if (saved)
        read_saved_plan(draft, saved, &draft->job.error);
    else
        read_flags_and_file(draft, &draft->job.error);
}

static void start_reading(struct gsi_request *request, struct gsi_task *task)
{
    struct gsi_request *draft = request->draft = gsi_alloc(1, sizeof *draft);
    draft->command = request->command;
    draft->table = gsi_strdup(request->table);
    draft->aws.region = gsi_strdup(request->aws.region);
    draft->given = json_deep_copy(request->given);
    gsi_job_start(&draft->job, task, read_on_thread, draft);
}

static void adopt_draft(struct gsi_request *request)
{
    struct gsi_request *draft = request->draft;
    GSI_SWAP(request->table, draft->table);
    GSI_SWAP(request->aws.region, draft->aws.region);
    GSI_SWAP(request->wanted, draft->wanted);
    GSI_SWAP(request->file_table, draft->file_table);
    GSI_SWAP(request->saved_plan, draft->saved_plan);
}

bool gsi_request_read_change(struct gsi_request *request, struct gsi_task *task, uint64_t stop_ms)
{
    const char *path = gsi_request_get(request, gsi_request_get(request, "plan") ? "plan" : "file");
    if (!path) {
        read_flags_and_file(request, &task->error);
    } else {
        if (!request->draft)
            start_reading(request, task);
        if (request->draft->job.running)
            return gsi_task_reached(task, stop_ms) &&
                   gsi_fail(
                       &task->error, GSI_E_TIME_LIMIT,
                       "stopped at the time limit, still waiting for the end of %s. Check what writes to it",
                       gsi_path_label(path));
        gsi_job_step(&request->draft->job);
        adopt_draft(request);
    }
    request->offline = request->offline || request->wanted.offline;
    request->wanted.load.defers_indexes |= gsi_request_get(request, "defer-indexes") != NULL;
    if (request->saved_plan) {
        request->no_fence = gsi_json_flag(request->saved_plan, "no_fence");
        request->fence_lead_ms = (uint64_t)gsi_json_number(request->saved_plan, "fence_lead_ms");
    }
    if (!request->table)
        request->table = gsi_strdup(request->wanted.table);
    return !gsi_task_failed(task);
}
