/* Scan, Query, GetItem and BatchGetItem. A read that is not consistent may be a second old. */
#include <math.h>

#include "core/dice.h"
#include "service/expression.h"
#include "service/habits.h"
#include "service/item_calls.h"
#include "service/observer.h"
#include "service/operations.h"

enum { MOST_BATCH_KEYS = 100, UNIT_BYTES = 4096 };

static micros moment_of_read(struct gsi_span owner)
{
    return wire_flag(owner, "ConsistentRead") ? now() : now() - roll(0, GSI_MIN(habits.stale, SECOND));
}

static const struct item *item_as_of(const struct row *row, micros moment)
{
    const struct version *version = row ? row->latest : NULL;
    while (version && version->at > moment)
        version = version->previous;
    return version ? version->item : NULL;
}

static double read_units(size_t bytes)
{
    return fmax(ceil((double)bytes / UNIT_BYTES), 1);
}

static void write_item(struct request *request, struct gsi_span owner, const struct item *item)
{
    item = expression_project(request, owner, item);
    if (!request->error)
        item_write(item, (size_t)roll(0, (int64_t)item->count), &request->reply);
}

bool get_item(struct request *request, struct table *table)
{
    const struct item *key = read_key(request, table, wire_at(request->body, "Key"));
    if (!key)
        return false;
    const struct item *item = item_as_of(table_row(table, key), moment_of_read(request->body));
    reply(request, item ? "{'Item':" : "{");
    if (item)
        write_item(request, request->body, item);
    return !request->error && end_item_reply(request, table, read_units(item ? item->bytes : 0));
}

bool batch_get_item(struct request *request, struct table *table)
{
    struct walk asked = walk_of(wire_at(request->body, "RequestItems"));
    walk_next(&asked);
    const struct item *keys[MOST_BATCH_KEYS + 1];
    size_t count = 0, left = 0;
    for (struct walk key = walk_of(wire_at(asked.value, "Keys")); count < GSI_COUNT(keys) && walk_next(&key);)
        if (!(keys[count++] = read_key(request, table, key.value)))
            return false;
    if (!check_batch(request, table, keys, count, MOST_BATCH_KEYS))
        return false;

    micros moment = moment_of_read(asked.value);
    bool projects = wire_at(asked.value, "ProjectionExpression").size;
    reply(request, "{'Responses':{'%.*s':[", SPAN(asked.name));
    for (size_t i = 0; i < count && !request->error; i++) {
        const struct item *item = item_as_of(table_row(table, keys[i]), moment);
        if (leaves_unprocessed(request)) {
            keys[left++] = keys[i];
        } else if (item) {
            wire_comma(&request->reply);
            write_item(request, projects ? asked.value : (struct gsi_span){0}, item);
        }
    }
    if (request->error || left == count)
        return !request->error && refuse_as_throttled(request);
    reply(request, "]},'UnprocessedKeys':{");
    if (left)
        reply(request, "'%.*s':{'Keys':[", SPAN(asked.name));
    for (size_t i = 0; i < left; i++) {
        wire_comma(&request->reply);
        item_write(keys[i], 0, &request->reply);
    }
    reply(request, left ? "]}}" : "}");
    return end_item_reply(request, table, (double)(count - left));
}

struct page {
    const struct table_index *index; /* or NULL */
    size_t next, end;                /* rows */
    int64_t limit;
};

static bool choose_index(struct request *request, struct table *table, struct page *page)
{
    const char *name = wire_text(request->body, "IndexName");
    const struct table_index *index = page->index = *name ? table_find_index(table, name) : NULL;
    if (!*name)
        return true;
    if (index && index->backfilling)
        return refuse(request, "ValidationException",
                      "Cannot read from backfilling global secondary index: %s", name);
    if (!index || !same(index->status, "ACTIVE"))
        return refuse(request, "ValidationException", "The table does not have the specified index: %s",
                      name);
    return index->local || !wire_flag(request->body, "ConsistentRead") ||
           refuse(request, "ValidationException",
                  "Consistent reads are not supported on global secondary indexes");
}

/* A segment is an equal share of the positions, cut so that it never parts the items of one partition key. */
static size_t segment_start(const struct table *table, int64_t segment, int64_t total)
{
    uint64_t position = (((uint64_t)segment << 32) / (uint64_t)total) << 32;
    return segment == total ? table->row_count : table_row_from(table, position);
}

static bool choose_rows(struct request *request, const struct table *table, struct page *page)
{
    int64_t total = GSI_MAX(wire_integer(request->body, "TotalSegments"), 1);
    int64_t segment = wire_integer(request->body, "Segment");
    if (segment < 0 || segment >= total)
        return refuse(request, "ValidationException", "Segment must be less than TotalSegments");
    size_t start = page->next = segment_start(table, segment, total);
    page->end = segment_start(table, segment + 1, total);
    page->limit = wire_integer(request->body, "Limit");
    if (!page->limit)
        page->limit = INT64_MAX;
    const struct item *cursor = item_parse(wire_at(request->body, "ExclusiveStartKey"));
    if (!cursor->count)
        return true;
    bool is_key = table_has_key(table, &table->key, cursor);
    page->next = is_key ? table_row_after(table, cursor) : 0;
    return (is_key && start <= page->next && page->next <= page->end) ||
           refuse(request, "ValidationException", "The provided starting key is invalid");
}

/* Also Query, as a scan with a condition. An index holds whole items, in the table's order. */
bool scan(struct request *request, struct table *table)
{
    struct page page = {0};
    if (!choose_index(request, table, &page) || !choose_rows(request, table, &page))
        return false;
    observe_scan(request, table);
    micros moment = moment_of_read(request->body);
    bool counts = same(wire_text(request->body, "Select"), "COUNT");
    bool is_query = same(request->operation, "Query"),
         filters = wire_at(request->body, "FilterExpression").size;
    bool projects = wire_at(request->body, "ProjectionExpression").size;
    /* A short page passes a few rows, which may all be of deleted items. */
    size_t rows_left = chance(habits.short_page_percent) ? (size_t)roll(1, 8) : SIZE_MAX;
    size_t scanned = 0, matched = 0, bytes = 0;
    reply(request, counts ? "{" : "{'Items':[");
    for (; page.next < page.end && page.limit && rows_left && !request->error; rows_left--) {
        const struct item *item = item_as_of(table->rows[page.next++], moment);
        if (!item || (page.index && !table_has_key(table, &page.index->key, item)) ||
            (is_query && !expression_holds(request, "KeyConditionExpression", item)))
            continue;
        page.limit--;
        scanned++;
        bytes += item->bytes;
        if (filters && !expression_holds(request, "FilterExpression", item))
            continue;
        matched++;
        if (!counts) {
            wire_comma(&request->reply);
            write_item(request, projects ? request->body : (struct gsi_span){0}, item);
        }
    }
    if (request->error)
        return false;
    reply(request, "%s'Count':%zu,'ScannedCount':%zu", counts ? "" : "],", matched, scanned);
    if (!page.limit || !rows_left) {
        reply(request, ",'LastEvaluatedKey':");
        item_write(table->rows[page.next - 1]->key, 0, &request->reply);
    }
    return end_item_reply(request, table, read_units(bytes));
}
