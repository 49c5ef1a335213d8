/* The IAM policy for a whole route: apply or revert, then status, sync, cutover and abort. */
#include "aws/arn.h"
#include "plan/hazards.h"
#include "state/store.h"
#include "table/fence_probe.h"

struct grants {
    bool source[GSI_OP_COUNT];
    bool target[GSI_OP_COUNT];
    bool state[GSI_OP_COUNT];
    bool counts_indexes;
    bool source_stream;
    bool target_stream;
    bool probes_source;
    bool counts_target_indexes;
    bool reads_quota;
};

/* What AWS asks of the caller of an operation, besides the operation itself. */
static const struct extra_grant {
    enum gsi_op op;
    const char *linked_service; /* its role is made on first use */
    const char *actions[3];
} extra_grants[] = {
    {GSI_OP_PUT_SCALING_POLICY,
     "dynamodb.application-autoscaling.amazonaws.com",
     {"cloudwatch:DeleteAlarms", "cloudwatch:DescribeAlarms", "cloudwatch:PutMetricAlarm"}},
    {GSI_OP_ENABLE_KINESIS_STREAMING_DESTINATION,
     "kinesisreplication.dynamodb.amazonaws.com",
     {"kinesis:ListStreams"}},
    {GSI_OP_UPDATE_CONTRIBUTOR_INSIGHTS, "contributorinsights.dynamodb.amazonaws.com", {NULL}},
};

static void grant_in_place(const struct gsi_plan_context *context, const struct gsi_settings *settings,
                           struct grants *grants)
{
    const struct gsi_plan *plan = context->plan;
    grants->source[GSI_OP_UPDATE_TABLE] = plan->additions.count || json_array_size(plan->drops);
    grants->source[GSI_OP_UPDATE_STATEMENTS] = grants->source[GSI_OP_UPDATE_ITEM] = plan->derivation != NULL;
    if (plan->additions.count)
        gsi_settings_scaling_ops(settings, grants->source);
    for (size_t i = 0; i < json_array_size(plan->drops); i++)
        gsi_settings_drop_ops(settings, json_string_value(json_array_get(plan->drops, i)), grants->source);
}

static void grant_fences(struct grants *grants)
{
    for (enum gsi_op op = GSI_OP_GET_RESOURCE_POLICY; op <= GSI_OP_DELETE_RESOURCE_POLICY; op++)
        grants->source[op] = grants->target[op] = true;
    grants->probes_source = grants->target[GSI_OP_DELETE_ITEM] = true;
}

static void grant_rebuild(const struct gsi_plan_context *context, const struct gsi_settings *settings,
                          struct grants *grants)
{
    bool live = !context->plan->offline;
    bool *target = grants->target;
    grants->source[GSI_OP_BATCH_GET_ITEM] = true;
    /* With fences, --close-stream is open to the operator. It commits first, so a denial would come too late.
     */
    grants->source[GSI_OP_UPDATE_TABLE] = live && (context->fences.fenced || !context->owners_stream);
    /* Where the target has no fence, or one that is not in force, a run or an abort watches its stream. */
    grants->source_stream = grants->target_stream = live;
    if (context->fences.fenced)
        grant_fences(grants);

    target[GSI_OP_DESCRIBE_TABLE] = target[GSI_OP_DESCRIBE_TIME_TO_LIVE] = target[GSI_OP_SCAN] = true;
    target[GSI_OP_BATCH_WRITE_ITEM] = target[GSI_OP_BATCH_GET_ITEM] = true;
    /* Loading only inserts unless a fence has stood all along. */
    target[GSI_OP_INSERT_STATEMENTS] = target[GSI_OP_PUT_ITEM] = true;
    const struct gsi_load_route *load = &context->request->wanted.load;
    grants->source[GSI_OP_EXPORT_TABLE] = target[GSI_OP_IMPORT_TABLE] = load->kind == GSI_LOAD_S3;
    grants->reads_quota = load->kind == GSI_LOAD_PROVISIONED;
    grants->counts_target_indexes = load->defers_indexes;
    target[GSI_OP_GET_METRIC_DATA] = load->defers_indexes || (live && context->fences.fenced);
    target[GSI_OP_DELETE_TABLE] = !context->adopted;
    target[GSI_OP_CREATE_TABLE] = !context->adopted && !target[GSI_OP_IMPORT_TABLE];
    target[GSI_OP_UPDATE_TABLE] = live || context->request->load_wcu;
    gsi_settings_carry_ops(settings, context->adopted && !context->reverts, target);
    if (context->reverts) /* it looks for the old table's consumers */
        gsi_settings_read_ops(settings, target);
    target[GSI_OP_UPDATE_TABLE] |= target[GSI_OP_REGISTER_SCALABLE_TARGET]; /* AWS checks for it then */
}

static struct grants list_grants(const struct gsi_plan_context *context, const struct gsi_settings *settings)
{
    const struct gsi_plan *plan = context->plan;
    struct grants grants = {.source = {[GSI_OP_DESCRIBE_TABLE] = true},
                            .state = {[GSI_OP_GET_ITEM] = true, [GSI_OP_SCAN] = true}};
    grants.counts_indexes = grants.source[GSI_OP_BATCH_GET_ITEM] = gsi_plan_counts(context);
    grants.source[GSI_OP_SCAN] = grants.source[GSI_OP_GET_METRIC_DATA] =
        gsi_plan_needs_checks(plan) || plan->additions.count || grants.counts_indexes;
    grants.source[GSI_OP_GET_METRIC_DATA] |= gsi_plan_removes_built_index(plan, context->source);
    if (!settings)
        return grants;
    grants.source[GSI_OP_DESCRIBE_GLOBAL_TABLE] = gsi_table_may_be_legacy(context->source);
    gsi_settings_read_ops(settings, grants.source);
    if (gsi_plan_rebuilds(context))
        grant_rebuild(context, settings, &grants);
    else
        grant_in_place(context, settings, &grants);
    struct gsi_store_needs needs = gsi_store_needs(context->state);
    /* Under a time limit, which need not be given yet, the item checks and the count save their progress. */
    bool saves = gsi_plan_rebuilds(context) || plan->derivation || grants.counts_indexes ||
                 gsi_plan_needs_checks(plan);
    for (size_t i = 0; i < needs.op_count && saves; i++)
        grants.state[needs.ops[i]] = true;
    grants.state[GSI_OP_CREATE_TABLE] &= !context->reverts;
    return grants;
}

static bool is_dynamodb(enum gsi_op op)
{
    return strcmp(gsi_op_iam_prefix(op), "dynamodb") == 0;
}

static void add_action(json_t *actions, enum gsi_op op)
{
    json_array_append_new(actions, gsi_json_format("%s:%s", gsi_op_iam_prefix(op), gsi_op_iam_action(op)));
}

/* Takes both references, and returns the statement; NULL if there is no action to allow. */
static json_t *allow(json_t *statements, json_t *actions, json_t *resource)
{
    json_t *statement =
        json_pack("{s:s, s:o, s:o}", "Effect", "Allow", "Action", actions, "Resource", resource);
    bool wanted = json_array_size(actions) && json_array_append(statements, statement) == 0;
    json_decref(statement);
    return wanted ? statement : NULL;
}

/* The ARN of a table in the source's account and Region, or with `suffix` of its indexes or streams. */
static json_t *arn_of(const struct gsi_plan_context *context, const char *table, const char *suffix)
{
    const char *source = gsi_table_arn(context->source);
    if (gsi_is_arn(table))
        return gsi_json_format("%s%s", table, suffix);
    if (!gsi_is_arn(source))
        source = "arn:aws:dynamodb:*:*:";
    return gsi_json_format("%.*stable/%s%s", (int)(gsi_arn_field(source, GSI_ARN_RESOURCE).data - source),
                           source, table, suffix);
}

static void allow_table(const struct gsi_plan_context *context, json_t *statements, const char *table,
                        const bool ops[GSI_OP_COUNT])
{
    json_t *actions = json_array();
    for (enum gsi_op op = 0; op < GSI_OP_COUNT; op++)
        if (ops[op] && is_dynamodb(op))
            add_action(actions, op);
    allow(statements, actions, arn_of(context, table, ""));
}

/* Indexes and streams are resources of their own. */
static void allow_parts(const struct gsi_plan_context *context, json_t *statements, const char *address,
                        const struct gsi_table *table, const bool ops[GSI_OP_COUNT], bool counts_indexes,
                        bool reads_stream, bool reads_stream_policy)
{
    json_t *on_indexes = json_array();
    if (counts_indexes) {
        add_action(on_indexes, GSI_OP_SCAN);
        add_action(on_indexes, GSI_OP_QUERY);
    }
    for (enum gsi_op op = GSI_OP_DESCRIBE_CONTRIBUTOR_INSIGHTS; op <= GSI_OP_UPDATE_CONTRIBUTOR_INSIGHTS;
         op++)
        if (ops[op] && gsi_count_gsis(&table->indexes))
            add_action(on_indexes, op);
    allow(statements, on_indexes, arn_of(context, address, "/index/*"));

    json_t *on_streams = json_array();
    for (enum gsi_op op = GSI_OP_DESCRIBE_STREAM; reads_stream && op <= GSI_OP_GET_RECORDS; op++)
        add_action(on_streams, op);
    if (reads_stream_policy)
        add_action(on_streams, GSI_OP_GET_RESOURCE_POLICY);
    allow(statements, on_streams, arn_of(context, address, "/stream/*"));
}

/* A fence's Deny wins whether or not this is allowed. But where two policies deny a call, AWS names only one
 * of them, and the probe needs it to be the table's. So the probe's own keys are allowed, and no other. */
static void allow_probes(const struct gsi_plan_context *context, json_t *statements)
{
    json_object_set_new(
        allow(statements, json_pack("[s]", "dynamodb:DeleteItem"),
              arn_of(context, context->source->name, "")),
        "Condition",
        json_pack("{s:{s:[s]}}", "ForAllValues:StringLike", "dynamodb:LeadingKeys", GSI_FENCE_PROBE_KEYS));
}

/* An index change reaches every Region of a global table, and is awaited in each. */
static void allow_replicas(const struct gsi_plan_context *context, json_t *statements)
{
    const json_t *replicas = gsi_json_at(context->source->description, "Replicas");
    const char *arn = gsi_table_arn(context->source);
    struct gsi_span region = gsi_arn_field(arn, GSI_ARN_REGION);
    for (size_t i = 0; region.size && i < json_array_size(replicas); i++)
        allow(statements, json_pack("[s, s]", "dynamodb:DescribeTable", "dynamodb:UpdateTable"),
              gsi_json_format("%.*s%s%s", (int)(region.data - arn), arn,
                              gsi_json_text(json_array_get(replicas, i), "RegionName"),
                              region.data + region.size));
}

/* The call is checked against a global table's ARN, which has no Region, as well as against the table's. */
static void allow_legacy_check(const struct gsi_plan_context *context, json_t *statements)
{
    const char *arn = gsi_table_arn(context->source);
    struct gsi_span region = gsi_arn_field(arn, GSI_ARN_REGION),
                    account = gsi_arn_field(arn, GSI_ARN_ACCOUNT);
    allow(statements, json_pack("[s]", "dynamodb:DescribeGlobalTable"),
          gsi_json_format("%.*s:%.*s:global-table/%s", (int)(region.data - arn), arn, (int)account.size,
                          account.data, context->source->name));
}

/* These actions take no table's ARN as their resource. */
static void allow_other_services(json_t *statements, const bool ops[GSI_OP_COUNT],
                                 const bool more_ops[GSI_OP_COUNT])
{
    json_t *actions = json_array();
    json_t *services = json_array();
    for (enum gsi_op op = 0; op < GSI_OP_COUNT; op++)
        if ((ops[op] || more_ops[op]) && !is_dynamodb(op))
            add_action(actions, op);
    for (const struct extra_grant *each = extra_grants; each < extra_grants + GSI_COUNT(extra_grants);
         each++) {
        if (!ops[each->op] && !more_ops[each->op])
            continue;
        json_array_append_new(services, json_string(each->linked_service));
        for (size_t i = 0; i < GSI_COUNT(each->actions) && each->actions[i]; i++)
            json_array_append_new(actions, json_string(each->actions[i]));
    }
    allow(statements, actions, json_string("*"));
    if (json_array_size(services))
        json_object_set_new(
            allow(statements, json_pack("[s]", "iam:CreateServiceLinkedRole"), json_string("*")), "Condition",
            json_pack("{s:{s:O}}", "StringEquals", "iam:AWSServiceName", services));
    json_decref(services);
}

/* Describing a destination, and enabling one, are also checked against its stream. */
static void allow_kinesis(json_t *statements, const struct gsi_settings *settings, bool enables)
{
    bool unreadable = false;
    json_t *known = gsi_settings_kinesis_streams(settings, &unreadable);
    json_t *streams = unreadable ? json_pack("{s:n}", "*") : json_incref(known);
    for (void *at = json_object_iter(streams); at; at = json_object_iter_next(streams, at))
        allow(statements,
              json_pack("[s, s, s*]", "kinesis:DescribeStream", "kinesis:DescribeStreamSummary",
                        enables ? "kinesis:PutRecords" : NULL),
              json_string(json_object_iter_key(at)));
    json_decref(streams);
}

static const char *key_of(const struct gsi_table *table)
{
    return gsi_json_text(table->description, "SSEDescription.KMSMasterKeyArn");
}

static void allow_key(const struct gsi_plan_context *context, json_t *statements, const char *key,
                      bool creates)
{
    if (*key && (context->plan->strategy != GSI_STRATEGY_NONE || gsi_plan_counts(context)))
        allow(statements,
              json_pack("[s*, s, s, s, s, s]", creates ? "kms:CreateGrant" : NULL, "kms:Decrypt",
                        "kms:DescribeKey", "kms:Encrypt", "kms:GenerateDataKey*", "kms:ReEncrypt*"),
              json_string(key));
}

static bool has_two_identities(const struct gsi_plan_context *context)
{
    return context->target_region &&
           !gsi_text_equal(context->request->aws.profile, context->request->target_aws.profile);
}

/* A new string for arn_of: a table in the target's place. Another profile's account shows only in a table. */
static char *target_address(const struct gsi_plan_context *context, const char *table)
{
    const char *arn = gsi_table_arn(context->adopted ? context->adopted : context->source);
    if (!context->target_region || !gsi_is_arn(arn))
        return gsi_strdup(table);
    struct gsi_span account = context->adopted || !has_two_identities(context)
                                  ? gsi_arn_field(arn, GSI_ARN_ACCOUNT)
                                  : gsi_span_of("*");
    return gsi_format("%.*s%s:%.*s:table/%s", (int)(gsi_arn_field(arn, GSI_ARN_REGION).data - arn), arn,
                      context->target_region, (int)account.size, account.data, table);
}

/* The ARN of the bucket of --load, or of what an export writes there. */
static json_t *bucket_arn(const struct gsi_plan_context *context, bool of_objects)
{
    const struct gsi_load_route *load = &context->request->wanted.load;
    const char *source = gsi_table_arn(context->source);
    struct gsi_span partition =
        gsi_is_arn(source) ? gsi_arn_field(source, GSI_ARN_PARTITION) : gsi_span_of("aws");
    if (!of_objects)
        return gsi_json_format("arn:%.*s:s3:::%s", (int)partition.size, partition.data, load->bucket);
    return gsi_json_format("arn:%.*s:s3:::%s/%s%sAWSDynamoDB/*", (int)partition.size, partition.data,
                           load->bucket, load->prefix, *load->prefix ? "/" : "");
}

/* DynamoDB writes and reads the bucket, and logs an import's errors, with the caller's permissions. */
static void allow_export(const struct gsi_plan_context *context, json_t *statements)
{
    allow(statements, json_pack("[s]", "dynamodb:DescribeExport"),
          arn_of(context, context->source->name, "/export/*"));
    allow(statements, json_pack("[s]", "dynamodb:ListExports"), json_string("*"));
    allow(statements, json_pack("[s, s, s]", "s3:AbortMultipartUpload", "s3:PutObject", "s3:PutObjectAcl"),
          bucket_arn(context, true));
}

static void allow_import(const struct gsi_plan_context *context, json_t *statements, const char *table)
{
    allow(statements, json_pack("[s]", "dynamodb:DescribeImport"), arn_of(context, table, "/import/*"));
    allow(statements, json_pack("[s, s]", "dynamodb:ListImports", "logs:DescribeLogGroups"),
          json_string("*"));
    allow(statements, json_pack("[s]", "s3:GetObject"), bucket_arn(context, true));
    allow(statements, json_pack("[s]", "s3:ListBucket"), bucket_arn(context, false));
    allow(statements,
          json_pack("[s, s, s, s, s]", "logs:CreateLogGroup", "logs:CreateLogStream",
                    "logs:DescribeLogStreams", "logs:PutLogEvents", "logs:PutRetentionPolicy"),
          json_string("arn:*:logs:*:*:log-group:/aws-dynamodb/*"));
}

/* Only the tables' descriptions show how much of the quota is in use. */
static void allow_quota(const struct gsi_plan_context *context, json_t *statements)
{
    char *every_table = target_address(context, "*");
    allow(statements, json_pack("[s, s]", "dynamodb:DescribeLimits", "dynamodb:ListTables"),
          json_string("*"));
    allow(statements, json_pack("[s]", "dynamodb:DescribeTable"), arn_of(context, every_table, ""));
    free(every_table);
}

static void allow_target(const struct gsi_plan_context *context, json_t *statements,
                         const struct grants *grants, const char *state_table)
{
    const struct gsi_table *result = context->plan->result;
    const char *key = context->request->target_kms_key;
    char *address = target_address(context, result->name);
    allow_table(context, statements, address, grants->target);
    allow_parts(context, statements, address, result, grants->target, grants->counts_target_indexes,
                grants->target_stream, context->reverts);
    if (grants->target[GSI_OP_IMPORT_TABLE])
        allow_import(context, statements, address);
    free(address);
    if (grants->reads_quota)
        allow_quota(context, statements);
    if (state_table && context->target_region) {
        address = target_address(context, state_table);
        allow_table(context, statements, address, grants->state);
        free(address);
    }
    if (context->adopted)
        allow_key(context, statements, key_of(context->adopted), false);
    else if (key) /* a policy cannot name a key by its id or its alias */
        allow_key(context, statements, gsi_is_arn(key) && strstr(key, ":key/") ? key : "*", true);
}

/* A run with other state heeds the rebuilds there, and removes an aborted one before it begins its own. */
static void allow_default_state(const struct gsi_plan_context *context, json_t *statements)
{
    const char *table = gsi_store_needs(GSI_DEFAULT_STATE).table;
    allow(statements, json_pack("[s]", "dynamodb:GetItem"), arn_of(context, table, ""));
    if (gsi_plan_rebuilds(context))
        json_object_set_new(allow(statements,
                                  json_pack("[s, s]", "dynamodb:UpdateItem", "dynamodb:DeleteItem"),
                                  arn_of(context, table, "")),
                            "Condition",
                            json_pack("{s:{s:[o]}}", "ForAllValues:StringEquals", "dynamodb:LeadingKeys",
                                      gsi_json_format(GSI_REBUILD_RECORD "#%s", context->source->name)));
}

static json_t *policy_of(json_t *statements)
{
    return json_pack("{s:s, s:o}", "Version", "2012-10-17", "Statement", statements);
}

json_t *gsi_plan_policy(const struct gsi_plan_context *context, const struct gsi_settings *settings,
                        const char *rebuild_state)
{
    const struct gsi_table *result = context->plan->result;
    const char *state_table = gsi_store_needs(rebuild_state).table;
    struct grants grants = list_grants(context, settings);
    json_t *statements = json_array();
    json_t *theirs = has_two_identities(context) ? json_array() : statements;

    allow_table(context, statements, context->source->name, grants.source);
    bool gains_first_index = !gsi_plan_rebuilds(context) && !gsi_count_gsis(&context->source->indexes);
    allow_parts(context, statements, context->source->name, gains_first_index ? result : context->source,
                grants.source, grants.counts_indexes, grants.source_stream,
                settings && (grants.source_stream || gsi_table_stream_arn(context->source)));
    if (grants.probes_source)
        allow_probes(context, statements);
    if (grants.source[GSI_OP_EXPORT_TABLE])
        allow_export(context, statements);
    allow_target(context, theirs, &grants, state_table);
    if (state_table)
        allow_table(context, statements, state_table, grants.state);
    if (!gsi_text_equal(state_table, gsi_store_needs(GSI_DEFAULT_STATE).table))
        allow_default_state(context, statements);
    if (grants.source[GSI_OP_UPDATE_TABLE])
        allow_replicas(context, statements);
    if (grants.source[GSI_OP_DESCRIBE_GLOBAL_TABLE])
        allow_legacy_check(context, statements);
    allow_other_services(statements, grants.source, theirs == statements ? grants.target : grants.source);
    if (theirs != statements)
        allow_other_services(theirs, grants.target, grants.target);
    if (settings)
        allow_kinesis(statements, settings, grants.target[GSI_OP_ENABLE_KINESIS_STREAMING_DESTINATION]);
    allow_key(context, statements, key_of(context->source),
              (grants.target[GSI_OP_CREATE_TABLE] || grants.target[GSI_OP_IMPORT_TABLE]) &&
                  !context->target_region);
    if (theirs == statements)
        return policy_of(statements);
    /* The sides are those of the command line, where a revert names the old table. */
    return json_pack("{s:o, s:o}", "source", policy_of(context->reverts ? theirs : statements), "target",
                     policy_of(context->reverts ? statements : theirs));
}
