#include "service/service.h"

#include "core/trace.h"
#include "service/expression.h"
#include "service/observer.h"
#include "service/operations.h"
#include "service/policy.h"

enum traits { WRITES = 1, ON_ITEMS = 2, NEEDS_NO_CREATION = 4 };

static bool get_metric_data(struct request *request)
{
    reply(request, "{'MetricDataResults':[]}");
    return true;
}

static bool describe_global_table(struct request *request)
{
    return refuse(request, "GlobalTableNotFoundException", "Global table not found");
}

static bool describe_limits(struct request *request)
{
    reply(request, "{'AccountMaxReadCapacityUnits':80000,'AccountMaxWriteCapacityUnits':80000,"
                   "'TableMaxReadCapacityUnits':40000,'TableMaxWriteCapacityUnits':40000}");
    return true;
}

/* The commonest come first. */
static const struct operation {
    const char *name;
    unsigned traits;
    table_operation *on_table;
    other_operation *other;
} operations[] = {
    {"GetRecords", .other = get_records},
    {"UpdateItem", ON_ITEMS | WRITES, update_item},
    {"PutItem", ON_ITEMS | WRITES, put_item},
    {"Scan", ON_ITEMS, scan},
    {"GetItem", ON_ITEMS, get_item},
    {"BatchGetItem", ON_ITEMS, batch_get_item},
    {"BatchWriteItem", ON_ITEMS | WRITES, batch_write_item},
    {"BatchExecuteStatement", ON_ITEMS | WRITES, .other = batch_execute_statement},
    {"DeleteItem", ON_ITEMS | WRITES, delete_item},
    {"Query", ON_ITEMS, scan},
    {"DescribeTable", .other = describe_table},
    {"DescribeStream", .other = describe_stream},
    {"GetShardIterator", .other = get_shard_iterator},
    {"CreateTable", WRITES, .other = create_table},
    {"UpdateTable", WRITES | NEEDS_NO_CREATION, update_table},
    {"DeleteTable", WRITES | NEEDS_NO_CREATION, delete_table},
    {"GetResourcePolicy", 0, get_resource_policy},
    {"PutResourcePolicy", WRITES, put_resource_policy},
    {"DeleteResourcePolicy", WRITES, delete_resource_policy},
    {"ListTagsOfResource", 0, list_tags},
    {"TagResource", WRITES, tag_resource},
    {"DescribeTimeToLive", 0, describe_ttl},
    {"UpdateTimeToLive", WRITES, update_ttl},
    {"DescribeContinuousBackups", 0, describe_backups},
    {"UpdateContinuousBackups", WRITES, update_backups},
    {"DescribeKinesisStreamingDestination", 0, describe_kinesis},
    {"EnableKinesisStreamingDestination", WRITES, enable_kinesis},
    {"DescribeContributorInsights", 0, describe_insights},
    {"UpdateContributorInsights", WRITES, update_insights},
    {"DescribeScalableTargets", .other = describe_scalable_targets},
    {"DescribeScalingPolicies", .other = describe_scaling_policies},
    {"RegisterScalableTarget", WRITES, .other = register_scalable_target},
    {"DeregisterScalableTarget", WRITES, .other = deregister_scalable_target},
    {"PutScalingPolicy", WRITES, .other = put_scaling_policy},
    {"GetMetricData", .other = get_metric_data},
    {"DescribeGlobalTable", .other = describe_global_table},
    {"DescribeLimits", .other = describe_limits},
    {"ListTables", .other = list_tables},
    {"ExportTableToPointInTime", WRITES, .other = export_table},
    {"ImportTable", WRITES, .other = import_table},
    {"DescribeExport", .other = describe_transfer},
    {"DescribeImport", .other = describe_transfer},
    {"ListExports", .other = list_transfers},
    {"ListImports", .other = list_transfers},
};

static struct denial *denials;

static const struct operation *operation_named(const char *name)
{
    static const struct operation unknown = {""};
    for (size_t i = 0; i < GSI_COUNT(operations); i++)
        if (same(operations[i].name, name))
            return &operations[i];
    return &unknown;
}

bool operation_writes(const char *operation)
{
    return operation_named(operation)->traits & WRITES;
}

bool operation_is_on_items(const char *operation)
{
    return operation_named(operation)->traits & ON_ITEMS;
}

bool operation_changes_policy(const char *operation)
{
    return same(operation, "PutResourcePolicy") || same(operation, "DeleteResourcePolicy");
}

const char *request_table(const struct request *request)
{
    for (struct walk member = walk_of(request->body); walk_next(&member);) {
        if (gsi_span_is(member.name, "TableName"))
            return wire_string(member.value);
        if (gsi_span_is(member.name, "RequestItems")) {
            struct walk first = walk_of(member.value);
            return walk_next(&first) ? keep_span(first.name).data : "";
        }
        const char *name = NULL;
        if (gsi_span_is(member.name, "ResourceArn") && (name = strchr(wire_string(member.value), '/')))
            return format("%.*s", (int)strcspn(name + 1, "/"), name + 1);
    }
    return "";
}

struct denial *service_deny(const char *operation, const char *table, micros length)
{
    struct denial *denial = keep(sizeof *denial);
    *denial = (struct denial){operation, table, now() + length, denials};
    return denials = denial;
}

void service_end_denials(void)
{
    denials = NULL;
}

static bool is_denied(const struct request *request, const char *operation, const char *table)
{
    for (const struct denial *denial = denials; denial && request->from.author == BY_TOOL;
         denial = denial->next)
        if (now() < denial->until && (!*denial->table || same(denial->table, table)) &&
            (operation ? denial->operation && same(denial->operation, operation) : !denial->operation))
            return true;
    return false;
}

static bool role_allows(struct request *request, const char *table)
{
    bool has_statements = same(request->operation, "BatchExecuteStatement");
    return !is_denied(request, request->operation, table) ||
           refuse(request, "AccessDeniedException",
                  "User: arn:aws:sts::" ACCOUNT ":assumed-role/add-gsi/session is not authorized to perform: "
                  "dynamodb:%s because no identity-based policy allows the action",
                  has_statements ? "PartiQL*" : request->operation);
}

struct table *admit_item_call(struct request *request, const char *name, const char *action)
{
    struct table *table = table_find(name);
    if (!table || now() < table->found_from)
        refuse(request, "ResourceNotFoundException", "Requested resource not found");
    else if (is_denied(request, NULL, name))
        refuse(request, "ValidationException",
               "KMS key disabled error: DisabledException: the key is disabled.");
    else if (policy_allows(request, table, action) && expressions_check(request))
        return table;
    return NULL;
}

static struct table *admit_table_call(struct request *request, const char *name, unsigned traits)
{
    struct table *table = table_find(name);
    if (table && (traits & NEEDS_NO_CREATION || !table_is(table, "CREATING")))
        return policy_allows(request, table, request->operation) ? table : NULL;
    bool backups = strstr(request->operation, "ContinuousBackups");
    refuse(request, backups ? "TableNotFoundException" : "ResourceNotFoundException",
           "Requested resource not found: Table: %s not found", name);
    return NULL;
}

bool service_handle(struct request *request)
{
    const struct operation *operation = operation_named(request->operation);
    const char *name = request_table(request);
    if (!role_allows(request, name))
        return false;
    if (!operation->on_table)
        return operation->other ? operation->other(request)
                                : refuse_unmodelled(request, format("the operation %s", request->operation));
    struct table *table = operation->traits & ON_ITEMS ? admit_item_call(request, name, operation->name)
                                                       : admit_table_call(request, name, operation->traits);
    if (!table || !operation->on_table(request, table))
        return false;
    if ((operation->traits & (WRITES | ON_ITEMS)) == WRITES)
        observe_table_change(request, table);
    return true;
}

const char *service_call(enum author author, const char *operation, const char *form, ...)
{
    va_list args;
    va_start(args, form);
    struct request request = {
        operation, gsi_span_of(requote(format_list(form, args))), {author, .sent = now()}, "aws-sdk"};
    va_end(args);
    service_handle(&request);
    if (request.error || !operation_is_on_items(operation))
        TRACE(DETAIL, author_name(author), "%s %s -> %s", operation, request.body.data,
              request.error ? request.error : "ok");
    gsi_buf_free(&request.reply);
    return request.error;
}
