#include "request/change.h"

#include "request/saved_plan.h"
#include "request/stack.h"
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

static struct gsi_file_options file_options(struct gsi_request *request)
{
    return (struct gsi_file_options){
        .path = gsi_request_get(request, "file"),
        .resource = gsi_request_get(request, "resource"),
        .params = json_object_get(request->given, "param"),
        .table = request->table,
        .region = request->aws.region,
        .job = &request->job,
    };
}

static bool read_derivation(struct gsi_request *request, struct gsi_error *error)
{
    size_t i;
    json_t *term;
    json_array_foreach (request->terms, i, term)
        if (!gsi_wanted_add_term(&request->wanted, gsi_term_named(gsi_json_text(term, "name")),
                                 gsi_json_text(term, "value"), error))
            return false;
    return !request->terms || gsi_derivation_end_group(request->wanted.derivation, error);
}

static bool read_file(struct gsi_request *request, const struct gsi_file_options *options,
                      struct gsi_error *error)
{
    struct gsi_table **table = request->command == GSI_COMMAND_SCHEMA ? &request->file_table : NULL;
    return !options->path || gsi_file_read(options, &request->wanted, table, error);
}

static void read_saved_plan(struct gsi_request *request, const char *path, struct gsi_error *error)
{
    json_t *report = gsi_file_read_json(path, &request->job, error);
    if (json_object_get(report, "tables") && !request->table)
        gsi_stack_read_plan(request, report, path, error);
    else if (report)
        gsi_saved_plan_take(request, report, path, error);
    json_decref(report);
}

static bool read_flags_and_file(struct gsi_request *request, const struct gsi_file_options *options,
                                struct gsi_error *error)
{
    return read_flag(request, "key", gsi_wanted_set_key, error) &&
           read_flag(request, "gsi", gsi_wanted_add_gsi, error) &&
           read_flag(request, "lsi", gsi_wanted_add_lsi, error) &&
           read_flag(request, "drop-gsi", gsi_wanted_add_drop, error) && read_derivation(request, error) &&
           read_flag(request, "strategy", set_strategy, error) &&
           read_flag(request, "target", set_target, error) && read_flag(request, "load", set_load, error) &&
           read_file(request, options, error) &&
           read_flag(request, "project", gsi_wanted_set_projection, error) &&
           read_flag(request, "capacity", gsi_wanted_set_capacity, error);
}

static void read_on_thread(void *owner)
{
    struct gsi_request *draft = owner;
    const char *saved = gsi_request_get(draft, "plan");
    const struct gsi_file_options options = file_options(draft);
    if (saved)
        read_saved_plan(draft, saved, &draft->job.error);
    else if (gsi_request_get(draft, "all"))
        gsi_stack_read_file(draft, options, read_flags_and_file, &draft->job.error);
    else
        read_flags_and_file(draft, &options, &draft->job.error);
}

static void start_reading(struct gsi_request *request, struct gsi_task *task)
{
    struct gsi_request *draft = request->draft = gsi_alloc(1, sizeof *draft);
    draft->command = request->command;
    draft->table = gsi_strdup(request->table);
    draft->aws.region = gsi_strdup(request->aws.region);
    draft->given = json_deep_copy(request->given);
    draft->terms = json_deep_copy(request->terms);
    gsi_job_start(&draft->job, task, read_on_thread, draft);
}

static void adopt_draft(struct gsi_request *request)
{
    struct gsi_request *draft = request->draft;
    GSI_SWAP(request->table, draft->table);
    GSI_SWAP(request->aws.region, draft->aws.region);
    GSI_SWAP(request->wanted, draft->wanted);
    GSI_SWAP(request->stack, draft->stack);
    request->all = request->stack.count > 0;
    GSI_SWAP(request->file_table, draft->file_table);
    GSI_SWAP(request->saved_plan, draft->saved_plan);
}

bool gsi_request_read_change(struct gsi_request *request, struct gsi_task *task, uint64_t stop_ms)
{
    const char *path = gsi_request_get(request, gsi_request_get(request, "plan") ? "plan" : "file");
    if (request->change) {
        struct gsi_file_options options = {
            .path = "the change", .document = request->change, .table = request->table};
        gsi_file_read(&options, &request->wanted, NULL, &task->error);
    } else if (!path) {
        read_flags_and_file(request, &(struct gsi_file_options){0}, &task->error);
    } else if (!request->change_is_read) {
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
