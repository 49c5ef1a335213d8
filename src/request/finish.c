/* Checks that a request's tables and options fit together. */
#include "aws/arn.h"
#include "request/change.h"
#include "request/options.h"
#include "request/stack.h"
#include "state/store.h"

static bool has(const struct gsi_request *request, const char *name)
{
    return gsi_request_get(request, name) != NULL;
}

static bool places_target(const struct gsi_request *request)
{
    return has(request, "target-profile") || has(request, "target-region") ||
           has(request, "target-endpoint-url") || has(request, "target-ca-bundle");
}

static bool check_each_option(const struct gsi_request *request, struct gsi_error *error)
{
    const char *name;
    json_t *values;
    json_object_foreach (request->given, name, values) {
        const struct gsi_option_row *option = gsi_option_find(request->command, name);
        if (!gsi_option_is_for(option, request->command))
            return gsi_request_fail_misplaced(request, name, error) ||
                   gsi_error_advise(error, "Use plan, or add --dry-run");
        if (option->reach == GSI_REACH_CHANGE && has(request, "plan") && strcmp(name, "plan") != 0 &&
            strcmp(name, "all") != 0)
            return gsi_fail(error, GSI_E_USAGE,
                            "--%s cannot go with --plan, which holds the whole change. Plan again with it",
                            name);
    }
    return true;
}

static bool check_pairs(const struct gsi_request *request, struct gsi_error *error)
{
    static const char *const conflicts[][2] = {
        {"quiet", "verbose"},      {"overwrite", "keep-target"}, {"iam-policy", "format"},
        {"iam-policy", "out"},     {"iam-policy", "check"},      {"no-fence", "fence-lead"},
        {"keep-target", "switch"}, {"keep-target", "at"},        {"keep-target", "close-stream"},
        {"import", "file"},
    };
    static const char *const needs[][2] = {
        {"resource", "file"}, {"param", "file"}, {"replaces", "import"}, {"exact", "check"}};
    for (size_t i = 0; i < GSI_COUNT(conflicts); i++)
        if (has(request, conflicts[i][0]) && has(request, conflicts[i][1]))
            return gsi_fail(error, GSI_E_USAGE, "--%s and --%s contradict each other. Keep one",
                            conflicts[i][0], conflicts[i][1]);
    for (size_t i = 0; i < GSI_COUNT(needs); i++)
        if (has(request, needs[i][0]) && !has(request, needs[i][1]))
            return gsi_fail(error, GSI_E_USAGE, "--%s needs --%s", needs[i][0], needs[i][1]);
    bool copies = request->command == GSI_COMMAND_COPY;
    if (request->target_kms_key && !(copies ? request->create : places_target(request)))
        return gsi_fail(error, GSI_E_USAGE, "--target-kms-key needs %s",
                        copies ? "--create" : "--target-profile, --target-region or --target-endpoint-url");
    if (has(request, "max-pause") && !has(request, "switch") && !has(request, "at"))
        return gsi_fail(error, GSI_E_USAGE, "--max-pause needs --switch or --at");
    if (request->imports && request->schema_format == GSI_FORMAT_JSON)
        return gsi_fail(error, GSI_E_USAGE, "--import needs --format terraform or --format cloudformation");
    if (request->replaces && request->schema_format != GSI_FORMAT_TERRAFORM)
        return gsi_fail(error, GSI_E_USAGE, "--replaces needs --format terraform");
    if (request->command == GSI_COMMAND_PLAN && has(request, "json") && has(request, "format"))
        return gsi_fail(error, GSI_E_USAGE,
                        "--json and --format contradict each other. For both, save the JSON with --out FILE");
    if (request->command == GSI_COMMAND_VERIFY && request->verify == GSI_VERIFY_NONE)
        return gsi_fail(error, GSI_E_USAGE, "verify --verify none would prove nothing. Use content or count");
    if (request->repair && request->verify == GSI_VERIFY_COUNT)
        return gsi_fail(error, GSI_E_USAGE, "--repair needs --verify content: counts name no items");
    return true;
}

static bool check_pace(const struct gsi_request *request, struct gsi_error *error)
{
    const struct gsi_pace *pace = &request->pace;
    bool sets = pace->read_percent > 0 || pace->write_percent > 0 || pace->max_rcu > 0 || pace->max_wcu > 0;
    return request->command != GSI_COMMAND_PACE || sets != has(request, "reset") ||
           gsi_fail(error, GSI_E_USAGE,
                    "pace needs either --reset, or any of --max-rcu, --max-wcu, --read-percent and "
                    "--write-percent");
}

static bool check_shard(const struct gsi_request *request, struct gsi_error *error)
{
    bool is_shared = request->state
                         ? gsi_store_needs(request->state).table != NULL
                         : request->command == GSI_COMMAND_APPLY || request->command == GSI_COMMAND_PLAN;
    if (request->share.count && request->repair)
        return gsi_fail(error, GSI_E_USAGE,
                        "shards only compare. Give --repair to the command without --shard");
    return !request->share.count || is_shared ||
           gsi_fail(error, GSI_E_USAGE,
                    "--shard needs state that every task sees: use --state dynamodb:TABLE");
}

static bool check_change(const struct gsi_request *request, struct gsi_error *error)
{
    if (!gsi_option_is_for(gsi_option_find(request->command, "gsi"), request->command))
        return true;
    const struct gsi_wanted *wanted = &request->wanted;
    bool derives = gsi_derivation_count(wanted->derivation) > 0;
    if (has(request, "where") && !derives)
        return gsi_fail(error, GSI_E_USAGE, "--where needs --derive or --remove");
    return has(request, "file") || has(request, "plan") || wanted->indexes.count || wanted->key.count ||
           wanted->drops || derives || wanted->strategy == GSI_STRATEGY_REBUILD || places_target(request) ||
           gsi_fail(error, GSI_E_USAGE,
                    "no change was asked for. Give --gsi, --lsi, --key, --drop-gsi, --derive or -f FILE; see "
                    "add-gsi %s --help",
                    gsi_command_name(request->command));
}

/* Checks a name or an ARN, and takes an ARN's Region unless `option` has set one. */
static bool locate_table(const char *table, char **region, const char *option, struct gsi_error *error)
{
    if (gsi_is_arn(table)) {
        struct gsi_span in = gsi_arn_field(table, GSI_ARN_REGION);
        const char *resource = gsi_arn_field(table, GSI_ARN_RESOURCE).data;
        if (!gsi_span_is(gsi_arn_field(table, GSI_ARN_SERVICE), "dynamodb") || !in.size ||
            !gsi_arn_field(table, GSI_ARN_ACCOUNT).size || strncmp(resource, "table/", 6) != 0 ||
            strchr(resource + 6, '/'))
            return gsi_fail(error, GSI_E_USAGE,
                            "%s is not a table's ARN, which reads arn:aws:dynamodb:REGION:ACCOUNT:table/NAME",
                            table);
        if (*region && !gsi_span_is(in, *region))
            return gsi_fail(error, GSI_E_USAGE, "%s is not in %s. Leave out %s", table, *region, option);
        if (!*region)
            *region = gsi_format("%.*s", (int)in.size, in.data);
    }
    return gsi_name_check("the table name", gsi_bare_table_name(table), error);
}

static void inherit(char **member, const char *from_source)
{
    if (!*member) {
        *member = gsi_strdup(from_source);
    } else if (strcmp(*member, GSI_OPTION_UNSET) == 0) {
        free(*member);
        *member = NULL;
    }
}

static bool locate_target(struct gsi_request *request, struct gsi_error *error)
{
    const struct gsi_aws_options *source = &request->aws;
    struct gsi_aws_options *target = &request->target_aws;
    request->separate_target = places_target(request);
    if (request->target && !locate_table(request->target, &target->region, "--target-region", error))
        return false;
    if (target->region && (!source->region || strcmp(target->region, source->region) != 0))
        request->separate_target = true;
    inherit(&target->profile, source->profile);
    inherit(&target->region, source->region);
    inherit(&target->endpoint_url, source->endpoint_url);
    inherit(&target->ca_bundle, source->ca_bundle);
    return true;
}

/* Only what the command line shows: the run also compares the tables' identities. */
static bool check_tables_differ(const struct gsi_request *request, struct gsi_error *error)
{
    const char *target = request->target ? request->target : request->wanted.target;
    if (!target || request->separate_target || strcmp(request->table, target) != 0)
        return true;
    gsi_fail(error, GSI_E_USAGE, "the source and the target are both %s", target);
    if (!request->target)
        return gsi_error_advise(error, "A rebuild needs a new name; leave out --target for the default");
    return gsi_error_advise(error, "For a table of that name elsewhere, add --target-region, "
                                   "--target-profile or --target-endpoint-url");
}

static bool check_tables_given(const struct gsi_request *request, struct gsi_error *error)
{
    const struct gsi_command_row *command = gsi_command_row(request->command);
    bool given = command->table_count == 2 ? request->target != NULL
                                           : request->table || has(request, "file") || has(request, "plan");
    return given || request->command == GSI_COMMAND_STATUS ||
           gsi_fail(error, GSI_E_USAGE, "a table is missing. The form is add-gsi %s %s [OPTIONS]",
                    command->info.name, command->info.arguments);
}

/* The table is checked before any file is read, because a template may refer to the Region of its ARN. */
static bool check_command_line(struct gsi_request *request, struct gsi_error *error)
{
    return gsi_stack_check_options(request, error) && check_tables_given(request, error) &&
           check_each_option(request, error) && check_pairs(request, error) && check_pace(request, error) &&
           check_shard(request, error) &&
           (!request->index || gsi_name_check("the index name", request->index, error)) &&
           (!request->table || locate_table(request->table, &request->aws.region, "--region", error));
}

bool gsi_request_finish(struct gsi_request *request, struct gsi_task *task, uint64_t stop_ms)
{
    struct gsi_error *error = &task->error;
    request->pace.workers = request->share.count;
    if (!check_command_line(request, error) || !gsi_request_read_change(request, task, stop_ms) ||
        !check_change(request, error))
        return false;
    if (request->command == GSI_COMMAND_STATUS && !request->table)
        return !places_target(request) ||
               gsi_fail(error, GSI_E_USAGE, "the --target-... options are for one move. Name its table");
    return request->file_table || request->all ||
           (locate_table(request->table, &request->aws.region, "--region", error) &&
            locate_target(request, error) && check_tables_differ(request, error));
}
