#include "live.h"

#include <inttypes.h>

#include "base/json.h"
#include "operations.h"

#define STREAM_ARN "arn:aws:dynamodb:us-east-1:123456789012:table/source/stream/bench"
#define SHARD_ID "shardId-00000001700000000000-%08" PRIu64
#define SEQUENCE "%021" PRIu64

enum { TICK_MS = 10, SHARDS_PER_PAGE = 100, PAGE_BYTES = 1024 * 1024 };

/* Each operation appends its reply and returns NULL, or returns the type of its error. */
typedef const char *live_fn(struct live *live, json_t *request, struct gsi_buf *out);

static double now_s(void)
{
    return (double)uv_hrtime() / 1e9;
}

static time_t service_time(const struct live *live)
{
    return time(NULL) + live->server->clock_offset_s;
}

static void make_changes(struct live *live, uint64_t count)
{
    struct table *target = &live->tables->target;
    for (; count; count--) {
        uint32_t number = (uint32_t)(live->changes++ % live->tables->items);
        target->count -= target->holds[number];
        target->holds[number] = false;
    }
}

static void tick(uv_timer_t *timer)
{
    struct live *live = timer->data;
    uint64_t count = (uint64_t)((now_s() - live->written_until_s) * live->changes_per_s);
    live->written_until_s += (double)count / live->changes_per_s;
    make_changes(live, count);
    live->lacking_sum += live->tables->items - live->tables->target.count;
    live->ticks++;
}

static void write_at(struct live *live, double per_s)
{
    if (!live->writer.data)
        uv_timer_init(uv_default_loop(), &live->writer);
    live->writer.data = live;
    live->changes_per_s = per_s;
    live->written_until_s = now_s();
    uv_timer_stop(&live->writer);
    if (per_s > 0)
        uv_timer_start(&live->writer, tick, TICK_MS, TICK_MS);
}

static const char *set(struct live *live, json_t *request, struct gsi_buf *out)
{
    gsi_buf_printf(out,
                   "{\"record_calls\":%" PRIu64 ",\"stream_calls\":%" PRIu64 ",\"keys_read\":%" PRIu64
                   ",\"mean_lacking\":%.1f,\"lacking\":%u,\"pause_s\":%.3f}",
                   live->record_calls, live->stream_calls, live->keys_read,
                   live->lacking_sum / (double)GSI_MAX(live->ticks, 1),
                   live->tables->items - live->tables->target.count, live->opened_s - live->closed_s);
    live->record_calls = live->stream_calls = live->keys_read = live->ticks = 0;
    live->lacking_sum = 0;
    if (!live->shards)
        live->shards = (uint64_t)gsi_json_integer(request, "Shards");
    live->server->clock_offset_s += gsi_json_integer(request, "ClockOffset");
    make_changes(live, (uint64_t)gsi_json_integer(request, "Changes"));
    write_at(live, gsi_json_number(request, "PerSecond"));
    return NULL;
}

/* The target exists already, with the LSI that the rebuild adds. */
static void add_index(json_t *table)
{
    json_array_append_new(json_object_get(table, "AttributeDefinitions"),
                          json_pack("{ss ss}", "AttributeName", "rank", "AttributeType", "N"));
    json_object_set_new(table, "LocalSecondaryIndexes",
                        json_pack("[{ss s{ss} s[{ss ss} {ss ss}]}]", "IndexName", "by-rank", "Projection",
                                  "ProjectionType", "ALL", "KeySchema", "AttributeName", "pk", "KeyType",
                                  "HASH", "AttributeName", "rank", "KeyType", "RANGE"));
}

static void add_stream(const struct live *live, json_t *table)
{
    char label[32];
    strftime(label, sizeof label, "%Y-%m-%dT%H:%M:%S.000", gmtime(&live->stream_created_s));
    if (live->stream)
        json_object_update_new(
            table, json_pack("{ss ss}", "LatestStreamArn", STREAM_ARN, "LatestStreamLabel", label));
    if (live->stream == STREAM_ON)
        json_object_set_new(
            table, "StreamSpecification",
            json_pack("{sb ss}", "StreamEnabled", true, "StreamViewType", "NEW_AND_OLD_IMAGES"));
}

static const char *describe(struct live *live, json_t *request, struct gsi_buf *out)
{
    char *body = gsi_format("{\"TableName\":\"%s\"}", gsi_json_text(request, "TableName"));
    size_t start = out->size;
    int status = answer_operation(live->tables, gsi_span_of("DescribeTable"), gsi_span_of(body), out);
    free(body);
    if (status != 200)
        return "ResourceNotFoundException";
    json_t *reply = gsi_json_parse((struct gsi_span){out->data + start, out->size - start});
    json_t *table = json_object_get(reply, "Table");
    if (gsi_json_is(request, "TableName", "source"))
        add_stream(live, table);
    else
        add_index(table);
    if (json_object_get(request, "StreamSpecification"))
        gsi_json_replace(&reply, json_pack("{sO}", "TableDescription", table));
    out->size = start;
    gsi_buf_add_json(out, reply);
    json_decref(reply);
    return NULL;
}

static const char *update_table(struct live *live, json_t *request, struct gsi_buf *out)
{
    if (!gsi_json_is(request, "TableName", "source") || !json_object_get(request, "StreamSpecification"))
        return "ValidationException";
    live->stream = gsi_json_flag(request, "StreamSpecification.StreamEnabled") ? STREAM_ON : STREAM_OFF;
    if (live->stream == STREAM_ON)
        live->stream_created_s = service_time(live);
    return describe(live, request, out);
}

/* add-gsi asks only to learn whether an emulator has streams. */
static const char *list_streams(struct live *live, json_t *request, struct gsi_buf *out)
{
    (void)live, (void)request;
    gsi_buf_add_text(out, "{\"Streams\":[]}");
    return NULL;
}

static uint64_t shard_named(const char *id)
{
    const char *number = strrchr(id, '-');
    return number ? strtoull(number + 1, NULL, 10) : 0;
}

static const char *describe_stream(struct live *live, json_t *request, struct gsi_buf *out)
{
    const char *after = gsi_json_text(request, "ExclusiveStartShardId");
    uint64_t first = *after ? shard_named(after) + 1 : 0,
             end = GSI_MIN(first + SHARDS_PER_PAGE, live->shards);
    live->stream_calls++;
    gsi_buf_printf(
        out, "{\"StreamDescription\":{\"StreamStatus\":\"%s\",\"CreationRequestDateTime\":%lld,\"Shards\":[",
        live->stream == STREAM_ON ? "ENABLED" : "DISABLED", (long long)live->stream_created_s);
    for (uint64_t i = first; i < end; i++)
        gsi_buf_printf(out,
                       "%s{\"ShardId\":\"" SHARD_ID
                       "\",\"SequenceNumberRange\":{\"StartingSequenceNumber\":\"" SEQUENCE "\"}}",
                       i > first ? "," : "", i, i);
    gsi_buf_add_text(out, "]");
    if (end < live->shards)
        gsi_buf_printf(out, ",\"LastEvaluatedShardId\":\"" SHARD_ID "\"", end - 1);
    gsi_buf_add_text(out, "}}");
    return NULL;
}

/* An iterator, like a sequence number, is the number of a change. */
static const char *get_iterator(struct live *live, json_t *request, struct gsi_buf *out)
{
    uint64_t next = shard_named(gsi_json_text(request, "ShardId"));
    live->stream_calls++;
    if (gsi_json_is(request, "ShardIteratorType", "AFTER_SEQUENCE_NUMBER"))
        next = strtoull(gsi_json_text(request, "SequenceNumber"), NULL, 10) + live->shards;
    else if (gsi_json_is(request, "ShardIteratorType", "LATEST"))
        next += (live->changes + live->shards - 1 - next) / live->shards * live->shards;
    gsi_buf_printf(out, "{\"ShardIterator\":\"%" PRIu64 "\"}", next);
    return NULL;
}

static void add_record(const struct live *live, uint64_t change, struct gsi_buf *out)
{
    const struct data_set *set = &live->tables->set;
    uint64_t number = change % live->tables->items;
    gsi_buf_printf(
        out, "{\"eventName\":\"MODIFY\",\"dynamodb\":{\"SequenceNumber\":\"" SEQUENCE "\",\"Keys\":", change);
    data_set_add_key(set, number, out);
    gsi_buf_add_text(out, "},\"OldImage\":");
    data_set_add_item(set, number, out);
    gsi_buf_add_text(out, ",\"NewImage\":");
    data_set_add_item(set, number, out);
    gsi_buf_add_text(out, "}}");
}

static const char *get_records(struct live *live, json_t *request, struct gsi_buf *out)
{
    uint64_t next = strtoull(gsi_json_text(request, "ShardIterator"), NULL, 10);
    int64_t limit = gsi_json_integer(request, "Limit");
    live->stream_calls++;
    live->record_calls++;
    gsi_buf_add_text(out, "{\"Records\":[");
    for (int64_t count = 0; count < limit && next < live->changes && out->size < PAGE_BYTES;
         next += live->shards) {
        gsi_buf_add(out, ",", count++ > 0);
        add_record(live, next, out);
    }
    gsi_buf_add_text(out, "]");
    if (live->stream == STREAM_ON || next < live->changes)
        gsi_buf_printf(out, ",\"NextShardIterator\":\"%" PRIu64 "\"", next);
    gsi_buf_add_text(out, "}");
    return NULL;
}

static const char *get_policy(struct live *live, json_t *request, struct gsi_buf *out)
{
    const char *arn = gsi_json_text(request, "ResourceArn");
    bool side = strstr(arn, "/target") != NULL;
    if (!live->policies[side] || strstr(arn, "/stream/"))
        return "PolicyNotFoundException";
    gsi_buf_printf(out, "{\"RevisionId\":\"%u\",\"Policy\":", live->revisions[side]);
    gsi_buf_add_quoted(out, gsi_span_of(live->policies[side]));
    gsi_buf_add_text(out, "}");
    return NULL;
}

/* Also deletes it. */
static const char *put_policy(struct live *live, json_t *request, struct gsi_buf *out)
{
    bool side = strstr(gsi_json_text(request, "ResourceArn"), "/target") != NULL;
    if (gsi_json_is(request, "ExpectedRevisionId", "0")) /* a check of permissions */
        return "PolicyNotFoundException";
    free(live->policies[side]);
    live->policies[side] = gsi_strdup(json_string_value(json_object_get(request, "Policy")));
    gsi_buf_printf(out, "{\"RevisionId\":\"%u\"}", ++live->revisions[side]);
    return NULL;
}

/* Any policy is a fence. add-gsi first probes the source's when it is due to fall, so the writer stops then.
 */
static const char *probe(struct live *live, json_t *request, struct gsi_buf *out)
{
    (void)out;
    bool side = gsi_json_is(request, "TableName", "target");
    if (!side && live->policies[side] && !live->closed_s) {
        live->closed_s = now_s();
        write_at(live, 0);
    }
    if (side && !live->policies[side] && live->closed_s && !live->opened_s)
        live->opened_s = now_s();
    return live->policies[side] ? "AccessDeniedException" : "ConditionalCheckFailedException";
}

int answer_live(void *user, struct gsi_span operation, struct gsi_span body, struct gsi_buf *reply)
{
    static const struct {
        const char *name;
        live_fn *run;
    } operations[] = {
        {"GetRecords", get_records},
        {"GetShardIterator", get_iterator},
        {"DescribeStream", describe_stream},
        {"DescribeTable", describe},
        {"UpdateTable", update_table},
        {"GetResourcePolicy", get_policy},
        {"PutResourcePolicy", put_policy},
        {"DeleteResourcePolicy", put_policy},
        {"DeleteItem", probe},
        {"ListStreams", list_streams},
        {"Set", set},
    };
    struct live *live = user;
    live_fn *run = NULL;
    for (size_t i = 0; i < GSI_COUNT(operations) && !run; i++)
        run = gsi_span_is(operation, operations[i].name) ? operations[i].run : NULL;
    if (gsi_span_is(operation, "BatchGetItem"))
        for (const char *at = body.data; (at = memmem(at, (size_t)(body.data + body.size - at), "\"sk\"", 4));
             at++)
            live->keys_read++;
    if (!run || (!live->shards && run != set))
        return answer_operation(live->tables, operation, body, reply);
    size_t start = reply->size;
    json_t *request = gsi_json_parse(body);
    const char *error = run(live, request, reply);
    json_decref(request);
    return error ? refuse(reply, start, error,
                          run == probe ? "with an explicit deny in a resource-based policy" : error)
                 : 200;
}
