#include "request/stack.h"

#include "request/options.h"
#include "request/saved_plan.h"
#include "schema/file.h"
#include "schema/syntax/parse.h"

enum { MAX_TABLES = 500 }; /* as many resources as a CloudFormation stack can have */

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

/* An option that describes a change is for one table, unless it is listed here. */
static bool suits_every_table(const struct gsi_request *request, const char *name)
{
    static const char *const routes[] = {"all",      "file",       "param", "plan",
                                         "strategy", "offline",    "load",  "defer-indexes",
                                         "no-fence", "fence-lead", NULL};
    if (gsi_option_find(request->command, name)->reach == GSI_REACH_CHANGE)
        return is_among(name, routes);
    return strcmp(name, "shard") != 0;
}

bool gsi_stack_check_options(const struct gsi_request *request, struct gsi_error *error)
{
    if (!request->all)
        return true;
    if (!gsi_request_get(request, "file") && !gsi_request_get(request, "plan"))
        return gsi_fail(error, GSI_E_USAGE, "--all means every table of a file. Name the file with -f");
    if (request->table)
        return gsi_fail(error, GSI_E_USAGE, "--all takes the tables from the file. Leave out %s, or --all",
                        request->table);
    const char *name;
    json_t *values;
    json_object_foreach (request->given, name, values)
        if (!suits_every_table(request, name))
            return gsi_fail(error, GSI_E_USAGE,
                            "--%s is for one table, and this run is for all of a file's. Leave it out, or "
                            "name one table and leave out any --all",
                            name);
    return true;
}

static bool make_room(struct gsi_stack *stack, size_t count, const char *path, struct gsi_error *error)
{
    if (count > MAX_TABLES)
        return gsi_fail(error, GSI_E_FILE, "%s has %zu tables, and one run takes at most %d. Split the file",
                        gsi_path_label(path), count, MAX_TABLES);
    stack->at = gsi_alloc(count, sizeof *stack->at);
    return true;
}

static struct gsi_stack_entry *add_entry(struct gsi_stack *stack, const json_t *resource, const json_t *table)
{
    struct gsi_stack_entry *entry = &stack->at[stack->count++];
    entry->resource = gsi_strdup(json_string_value(resource));
    entry->table = gsi_strdup(json_string_value(table));
    return entry;
}

/* Two runs on one table would undo each other's work, and nothing says which definition is meant. */
static void refuse_namesakes(struct gsi_stack *stack, const char *path)
{
    for (struct gsi_stack_entry *a = stack->at; a < stack->at + stack->count; a++)
        for (struct gsi_stack_entry *b = stack->at; a->table && b < stack->at + stack->count; b++) {
            if (a == b || !b->table ||
                strcmp(gsi_bare_table_name(a->table), gsi_bare_table_name(b->table)) != 0)
                continue;
            a->fault = (struct gsi_error){0};
            gsi_fail(&a->fault, GSI_E_FILE, "%s describes the table %s more than once", gsi_path_label(path),
                     a->table);
            if (a->resource && b->resource && strcmp(a->resource, b->resource) != 0)
                gsi_error_advise(&a->fault,
                                 "Rename %s or %s, or choose one with --resource in place of --all",
                                 a->resource, b->resource);
            else
                gsi_error_advise(&a->fault, "Keep one");
        }
}

/* Returns whether the listed table is no part of the stack. */
static bool note_left_out(struct gsi_stack *stack, const json_t *listed)
{
    const char *resource = gsi_json_text(listed, "resource");
    bool disabled = gsi_json_flag(listed, "disabled");
    json_t *message = NULL;
    if (disabled)
        message =
            gsi_json_format("%s is left out, as its condition or count leaves it out of a deploy", resource);
    else if (gsi_json_flag(listed, "unlikely"))
        message = gsi_json_format("any table in %s is left out: %s", resource, gsi_json_text(listed, "why"));
    else if (json_object_get(listed, "elsewhere"))
        message = gsi_json_format("%s is left out, as it is in %s. Pass the folder to take it too", resource,
                                  gsi_json_text(listed, "elsewhere"));
    else
        return false;
    if (!stack->left_out)
        stack->left_out = json_array();
    json_array_append_new(stack->left_out,
                          json_pack("{s:s,s:s,s:o}", "severity", disabled ? "note" : "warning", "code",
                                    "left_out", "message", message));
    return true;
}

static void explain_nameless(const struct gsi_request *request, const json_t *listed, const char *path,
                             struct gsi_stack_entry *entry)
{
    gsi_fail(&entry->fault, GSI_E_FILE, "%s does not name the table of %s", gsi_path_label(path),
             entry->resource ? entry->resource : "one of its definitions");
    if (json_object_get(listed, "why"))
        gsi_error_advise(&entry->fault, "%s", gsi_json_text(listed, "why"));
    if (gsi_json_flag(listed, "takes_name"))
        gsi_error_advise(&entry->fault, "--param %s=TABLE gives the name that it was deployed with",
                         entry->resource);
    else
        gsi_error_advise(&entry->fault, "Give its name in a run of its own: add-gsi %s TABLE -f FILE",
                         gsi_command_name(request->command));
}

static void read_entry(struct gsi_request *request, struct gsi_file_options options, gsi_change_read_fn *read,
                       struct gsi_stack_entry *entry)
{
    options.resource = entry->resource;
    read(request, &options, &entry->fault);
    GSI_SWAP(entry->wanted, request->wanted);
}

static void read_entries(struct gsi_request *request, const struct gsi_file_options *options,
                         gsi_change_read_fn *read, const json_t *listed)
{
    for (size_t i = 0; i < json_array_size(listed) && !request->job.abandoned; i++) {
        const json_t *table = json_array_get(listed, i);
        if (note_left_out(&request->stack, table))
            continue;
        struct gsi_stack_entry *entry =
            add_entry(&request->stack, json_object_get(table, "resource"), json_object_get(table, "name"));
        if (gsi_json_flag(table, "unseen"))
            gsi_fail(&entry->fault, GSI_E_FILE, "%s: %s", gsi_path_label(options->path),
                     gsi_json_text(table, "why"));
        else if (!entry->table)
            explain_nameless(request, table, options->path, entry);
        else
            read_entry(request, *options, read, entry);
    }
}

/* A --param may serve any of the tables, so it is unused only if none has asked for it. */
static bool check_parameters(struct gsi_request *request, struct gsi_file_options options,
                             gsi_change_read_fn *read, struct gsi_error *error)
{
    const struct gsi_stack *stack = &request->stack;
    size_t sound = 0;
    while (sound < stack->count && stack->at[sound].fault.code)
        sound++;
    if (!options.params || sound == stack->count)
        return true;
    options.more_follow = false;
    options.resource = stack->at[sound].resource;
    bool used = read(request, &options, error);
    gsi_wanted_free(&request->wanted);
    return used;
}

bool gsi_stack_read_file(struct gsi_request *request, struct gsi_file_options options,
                         gsi_change_read_fn *read, struct gsi_error *error)
{
    struct gsi_stack *stack = &request->stack;
    struct gsi_kept_file kept = {0};
    options.kept = &kept;
    json_t *listed = gsi_file_list_tables(&options, error);
    options.parameters = json_object();
    options.more_follow = true;
    if (listed && make_room(stack, json_array_size(listed), options.path, error)) {
        read_entries(request, &options, read, listed);
        check_parameters(request, options, read, error);
        refuse_namesakes(stack, options.path);
        if (!stack->count)
            gsi_fail(error, GSI_E_FILE, "%s has no table to work on: %s", gsi_path_label(options.path),
                     gsi_json_text(json_array_get(stack->left_out, 0), "message"));
    }
    json_decref(options.parameters);
    json_decref(listed);
    gsi_kept_file_free(&kept);
    return !error->code;
}

bool gsi_stack_read_plan(struct gsi_request *request, const json_t *report, const char *path,
                         struct gsi_error *error)
{
    const json_t *tables = json_object_get(report, "tables");
    if (!gsi_option_is_for(gsi_option_find(request->command, "all"), request->command))
        return gsi_fail(error, GSI_E_USAGE,
                        "%s is for several tables, and %s takes one. Name it after the command",
                        gsi_path_label(path), gsi_command_name(request->command));
    request->all = true;
    if (!gsi_stack_check_options(request, error) || !gsi_saved_plan_check(report, path, error) ||
        !make_room(&request->stack, json_array_size(tables), path, error))
        return false;
    for (size_t i = 0; i < json_array_size(tables); i++) {
        json_t *plan = json_array_get(tables, i);
        add_entry(&request->stack, json_object_get(plan, "resource"), gsi_json_at(plan, "basis.table"))
            ->plan = json_incref(plan);
    }
    refuse_namesakes(&request->stack, path);
    return true;
}

/* The file stays among the options, so that a report can suggest a command for this table alone. */
static struct gsi_request *request_for(const struct gsi_request *whole, enum gsi_command command,
                                       struct gsi_error *error)
{
    static const char *const whole_runs_own[] = {"all", "out", "dry-run", "findings", NULL};
    struct gsi_request *request = gsi_request_new(gsi_command_name(command), error);
    request->change_is_read = true;
    const char *name;
    json_t *values;
    json_object_foreach (whole->given, name, values) {
        const struct gsi_option_row *option = gsi_option_find(command, name);
        if (is_among(name, whole_runs_own))
            continue;
        for (size_t i = 0; i < json_array_size(values); i++)
            gsi_request_set(request, name,
                            option->info.value ? json_string_value(json_array_get(values, i)) : NULL, error);
    }
    return request;
}

static struct gsi_request *unless_failed(struct gsi_request *request, const struct gsi_error *error)
{
    if (!error->code)
        return request;
    gsi_request_free(request);
    return NULL;
}

struct gsi_request *gsi_stack_request_to_plan(const struct gsi_request *whole, struct gsi_stack_entry *entry,
                                              struct gsi_error *error)
{
    if (entry->fault.code) {
        gsi_fail_with(error, &entry->fault);
        return NULL;
    }
    struct gsi_request *request = request_for(whole, GSI_COMMAND_PLAN, error);
    GSI_SWAP(request->wanted, entry->wanted);
    if (entry->plan)
        gsi_saved_plan_take(request, entry->plan, gsi_request_get(whole, "plan"), error);
    return unless_failed(request, error);
}

struct gsi_request *gsi_stack_request_to_apply(const struct gsi_request *whole, const json_t *plan,
                                               struct gsi_error *error)
{
    struct gsi_request *request = request_for(whole, GSI_COMMAND_APPLY, error);
    gsi_saved_plan_take(request, plan, "the plan", error);
    return unless_failed(request, error);
}
