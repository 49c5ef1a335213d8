/* PutItem, UpdateItem, DeleteItem and BatchWriteItem. */
#include "service/expression.h"
#include "service/item_calls.h"
#include "service/operations.h"

enum { MOST_BATCH_WRITES = 25, MOST_ITEM_BYTES = 400 * 1024 };

static bool invalid(struct request *request, const char *why)
{
    return refuse(request, "ValidationException", "One or more parameter values were invalid: %s", why);
}

static bool same_index_key(const struct key_schema *key, const struct item *a, const struct item *b)
{
    for (size_t i = 0; i < 2 && key->names[i]; i++)
        if (!gsi_span_equal(item_get(a, key->names[i]), item_get(b, key->names[i])))
            return false;
    return true;
}

/* An update may leave alone a value that an index would refuse; `updated` is the item before it, or NULL. */
static bool check_item(struct request *request, const struct table *table, const struct item *item,
                       const struct item *updated)
{
    const char *fault = table_key_fault(table, &table->key, item);
    if (fault || !table_has_key(table, &table->key, item))
        return invalid(request,
                       fault ? fault : format("Missing the key %s in the item", table->key.names[0]));
    if (item->bytes > MOST_ITEM_BYTES)
        return refuse(request, "ValidationException", "Item size has exceeded the maximum allowed size");
    for (size_t i = 0; i < table->index_count; i++) {
        const struct table_index *index = &table->indexes[i];
        if (index->status && !same_index_key(&index->key, item, updated) &&
            (fault = table_key_fault(table, &index->key, item)))
            return invalid(request, format("%s IndexName: %s", fault, index->name));
    }
    return true;
}

static bool check_condition(struct request *request, const struct item *present)
{
    if (expression_holds(request, "ConditionExpression", present) || request->error)
        return !request->error;
    refuse(request, "ConditionalCheckFailedException", "The conditional request failed");
    if (present && same(wire_text(request->body, "ReturnValuesOnConditionCheckFailure"), "ALL_OLD")) {
        request->reply.size--;
        reply(request, ",'Item':%s}", item_text(present));
    }
    return false;
}

static bool store_and_reply(struct request *request, struct table *table, const struct item *key,
                            const struct item *item)
{
    const char *wanted = wire_text(request->body, "ReturnValues");
    const struct item *old = row_item(table_row(table, key));
    const struct item *shown = strstr(wanted, "_NEW") ? item : strstr(wanted, "_OLD") ? old : NULL;
    table_store(table, key, item, request->from);
    reply(request, shown ? "{'Attributes':" : "{");
    if (shown)
        item_write(shown, 0, &request->reply);
    return end_item_reply(request, table, 1);
}

bool put_item(struct request *request, struct table *table)
{
    const struct item *item = item_parse(wire_at(request->body, "Item"));
    return check_item(request, table, item, NULL) &&
           check_condition(request, row_item(table_row(table, item))) &&
           store_and_reply(request, table, item, item);
}

bool insert_item(struct request *request, struct table *table, const struct item *item)
{
    if (!check_item(request, table, item, NULL))
        return false;
    if (row_item(table_row(table, item)))
        return refuse(request, "DuplicateItemException", "Duplicate primary key exists in table");
    table_store(table, item, item, request->from);
    return true;
}

bool delete_item(struct request *request, struct table *table)
{
    const struct item *key = read_key(request, table, wire_at(request->body, "Key"));
    return key && check_condition(request, row_item(table_row(table, key))) &&
           store_and_reply(request, table, key, NULL);
}

bool check_update(struct request *request, const struct table *table, const struct item *key,
                  const struct item *item, const struct item *old)
{
    if (!same_index_key(&table->key, item, key))
        return invalid(request, "Cannot update an attribute that is part of the key");
    return check_item(request, table, item, old);
}

bool update_item(struct request *request, struct table *table)
{
    const struct item *key = read_key(request, table, wire_at(request->body, "Key"));
    const struct item *old = key ? row_item(table_row(table, key)) : NULL;
    if (!key || !check_condition(request, old))
        return false;
    const struct item *item = expression_update(request, old ? old : key);
    return !request->error && check_update(request, table, key, item, old) &&
           store_and_reply(request, table, key, item);
}

bool batch_write_item(struct request *request, struct table *table)
{
    struct walk asked = walk_of(wire_at(request->body, "RequestItems"));
    walk_next(&asked);
    const struct item *items[MOST_BATCH_WRITES + 1];
    struct gsi_span writes[MOST_BATCH_WRITES + 1];
    bool puts[MOST_BATCH_WRITES + 1];
    size_t count = 0, left = 0;
    for (struct walk write = walk_of(asked.value); count < GSI_COUNT(items) && walk_next(&write); count++) {
        struct gsi_span put = wire_at(write.value, "PutRequest.Item");
        writes[count] = write.value;
        puts[count] = put.size;
        items[count] =
            put.size ? item_parse(put) : read_key(request, table, wire_at(write.value, "DeleteRequest.Key"));
        if (!items[count] || !check_item(request, table, items[count], NULL))
            return false;
    }
    if (!check_batch(request, table, items, count, MOST_BATCH_WRITES))
        return false;

    for (size_t i = 0; i < count; i++) {
        if (leaves_unprocessed(request))
            writes[left++] = writes[i];
        else
            table_store(table, items[i], puts[i] ? items[i] : NULL, request->from);
    }
    if (left == count)
        return refuse_as_throttled(request);
    reply(request, "{'UnprocessedItems':{");
    if (left)
        reply(request, "'%.*s':[", SPAN(asked.name));
    for (size_t i = 0; i < left; i++) {
        wire_comma(&request->reply);
        gsi_buf_add_span(&request->reply, writes[i]);
    }
    reply(request, left ? "]}" : "}");
    return end_item_reply(request, table, (double)(count - left));
}
