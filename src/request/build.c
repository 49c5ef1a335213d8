/* Building a request, one table or option at a time. finish.c checks that they fit together. */
#include "base/nearest.h"
#include "request/value.h"

enum { MAX_REPEATS = 200 };

/* Appends the names of these commands as "a, b and c". */
static void list_commands(unsigned commands, struct gsi_buf *out)
{
    for (size_t i = 0; commands && gsi_command_at(i); i++, commands >>= 1)
        if (commands & 1)
            gsi_buf_printf(out, "%s%s",
                           !out->size     ? ""
                           : commands > 1 ? ", "
                                          : " and ",
                           gsi_command_at(i)->name);
}

static void fail_unknown_command(const char *name, struct gsi_error *error)
{
    struct gsi_nearest nearest = {.typed = name};
    for (size_t i = 0; gsi_command_at(i); i++)
        gsi_nearest_offer(&nearest, gsi_command_at(i)->name);
    if (name[0])
        gsi_fail(error, GSI_E_USAGE, "unknown command \"%s\"", name);
    else
        gsi_fail(error, GSI_E_USAGE, "no command was given");
    if (name[0] && nearest.name) {
        gsi_error_advise(error, "Did you mean %s?", nearest.name);
        return;
    }
    struct gsi_buf names = {0};
    list_commands((1U << (GSI_COMMAND_SCHEMA + 1)) - 1, &names);
    gsi_error_advise(error, "The commands are %s; see add-gsi --help", gsi_buf_text(&names));
    gsi_buf_free(&names);
}

struct gsi_request *gsi_request_new(const char *command, struct gsi_error *error)
{
    const struct gsi_command_info *info = gsi_command_find(command);
    if (!info) {
        fail_unknown_command(command, error);
        return NULL;
    }
    struct gsi_request *request = gsi_alloc(1, sizeof *request);
    request->command = gsi_command_of(info);
    request->given = json_object();
    return request;
}

static void free_aws_options(struct gsi_aws_options *aws)
{
    free(aws->profile);
    free(aws->region);
    free(aws->endpoint_url);
    free(aws->ca_bundle);
}

static void free_stack(struct gsi_stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        free(stack->at[i].resource);
        free(stack->at[i].table);
        gsi_wanted_free(&stack->at[i].wanted);
        json_decref(stack->at[i].plan);
    }
    free(stack->at);
    json_decref(stack->left_out);
}

static void free_request(void *owner)
{
    struct gsi_request *request = owner;
    gsi_request_free(request->draft);
    free(request->table);
    free(request->target);
    gsi_wanted_free(&request->wanted);
    free_stack(&request->stack);
    gsi_table_free(request->file_table);
    json_decref(request->change);
    json_decref(request->saved_plan);
    free(request->switch_command);
    free(request->hook);
    free(request->findings);
    free(request->replaces);
    free(request->index);
    free(request->target_kms_key);
    free(request->before_turn.table);
    json_decref(request->before_turn.given);
    free(request->state);
    free_aws_options(&request->aws);
    free_aws_options(&request->target_aws);
    json_decref(request->given);
    json_decref(request->terms);
    free(request);
}

void gsi_request_free(struct gsi_request *request)
{
    if (request)
        gsi_job_abandon(&request->job, free_request, request);
}

bool gsi_request_add_table(struct gsi_request *request, const char *table, struct gsi_error *error)
{
    const struct gsi_command_row *command = gsi_command_row(request->command);
    char **slot = request->table && command->table_count == 2 ? &request->target : &request->table;
    if (*slot)
        return gsi_fail(error, GSI_E_USAGE, "unexpected argument \"%s\". The form is add-gsi %s %s [OPTIONS]",
                        table, command->info.name, command->info.arguments);
    if (!gsi_text_is_utf8(table))
        return gsi_fail(error, GSI_E_USAGE, "the table \"%s\" is not UTF-8 text", table);
    *slot = gsi_strdup(table);
    return true;
}

bool gsi_request_fail_misplaced(const struct gsi_request *request, const char *name, struct gsi_error *error)
{
    unsigned commands = 0;
    for (size_t i = 0; gsi_option_row(i); i++)
        if (strcmp(gsi_option_at(i)->name, name) == 0)
            commands |= gsi_option_row(i)->commands;
    struct gsi_buf names = {0};
    list_commands(commands, &names);
    gsi_fail(error, GSI_E_USAGE, "%s does not take --%s, which is for %s", gsi_command_name(request->command),
             name, gsi_buf_text(&names));
    gsi_buf_free(&names);
    return false;
}

static bool check_value(const struct gsi_request *request, const struct gsi_option_info *option,
                        const char *value, struct gsi_error *error)
{
    if (!option->value)
        return !value || gsi_fail(error, GSI_E_USAGE, "--%s takes no value", option->name);
    if (!value || !value[0])
        return gsi_fail(error, GSI_E_USAGE, "--%s needs a value: %s", option->name, option->value);
    if (!option->repeatable && gsi_request_get(request, option->name))
        return gsi_fail(error, GSI_E_USAGE, "--%s is given twice. Keep one", option->name);
    if (json_array_size(json_object_get(request->given, option->name)) == MAX_REPEATS)
        return gsi_fail(error, GSI_E_USAGE, "--%s can be given at most %d times", option->name, MAX_REPEATS);
    return option->is_path || gsi_text_is_utf8(value) ||
           gsi_fail(error, GSI_E_USAGE, "the value of --%s is not UTF-8 text", option->name);
}

bool gsi_request_set(struct gsi_request *request, const char *name, const char *value,
                     struct gsi_error *error)
{
    /* --dry-run may be yet to come, so apply takes plan's options until the request is finished. */
    enum gsi_command command = request->command == GSI_COMMAND_APPLY ? GSI_COMMAND_PLAN : request->command;
    const struct gsi_option_row *option = gsi_option_find(command, name);
    if (!option)
        return gsi_option_fail_unknown(name, error);
    if (!gsi_option_is_for(option, command))
        return gsi_request_fail_misplaced(request, name, error);
    if (!check_value(request, &option->info, value, error))
        return false;
    if (!value && gsi_request_get(request, name))
        return true; /* a wrapper may add a switch that its caller gave too */
    if (!gsi_value_store(request, option, value, error))
        return gsi_error_wrap(error, "--%s %s", name, value);
    json_array_append_new(gsi_json_array_in(request->given, name), json_string_nocheck(value ? value : ""));
    if (gsi_term_named(name) != GSI_TERM_KINDS) {
        request->terms = request->terms ? request->terms : json_array();
        json_array_append_new(request->terms, json_pack("{s:s,s:s}", "name", name, "value", value));
    }
    if (strcmp(name, "dry-run") == 0 && request->command == GSI_COMMAND_APPLY)
        request->command = GSI_COMMAND_PLAN;
    return true;
}

const char *gsi_request_get(const struct gsi_request *request, const char *name)
{
    return json_string_value(json_array_get(json_object_get(request->given, name), 0));
}

uint64_t gsi_request_time_limit_ms(const struct gsi_request *request)
{
    return request->time_limit_ms;
}
