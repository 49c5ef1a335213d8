#include "load/transfer.h"

#include "aws/arn.h"
#include "table/refusal.h"

/* What differs between the calls of the two kinds. */
static const struct spelling {
    enum gsi_op start, describe, list;
    const char *description, *arn, *status, *summaries, *not_found;
} spellings[] = {
    [GSI_EXPORT] = {GSI_OP_EXPORT_TABLE, GSI_OP_DESCRIBE_EXPORT, GSI_OP_LIST_EXPORTS, "ExportDescription",
                    "ExportArn", "ExportStatus", "ExportSummaries", "ExportNotFoundException"},
    [GSI_IMPORT] = {GSI_OP_IMPORT_TABLE, GSI_OP_DESCRIBE_IMPORT, GSI_OP_LIST_IMPORTS,
                    "ImportTableDescription", "ImportArn", "ImportStatus", "ImportSummaryList",
                    "ImportNotFoundException"},
};

struct gsi_transfer {
    struct gsi_client *client;
    struct gsi_task *task;
    const struct spelling *spelling;
    char *table;
    struct gsi_transfer_state *state;
    struct gsi_call call;
    json_t *description;

    json_t *page; /* of the listing that is being searched */
    size_t searched;

    uint64_t since_ms;
    uint64_t describe_ms;
};

void gsi_transfer_state_free(struct gsi_transfer_state *state)
{
    free(state->token);
    free(state->arn);
    *state = (struct gsi_transfer_state){0};
}

struct gsi_transfer *gsi_transfer_new(struct gsi_client *client, enum gsi_transfer_kind kind,
                                      const char *table, struct gsi_transfer_state *state)
{
    struct gsi_transfer *transfer = gsi_alloc(1, sizeof *transfer);
    *transfer =
        (struct gsi_transfer){client, gsi_client_task(client), &spellings[kind], gsi_strdup(table), state};
    return transfer;
}

void gsi_transfer_free(struct gsi_transfer *transfer)
{
    if (!transfer)
        return;
    gsi_call_free(&transfer->call);
    json_decref(transfer->description);
    json_decref(transfer->page);
    free(transfer->table);
    free(transfer);
}

/* A step that returns true once, when the call has ended, well or not. Takes the reference to `request`. */
static bool call(struct gsi_transfer *transfer, enum gsi_op op, json_t *request)
{
    if (!transfer->call.busy)
        gsi_call_start_json(&transfer->call, transfer->client, op, 0, json_incref(request));
    json_decref(request);
    return gsi_call_poll(&transfer->call);
}

static bool describe(struct gsi_transfer *transfer, const char *arn)
{
    return call(transfer, transfer->spelling->describe, json_pack("{s:s}", transfer->spelling->arn, arn));
}

static json_t *replied_description(const struct gsi_transfer *transfer)
{
    return json_object_get(transfer->call.json, transfer->spelling->description);
}

static bool adopt_reply(struct gsi_transfer *transfer)
{
    const char *arn = gsi_json_text(replied_description(transfer), transfer->spelling->arn);
    if (!*arn)
        return gsi_fail(&transfer->task->error, GSI_E_NETWORK,
                        "%s: the reply is not DynamoDB's. Check the endpoint and any proxy",
                        gsi_op_name(transfer->spelling->start));
    transfer->state->arn = gsi_strdup(arn);
    return true;
}

/* The ARN of the table to import to is not known beforehand, so imports are picked out by name. */
static json_t *listing_request(const struct gsi_transfer *transfer)
{
    return json_pack("{s:s*, s:O*}", "TableArn", gsi_is_arn(transfer->table) ? transfer->table : NULL,
                     "NextToken", json_object_get(transfer->page, "NextToken"));
}

static bool is_of_other_table(const struct gsi_transfer *transfer, const json_t *summary)
{
    const char *name = strchr(gsi_json_text(summary, "TableArn"), '/');
    return name && !gsi_is_arn(transfer->table) && strcmp(name + 1, transfer->table) != 0;
}

static bool end_search(struct gsi_transfer *transfer, struct gsi_error *refusal)
{
    const struct gsi_error *error = &transfer->call.error;
    if (!gsi_refusal_is_denial(error) && !gsi_refusal_is_unknown_operation(error))
        return gsi_call_ok(&transfer->call);
    gsi_fail_with(refusal, error);
    return true;
}

bool gsi_transfer_find(struct gsi_transfer *transfer, struct gsi_error *refusal)
{
    const struct spelling *spelling = transfer->spelling;
    while (!transfer->state->arn) {
        const json_t *summary =
            json_array_get(json_object_get(transfer->page, spelling->summaries), transfer->searched);
        if (!summary && transfer->page && !*gsi_json_text(transfer->page, "NextToken"))
            return true;
        if (summary && is_of_other_table(transfer, summary)) {
            transfer->searched++;
            continue;
        }
        if (summary ? !describe(transfer, gsi_json_text(summary, spelling->arn))
                    : !call(transfer, spelling->list, listing_request(transfer)))
            return false;
        if (transfer->call.error.code)
            return end_search(transfer, refusal);
        transfer->searched = summary ? transfer->searched + 1 : 0;
        if (!summary)
            gsi_json_replace(&transfer->page, json_incref(transfer->call.json));
        else if (gsi_json_is(replied_description(transfer), "ClientToken", transfer->state->token))
            return adopt_reply(transfer);
    }
    return true;
}

bool gsi_transfer_start(struct gsi_transfer *transfer, json_t *request)
{
    json_object_set_new(request, "ClientToken", json_string(transfer->state->token));
    return call(transfer, transfer->spelling->start, request) && gsi_call_ok(&transfer->call) &&
           adopt_reply(transfer);
}

bool gsi_transfer_was_refused(const struct gsi_transfer *transfer)
{
    return transfer->call.error.code && !transfer->call.busy && !transfer->call.unanswered;
}

static bool has_status(const struct gsi_transfer *transfer, const char *status)
{
    return gsi_json_is(transfer->description, transfer->spelling->status, status);
}

static bool has_ended(const struct gsi_transfer *transfer)
{
    return has_status(transfer, "COMPLETED") || has_status(transfer, "FAILED") ||
           has_status(transfer, "CANCELLED");
}

bool gsi_transfer_await(struct gsi_transfer *transfer)
{
    struct gsi_task *task = transfer->task;
    if (!transfer->since_ms)
        transfer->since_ms = gsi_task_now_ms(task);
    while (!has_ended(transfer)) {
        if (!gsi_task_reached(task, transfer->describe_ms) || !describe(transfer, transfer->state->arn))
            return false;
        bool too_new =
            gsi_error_is(&transfer->call.error, transfer->spelling->not_found) &&
            gsi_task_now_ms(task) - transfer->since_ms < gsi_client_service(transfer->client)->description_ms;
        if (!too_new && !gsi_call_ok(&transfer->call))
            return false;
        if (!too_new)
            gsi_json_replace(&transfer->description, json_incref(replied_description(transfer)));
        transfer->describe_ms = gsi_task_next_poll_ms(task, transfer->since_ms);
    }
    return true;
}

const json_t *gsi_transfer_description(const struct gsi_transfer *transfer)
{
    return transfer->description;
}

char *gsi_transfer_failure(const struct gsi_transfer *transfer)
{
    const json_t *description = transfer->description;
    const char *code = gsi_json_text(description, "FailureCode");
    const char *message = gsi_json_text(description, "FailureMessage");
    if (has_status(transfer, "COMPLETED"))
        return NULL;
    return gsi_format("%s%s%s", *code ? code : gsi_json_text(description, transfer->spelling->status),
                      *message ? ": " : "", message);
}

/* Naming the owner also keeps a mistyped name from leading to a stranger's bucket. */
static json_t *new_bucket(const struct gsi_load_route *route, const struct gsi_table *source)
{
    struct gsi_span account = gsi_arn_field(gsi_table_arn(source), GSI_ARN_ACCOUNT);
    return json_pack("{s:s, s:o*}", "S3Bucket", route->bucket, "S3BucketOwner",
                     account.size ? json_stringn(account.data, account.size) : NULL);
}

json_t *gsi_transfer_export_request(const struct gsi_load_route *route, const struct gsi_table *source)
{
    json_t *request = new_bucket(route, source);
    json_object_update_new(request,
                           json_pack("{s:s, s:s*, s:s}", "TableArn", gsi_table_arn(source), "S3Prefix",
                                     *route->prefix ? route->prefix : NULL, "ExportFormat", "DYNAMODB_JSON"));
    return request;
}

/* A new string. The export's id ends its ARN. */
static char *export_folder(const struct gsi_load_route *route, const char *export_arn)
{
    const char *id = strrchr(export_arn, '/');
    return gsi_format("%s%sAWSDynamoDB/%s/", route->prefix, *route->prefix ? "/" : "",
                      id ? id + 1 : export_arn);
}

char *gsi_transfer_location(const struct gsi_load_route *route, const char *export_arn)
{
    char *folder = export_folder(route, export_arn);
    char *location = gsi_format("s3://%s/%s", route->bucket, folder);
    free(folder);
    return location;
}

json_t *gsi_transfer_import_request(const struct gsi_load_route *route, const struct gsi_table *source,
                                    const char *export_arn, const json_t *create)
{
    static const char *const members[] = {
        "TableName",        "AttributeDefinitions",  "KeySchema",
        "BillingMode",      "ProvisionedThroughput", "OnDemandThroughput",
        "SSESpecification", "VectorIndexes",         "GlobalSecondaryIndexes"};
    json_t *table = json_object();
    for (size_t i = 0; i < GSI_COUNT(members); i++)
        json_object_set(table, members[i], json_object_get(create, members[i]));
    /* Every object under the prefix is read as items, so the manifests must lie outside it. */
    char *folder = export_folder(route, export_arn);
    json_t *bucket = new_bucket(route, source);
    json_object_set_new(bucket, "S3KeyPrefix", gsi_json_format("%sdata/", folder));
    free(folder);
    return json_pack("{s:o, s:s, s:s, s:o}", "S3BucketSource", bucket, "InputFormat", "DYNAMODB_JSON",
                     "InputCompressionType", "GZIP", "TableCreationParameters", table);
}
