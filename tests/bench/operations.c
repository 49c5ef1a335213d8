#include "operations.h"

#include "base/json.h"
#include "tables.h"

enum { PAGE_BYTES = 1024 * 1024, BATCH_ITEMS = 25, MOST_PARAMETERS = 1024, BATCH_BYTES = 16 * 1024 * 1024 };

/* Each operation appends its reply and returns NULL, or returns the type of its error. */
static const char INVALID[] = "ValidationException";
static const char NOT_FOUND[] = "ResourceNotFoundException";
static const char THROTTLED[] = "ProvisionedThroughputExceededException";

static struct table *table_named(struct tables *tables, struct gsi_span name)
{
    if (gsi_span_is(name, tables->source.name))
        return &tables->source;
    return gsi_span_is(name, tables->target.name) ? &tables->target : NULL;
}

static uint32_t number_of(const struct tables *tables, const json_t *key)
{
    return (uint32_t)(strtoul(gsi_json_text(key, "sk.N"), NULL, 10) % tables->items);
}

static void add_capacity(const struct table *table, double units, struct gsi_buf *out)
{
    gsi_buf_printf(out, "{\"TableName\":\"%s\",\"CapacityUnits\":%.1f,\"Table\":{\"CapacityUnits\":%.1f}}",
                   table->name, units, units);
}

static const char *describe(struct tables *tables, struct table *table, json_t *request, struct gsi_buf *out)
{
    (void)request;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < tables->set.body_count; i++)
        bytes += tables->sizes[i];
    bool provisioned = tables->write_units > 0;
    gsi_buf_printf(
        out,
        "{\"Table\":{\"TableName\":\"%s\",\"TableId\":\"id-%s\",\"TableStatus\":\"ACTIVE\","
        "\"TableArn\":\"arn:aws:dynamodb:us-east-1:123456789012:table/%s\",\"CreationDateTime\":1.7E9,"
        "\"KeySchema\":[{\"AttributeName\":\"%s\",\"KeyType\":\"HASH\"},"
        "{\"AttributeName\":\"%s\",\"KeyType\":\"RANGE\"}],"
        "\"AttributeDefinitions\":[{\"AttributeName\":\"pk\",\"AttributeType\":\"S\"},"
        "{\"AttributeName\":\"sk\",\"AttributeType\":\"N\"}],"
        "\"ItemCount\":%u,\"TableSizeBytes\":%.0f,\"BillingModeSummary\":{\"BillingMode\":\"%s\"},"
        "\"ProvisionedThroughput\":{\"ReadCapacityUnits\":%d,\"WriteCapacityUnits\":%.0f}}}",
        table->name, table->name, table->name, table->has_new_key ? "sk" : "pk",
        table->has_new_key ? "pk" : "sk", table->count,
        (double)bytes / (double)tables->set.body_count * table->count,
        provisioned ? "PROVISIONED" : "PAY_PER_REQUEST", provisioned ? 40000 : 0, tables->write_units);
    return NULL;
}

static const char *scan(struct tables *tables, struct table *table, json_t *request, struct gsi_buf *out)
{
    int64_t segment = gsi_json_integer(request, "Segment");
    int64_t total = GSI_MAX(gsi_json_integer(request, "TotalSegments"), 1);
    int64_t limit = gsi_json_integer(request, "Limit");
    const json_t *cursor = json_object_get(request, "ExclusiveStartKey");
    bool count_only = gsi_json_is(request, "Select", "COUNT");
    if (segment < 0 || segment >= total || json_object_get(request, "IndexName"))
        return INVALID;
    uint32_t end =
        table->count ? tables_segment_start(tables, table, (uint64_t)segment + 1, (uint64_t)total) : 0;
    uint32_t place = cursor ? tables_place_after(tables, table, number_of(tables, cursor))
                            : tables_segment_start(tables, table, (uint64_t)segment, (uint64_t)total);

    uint32_t count = 0;
    uint64_t bytes = 0;
    bool full = false;
    gsi_buf_add_text(out, count_only ? "{" : "{\"Items\":[");
    for (; place < end && !full; place++) {
        uint32_t number = table->order[place];
        if (!table->holds[number])
            continue;
        if (!count_only) {
            gsi_buf_add(out, ",", count > 0);
            tables_add_item(tables, table, number, out);
        }
        bytes += tables_item_size(tables, number);
        full = ++count == limit || bytes >= PAGE_BYTES;
    }
    gsi_buf_printf(out, "%s\"Count\":%u,\"ScannedCount\":%u,", count_only ? "" : "],", count, count);
    if (full) {
        gsi_buf_add_text(out, "\"LastEvaluatedKey\":");
        data_set_add_key(&tables->set, table->order[place - 1], out);
        gsi_buf_add_text(out, "},");
    }
    gsi_buf_add_text(out, "\"ConsumedCapacity\":");
    double units = (double)gsi_read_units(bytes) / (gsi_json_flag(request, "ConsistentRead") ? 1 : 2);
    tables->units_read += table == &tables->source ? units : 0;
    add_capacity(table, units, out);
    gsi_buf_add_text(out, "}");
    return NULL;
}

static const char *batch_get(struct tables *tables, struct table *table, json_t *request, struct gsi_buf *out)
{
    const json_t *keys =
        gsi_json_at(json_object_get(gsi_json_at(request, "RequestItems"), table->name), "Keys");
    uint64_t units = 0;
    size_t found = 0;
    gsi_buf_printf(out, "{\"Responses\":{\"%s\":[", table->name);
    for (size_t i = 0; i < json_array_size(keys); i++) {
        uint32_t number = number_of(tables, json_array_get(keys, i));
        units += gsi_read_units(table->holds[number] ? tables_item_size(tables, number) : 0);
        if (table->holds[number]) {
            gsi_buf_add(out, ",", found++ > 0);
            tables_add_item(tables, table, number, out);
        }
    }
    gsi_buf_add_text(out, "]},\"UnprocessedKeys\":{},\"ConsumedCapacity\":[");
    tables->units_read += table == &tables->source ? (double)units : 0;
    add_capacity(table, (double)units, out);
    gsi_buf_add_text(out, "]}");
    return NULL;
}

/* `name` is as inside a JSON string. Returns the units, or 0 if there is no capacity. */
static uint32_t set_attribute(struct tables *tables, uint32_t number, struct gsi_span name,
                              struct gsi_span value)
{
    struct table *table = &tables->source;
    uint32_t units = tables_admit(tables, number);
    if (units) {
        table->update_count += !table->updates[number];
        free(table->updates[number]);
        table->updates[number] =
            gsi_format(",\"%.*s\":%.*s", (int)name.size, name.data, (int)value.size, value.data);
    }
    return units;
}

/* Takes "SET #name = :value" on the source alone. Its one condition is that the item has had no update. */
static const char *update(struct tables *tables, struct table *table, json_t *request, struct gsi_buf *out)
{
    const char *expression = gsi_json_text(request, "UpdateExpression");
    const char *equals = strstr(expression, " = ");
    if (!equals || strncmp(expression, "SET #", strlen("SET #")) != 0)
        return INVALID;
    const char *label = strchr(expression, '#');
    const json_t *name = json_object_getn(json_object_get(request, "ExpressionAttributeNames"), label,
                                          (size_t)(equals - label));
    const json_t *value = json_object_get(json_object_get(request, "ExpressionAttributeValues"), equals + 3);
    uint32_t number = number_of(tables, json_object_get(request, "Key"));
    if (!name || !value || table != &tables->source)
        return INVALID;
    if (table->updates[number])
        return "ConditionalCheckFailedException";
    struct gsi_buf text = {0};
    gsi_buf_add_json(&text, value);
    uint32_t units = set_attribute(tables, number, gsi_span_of(json_string_value(name)), gsi_buf_span(&text));
    gsi_buf_free(&text);
    if (!units)
        return THROTTLED;
    gsi_buf_add_text(out, "{\"ConsumedCapacity\":");
    add_capacity(table, units, out);
    gsi_buf_add_text(out, "}");
    return NULL;
}

/* Moves on to the value of this member, which must be in the object that comes next. */
static void enter(struct gsi_reader *reader, const char *member)
{
    struct gsi_span name;
    for (gsi_reader_object(reader); gsi_reader_member(reader, &name); gsi_reader_skip(reader)) {
        if (gsi_span_is(name, member))
            return;
    }
    gsi_reader_fail(reader);
}

static void leave(struct gsi_reader *reader)
{
    struct gsi_span name;
    while (gsi_reader_member(reader, &name))
        gsi_reader_skip(reader);
}

/* Takes puts into the target alone. Returns how many, or 0 if the request is anything else. */
static size_t read_puts(struct tables *tables, struct gsi_span body, uint32_t *numbers)
{
    struct gsi_reader reader = gsi_reader_of(body);
    size_t count = 0;
    enter(&reader, "RequestItems");
    enter(&reader, tables->target.name);
    for (gsi_reader_array(&reader); gsi_reader_element(&reader);) {
        enter(&reader, "PutRequest");
        enter(&reader, "Item");
        if (count == BATCH_ITEMS || !tables_recognise(tables, &reader, &numbers[count++]))
            return 0;
        leave(&reader);
        leave(&reader);
    }
    leave(&reader);
    leave(&reader);
    return gsi_reader_finish(&reader) && body.size <= BATCH_BYTES ? count : 0;
}

/* Gives the capacity only if the request ends by asking for it, as add-gsi's sometimes do. */
static void end_batch(const struct table *table, struct gsi_span body, double units, struct gsi_buf *out)
{
    static const char asking[] = "\"INDEXES\"}";
    if (body.size > strlen(asking) && gsi_after(body.data + body.size - strlen(asking), asking)) {
        gsi_buf_add_text(out, ",\"ConsumedCapacity\":[");
        add_capacity(table, units, out);
        gsi_buf_add_text(out, "]");
    }
    gsi_buf_add_text(out, "}");
}

static const char *batch_write(struct tables *tables, struct gsi_span body, struct gsi_buf *out)
{
    struct table *table = &tables->target;
    uint32_t numbers[BATCH_ITEMS];
    size_t count = read_puts(tables, body, numbers);
    size_t refused = 0;
    uint32_t total = 0;
    gsi_buf_add_text(out, "{\"UnprocessedItems\":{");
    for (size_t i = 0; i < count; i++) {
        uint32_t units = tables_admit(tables, numbers[i]);
        total += units;
        if (units) {
            table->count += !table->holds[numbers[i]];
            table->holds[numbers[i]] = true;
        } else {
            gsi_buf_add_text(out, refused++ ? "," : "\"target\":[");
            gsi_buf_add_text(out, "{\"PutRequest\":{\"Item\":");
            data_set_add_item(&tables->set, numbers[i], out);
            gsi_buf_add_text(out, "}}");
        }
    }
    gsi_buf_add_text(out, refused ? "]}" : "}");
    end_batch(table, body, total, out);
    return !count ? INVALID : refused == count ? THROTTLED : NULL;
}

struct statement {
    struct gsi_span text;
    size_t count;
    struct gsi_span values[MOST_PARAMETERS];
};

static void read_statement(struct gsi_reader *reader, struct statement *statement)
{
    struct gsi_span name;
    statement->text = gsi_span_of("");
    statement->count = 0;
    for (gsi_reader_object(reader); gsi_reader_member(reader, &name);) {
        if (gsi_span_is(name, "Statement"))
            statement->text = gsi_reader_string(reader);
        else
            for (gsi_reader_array(reader); statement->count < MOST_PARAMETERS && gsi_reader_element(reader);)
                statement->values[statement->count++] = gsi_reader_skip(reader);
    }
}

/* Rebuilds the item of INSERT INTO "target" VALUE {'name':?,...}. No shape has an apostrophe in a name. */
static void read_insert(const struct statement *statement, struct gsi_buf *item)
{
    const char *at = statement->text.data;
    const char *end = at + statement->text.size;
    item->size = 0;
    for (size_t i = 0; i < statement->count; i++) {
        const char *open = memchr(at, '\'', (size_t)(end - at));
        const char *close = open ? memchr(open + 1, '\'', (size_t)(end - open - 1)) : NULL;
        if (!close)
            return;
        gsi_buf_add_text(item, item->size ? ",\"" : "{\"");
        gsi_buf_add(item, open + 1, (size_t)(close - open - 1));
        gsi_buf_add_text(item, "\":");
        gsi_buf_add_span(item, statement->values[i]);
        at = close + 1;
    }
    gsi_buf_add_text(item, "}");
}

/* Returns the error code, or NULL. */
static const char *insert(struct tables *tables, struct gsi_span item, uint32_t *total_units)
{
    struct gsi_reader reader = gsi_reader_of(item);
    uint32_t number = 0;
    if (!tables_recognise(tables, &reader, &number))
        return "ValidationError";
    if (tables->target.holds[number])
        return "DuplicateItem";
    uint32_t units = tables_admit(tables, number);
    *total_units += units;
    tables->target.holds[number] = units > 0;
    tables->target.count += units > 0;
    return units ? NULL : "ProvisionedThroughputExceeded";
}

/* Takes what follows UPDATE "source" SET in a statement whose parameters are the value, pk and sk, and then
 * any others. Returns the error code, or NULL. */
static const char *run_update(struct tables *tables, const char *rest, const struct statement *statement,
                              uint32_t *total_units)
{
    const char *digits = statement->count < 3 ? NULL : gsi_after(statement->values[2].data, "{\"N\":\"");
    if (!digits)
        return "ValidationError";
    uint32_t number = (uint32_t)(strtoul(digits, NULL, 10) % tables->items);
    if (tables->source.updates[number])
        return "ConditionalCheckFailed";
    uint32_t units =
        set_attribute(tables, number, (struct gsi_span){rest, strcspn(rest, "\\")}, statement->values[0]);
    *total_units += units;
    return units ? NULL : "ProvisionedThroughputExceeded";
}

static const char *batch_execute(struct tables *tables, struct gsi_span body, struct gsi_buf *out)
{
    struct gsi_reader reader = gsi_reader_of(body);
    const struct table *table = &tables->target;
    struct gsi_buf item = {0};
    size_t count = 0;
    uint32_t units = 0;
    gsi_buf_add_text(out, "{\"Responses\":[");
    enter(&reader, "Statements");
    for (gsi_reader_array(&reader); gsi_reader_element(&reader);) {
        struct statement statement;
        read_statement(&reader, &statement);
        const char *action = gsi_after(statement.text.data, "UPDATE \\\"source\\\" SET \\\"");
        table = action ? &tables->source : &tables->target;
        if (!action)
            read_insert(&statement, &item);
        const char *code = action ? run_update(tables, action, &statement, &units)
                                  : insert(tables, gsi_buf_span(&item), &units);
        gsi_buf_add_text(out, count++ ? ",{" : "{");
        if (code)
            gsi_buf_printf(out, "\"Error\":{\"Code\":\"%s\"},", code);
        gsi_buf_add_text(out, action ? "\"TableName\":\"source\"}" : "\"TableName\":\"target\"}");
    }
    leave(&reader);
    gsi_buf_free(&item);
    gsi_buf_add_text(out, "]");
    end_batch(table, body, units, out);
    return gsi_reader_finish(&reader) && count && count <= BATCH_ITEMS ? NULL : INVALID;
}

/* Takes only a put into the target that is conditional on the item's absence. */
static const char *put_new(struct tables *tables, struct gsi_span body, struct gsi_buf *out)
{
    struct gsi_reader reader = gsi_reader_of(body);
    uint32_t units = 0;
    enter(&reader, "Item");
    const char *code = insert(tables, gsi_reader_skip(&reader), &units);
    gsi_buf_add_text(out, "{}");
    if (!code)
        return NULL;
    if (strcmp(code, "DuplicateItem") == 0)
        return "ConditionalCheckFailedException";
    return strcmp(code, "ValidationError") == 0 ? INVALID : THROTTLED;
}

static const char *dispatch(struct tables *tables, struct gsi_span name, struct gsi_span body,
                            struct gsi_buf *out)
{
    static const struct {
        const char *name;
        const char *(*run)(struct tables *tables, struct table *table, json_t *request, struct gsi_buf *out);
    } operations[] = {
        {"DescribeTable", describe}, {"Scan", scan}, {"BatchGetItem", batch_get}, {"UpdateItem", update}};

    if (gsi_span_is(name, "BatchWriteItem"))
        return batch_write(tables, body, out);
    if (gsi_span_is(name, "BatchExecuteStatement"))
        return batch_execute(tables, body, out);
    if (gsi_span_is(name, "PutItem"))
        return put_new(tables, body, out);
    json_t *request = gsi_json_parse(body);
    const char *batched = json_object_iter_key(json_object_iter(json_object_get(request, "RequestItems")));
    const char *wanted = batched ? batched : gsi_json_text(request, "TableName");
    struct table *table = table_named(tables, gsi_span_of(wanted));
    /* Whatever the operation, so that the state table is seen not to exist. */
    const char *error = *wanted && !table ? NOT_FOUND : "UnknownOperationException";
    for (size_t i = 0; table && i < GSI_COUNT(operations); i++) {
        if (gsi_span_is(name, operations[i].name))
            error = operations[i].run(tables, table, request, out);
    }
    json_decref(request);
    return error;
}

int refuse(struct gsi_buf *reply, size_t start, const char *type, const char *message)
{
    reply->size = start;
    gsi_buf_printf(reply, "{\"__type\":\"com.amazonaws.dynamodb.v20120810#%s\",\"message\":\"%s\"}", type,
                   message);
    return 400;
}

int answer_operation(void *user, struct gsi_span operation, struct gsi_span body, struct gsi_buf *reply)
{
    size_t start = reply->size;
    const char *error = dispatch(user, operation, body, reply);
    return error ? refuse(reply, start, error, error) : 200;
}
