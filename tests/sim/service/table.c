#include "service/table.h"

#include "core/dice.h"
#include "service/habits.h"
#include "service/observer.h"
#include "service/stream.h"

/* A position is the partition key's hash, then this many bits for the sort key. */
enum { SORT_BITS = 20 };

struct habits habits;
static struct table *newest;

struct table *table_new(const char *name, struct origin creator)
{
    struct table *table = keep(sizeof *table);
    table->name = name;
    table->arn = format("arn:aws:dynamodb:" REGION ":" ACCOUNT ":table/%s", name);
    table->id = roll_bits();
    table->creator = creator;
    table->found_from = NEVER;
    table->older = newest;
    return newest = table;
}

struct table *newest_table(void)
{
    return newest;
}

struct table *table_find_even_deleted(const char *name)
{
    struct table *table = newest;
    while (table && !same(table->name, name) && !same(table->arn, name))
        table = table->older;
    return table;
}

struct table *table_find(const char *name)
{
    struct table *table = table_find_even_deleted(name);
    return table && table->status ? table : NULL;
}

bool table_is(const struct table *table, const char *status)
{
    return table && table->status && same(table->status, status);
}

struct table_index *table_find_index(struct table *table, const char *name)
{
    for (size_t i = 0; i < table->index_count; i++)
        if (table->indexes[i].status && same(table->indexes[i].name, name))
            return &table->indexes[i];
    return NULL;
}

const char *table_type_of(const struct table *table, const char *attribute)
{
    for (size_t i = 0; i < table->definition_count; i++)
        if (same(table->definitions[i].name, attribute))
            return table->definitions[i].type;
    return NULL;
}

const char *table_key_fault(const struct table *table, const struct key_schema *key, const struct item *item)
{
    for (size_t i = 0; i < 2 && key->names[i]; i++) {
        const char *type = table_type_of(table, key->names[i]);
        struct walk value = walk_of(item_get(item, key->names[i]));
        if (!walk_next(&value))
            continue;
        if (!gsi_span_is(value.name, type))
            return format("Type mismatch for %s %s Expected: %s Actual: %.*s",
                          key == &table->key ? "key" : "Index Key", key->names[i], type, SPAN(value.name));
        if (gsi_span_is(value.value, "\"\""))
            return format(
                "The AttributeValue for a key attribute cannot contain an empty string value. Key: %s",
                key->names[i]);
    }
    return NULL;
}

bool table_has_key(const struct table *table, const struct key_schema *key, const struct item *item)
{
    return item_get(item, key->names[0]).size && (!key->names[1] || item_get(item, key->names[1]).size) &&
           !table_key_fault(table, key, item);
}

static uint64_t hash(struct gsi_span text, uint64_t salt)
{
    for (size_t i = 0; i < text.size; i++)
        salt = (salt ^ (unsigned char)text.data[i]) * 0x100000001b3;
    return mix(salt);
}

static struct gsi_span sort_key(const struct table *table, const struct item *item)
{
    return table->key.names[1] ? item_get(item, table->key.names[1]) : (struct gsi_span){0};
}

uint64_t table_position(const struct table *table, const struct item *item)
{
    uint64_t partition = hash(item_get(item, table->key.names[0]), habits.hash_alike ? 1 : table->id);
    return partition << SORT_BITS | hash(sort_key(table, item), 1) >> (64 - SORT_BITS);
}

size_t table_row_from(const struct table *table, uint64_t position)
{
    size_t low = 0, high = table->row_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (table->rows[middle]->position < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_row_of(const struct table *table, const struct row *row, const struct item *item)
{
    const char *partition = table->key.names[0];
    return gsi_span_equal(item_get(row->key, partition), item_get(item, partition)) &&
           gsi_span_equal(sort_key(table, row->key), sort_key(table, item));
}

/* Where the item's row is, or would go. */
static size_t locate(const struct table *table, const struct item *item, bool *found)
{
    uint64_t position = table_position(table, item);
    size_t at = table_row_from(table, position);
    *found = false;
    while (at < table->row_count && table->rows[at]->position == position &&
           !(*found = is_row_of(table, table->rows[at], item)))
        at++;
    return at;
}

struct row *table_row(const struct table *table, const struct item *item)
{
    bool found = false;
    size_t at = locate(table, item, &found);
    return found ? table->rows[at] : NULL;
}

size_t table_row_after(const struct table *table, const struct item *item)
{
    bool found = false;
    size_t at = locate(table, item, &found);
    return at + found;
}

const struct item *row_item(const struct row *row)
{
    return row && row->latest ? row->latest->item : NULL;
}

static struct row *add_row(struct table *table, const struct item *item)
{
    struct row *row = keep(sizeof *row);
    row->position = table_position(table, item);
    row->key = &(struct item){0};
    for (size_t i = 0; i < 2 && table->key.names[i]; i++)
        row->key = item_with(row->key, table->key.names[i], item_get(item, table->key.names[i]));
    size_t at = table_row_after(table, item);
    table->rows = gsi_realloc(table->rows, table->row_count + 1, sizeof(struct row *));
    memmove(table->rows + at + 1, table->rows + at, (table->row_count++ - at) * sizeof(struct row *));
    return table->rows[at] = row;
}

micros item_expiry(const struct item *item, const char *ttl_attribute)
{
    int64_t seconds = ttl_attribute ? wire_integer(item_get(item, ttl_attribute), "N") : 0;
    return seconds > 0 ? seconds * SECOND : NEVER;
}

struct expiry {
    struct table *table;
    const struct row *row;
    const struct version *version;
};

static const char *expires_by(const struct table *table)
{
    return !table->ttl_attribute && now() < table->old_ttl_ends ? table->old_ttl_attribute
                                                                : table->ttl_attribute;
}

static void expire(void *subject, int64_t tag)
{
    (void)tag;
    const struct expiry *expiry = subject;
    if (expiry->table->status && expires_by(expiry->table) && expiry->row->latest == expiry->version)
        table_store(expiry->table, expiry->row->key, NULL, (struct origin){BY_EXPIRY, .sent = now()});
}

static void plan_expiry(struct table *table, const struct row *row)
{
    micros due = item_expiry(row_item(row), expires_by(table));
    if (due == NEVER)
        return;
    struct expiry *expiry = keep(sizeof *expiry);
    *expiry = (struct expiry){table, row, row->latest};
    schedule(GSI_MAX(due - now(), 0) + roll_scale(SECOND, SECOND + habits.expiry_delay), expire, expiry, 0);
}

void table_set_ttl(struct table *table, const char *attribute)
{
    table->old_ttl_attribute = table->ttl_attribute;
    table->old_ttl_ends = now() + 30 * MINUTE;
    table->ttl_attribute = attribute;
    for (size_t i = 0; i < table->row_count; i++)
        plan_expiry(table, table->rows[i]);
}

void table_store(struct table *table, const struct item *key, const struct item *item, struct origin by)
{
    struct row *row = table_row(table, key);
    if (item_equal(row_item(row), item))
        return;
    if (!row)
        row = add_row(table, key);
    struct version *version = keep(sizeof *version);
    *version = (struct version){.item = item, .by = by, .at = now(), .previous = row->latest};
    row->latest = version;
    version->shard = stream_record(table->stream, row);
    plan_expiry(table, row);
    observe_item_change(table, row);
}
