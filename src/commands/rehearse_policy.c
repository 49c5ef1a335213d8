/* A rehearsal needs what a rebuild of the table does outside it: its state table, keys and auto scaling. So
 * its policy is that rebuild's, less every change to a real table, and with the scratch tables added. */
#include "commands/rehearse_policy.h"

#include "aws/arn.h"
#include "commands/plan_report.h"
#include "rehearse/scratch.h"

static bool only_reads(const char *action)
{
    const char *verb = strchr(action, ':') + 1;
    return gsi_after(verb, "Describe") || gsi_after(verb, "List") || strcmp(verb, "Scan") == 0 ||
           strcmp(verb, "GetResourcePolicy") == 0;
}

static bool is_on_state_table(const json_t *statement, const char *state_table)
{
    const char *name = strstr(gsi_json_text(statement, "Resource"), ":table/");
    return name && gsi_text_equal(name + strlen(":table/"), state_table);
}

static void drop_changes(json_t *statements, const char *state_table)
{
    for (size_t i = json_array_size(statements); i-- > 0;) {
        const json_t *statement = json_array_get(statements, i);
        json_t *actions = json_object_get(statement, "Action");
        for (size_t at = json_array_size(actions); at-- > 0 && !is_on_state_table(statement, state_table);) {
            const char *action = json_string_value(json_array_get(actions, at));
            if ((gsi_after(action, "dynamodb:") || gsi_after(action, "kinesis:")) && !only_reads(action))
                json_array_remove(actions, at);
        }
        if (!json_array_size(actions))
            json_array_remove(statements, i);
    }
}

static bool is_for_scratch_tables(enum gsi_op op)
{
    bool transfers = op >= GSI_OP_EXPORT_TABLE && op <= GSI_OP_LIST_IMPORTS;
    return strcmp(gsi_op_iam_prefix(op), "dynamodb") == 0 && !transfers && op != GSI_OP_LIST_TABLES &&
           op != GSI_OP_DESCRIBE_LIMITS && op != GSI_OP_LIST_STREAMS &&
           op != GSI_OP_ENABLE_KINESIS_STREAMING_DESTINATION;
}

/* The * after the prefix covers indexes and streams too. DescribeGlobalTable is also checked against an ARN
 * of its own. */
static void allow_scratch_tables(const struct gsi_run *run, json_t *statements,
                                 const struct gsi_client *client, bool is_sources_account)
{
    const char *real = gsi_table_arn(run->source.table);
    bool is_known = gsi_is_arn(real) && is_sources_account && !run->source.table->in_other_account;
    struct gsi_span partition =
                        gsi_is_arn(real) ? gsi_arn_field(real, GSI_ARN_PARTITION) : gsi_span_of("aws"),
                    account = is_known ? gsi_arn_field(real, GSI_ARN_ACCOUNT) : gsi_span_of("*");
    char *prefix = gsi_scratch_prefix(gsi_run_table_name(run));
    json_t *actions = json_array();
    for (enum gsi_op op = 0; op < GSI_OP_COUNT; op++)
        if (is_for_scratch_tables(op))
            json_array_append_new(actions, gsi_json_format("dynamodb:%s", gsi_op_iam_action(op)));
    for (int global = 0; global < 2; global++)
        json_array_append_new(
            statements,
            json_pack("{s:s, s:o, s:o}", "Effect", "Allow", "Action",
                      global ? json_pack("[s]", "dynamodb:DescribeGlobalTable") : actions, "Resource",
                      gsi_json_format("arn:%.*s:dynamodb:%s:%.*s:%stable/%s*", (int)partition.size,
                                      partition.data, global ? "" : gsi_client_region(client),
                                      (int)account.size, account.data, global ? "global-" : "", prefix)));
    free(prefix);
}

json_t *gsi_rehearsal_policy(const struct gsi_run *run)
{
    struct gsi_request request = *run->request;
    struct gsi_plan plan = *run->plan;
    if (request.wanted.load.kind == GSI_LOAD_S3)
        request.wanted.load.kind = GSI_LOAD_DIRECT;
    plan.strategy = GSI_STRATEGY_REBUILD;
    struct gsi_plan_context context = gsi_plan_report_context(run, GSI_RESUME_FRESH, NULL);
    context.request = &request;
    context.plan = &plan;
    context.adopted = NULL;
    context.state = gsi_plan_report_rebuild_state(run);

    json_t *policy = gsi_plan_policy(&context, run->source.settings, context.state);
    const char *state_table = gsi_store_needs(context.state).table;
    json_t *theirs = gsi_json_at(policy, "target.Statement");
    json_t *ours = gsi_json_at(policy, theirs ? "source.Statement" : "Statement");
    drop_changes(ours, state_table);
    drop_changes(theirs, NULL);
    allow_scratch_tables(run, ours, run->source.client, true);
    if (gsi_run_has_two_places(run))
        allow_scratch_tables(run, theirs ? theirs : ours, run->target.client, !theirs);
    return policy;
}
