#include "tables.h"

#include <math.h>
#include <uv.h>

#include "item/text.h"

/* Far less than DynamoDB's, so that a short run cannot live on it. */
static const double BURST_S = 0.25;

static uint32_t hash_of(const struct tables *tables, uint32_t number)
{
    return (uint32_t)scatter(number / tables->set.items_per_partition_key + 1);
}

static uint64_t rank_of(const struct tables *tables, const struct table *table, uint32_t number)
{
    uint32_t hash = table->has_new_key ? (uint32_t)scatter(~(uint64_t)number) : hash_of(tables, number);
    return (uint64_t)hash << 32 | number;
}

static int compare_ranks(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void sort_by_hash(const struct tables *tables, struct table *table)
{
    uint64_t *ranks = gsi_alloc(tables->items, sizeof *ranks);
    for (uint32_t i = 0; i < tables->items; i++)
        ranks[i] = rank_of(tables, table, i);
    qsort(ranks, tables->items, sizeof *ranks, compare_ranks);
    table->order = gsi_alloc(tables->items, sizeof *table->order);
    for (uint32_t i = 0; i < tables->items; i++)
        table->order[i] = (uint32_t)ranks[i];
    free(ranks);
}

static struct gsi_item expected_item(struct tables *tables, uint32_t number)
{
    struct gsi_item item;
    tables->expected.size = 0;
    data_set_add_item(&tables->set, number, &tables->expected);
    gsi_skim_text(tables->skimmer, gsi_buf_span(&tables->expected), &item);
    return item;
}

static struct table new_table(const char *name, uint32_t items, bool full)
{
    bool *holds = memset(gsi_alloc(items, sizeof *holds), full, items);
    return (struct table){name, holds, full ? items : 0, gsi_alloc(items, sizeof(char *))};
}

bool tables_init(struct tables *tables, const char *shape, enum target_kind kind)
{
    if (!data_set_init(&tables->set, shape))
        return false;
    tables->source = new_table("source", tables->items, true);
    tables->target = new_table("target", tables->items, kind == COPIED_TARGET || kind == STALE_TARGET);
    tables->target.has_new_key = kind == NEW_KEY_TARGET;
    for (uint64_t i = 0, lacking = GSI_MIN(tables->items, STALE_ITEMS); kind == STALE_TARGET && i < lacking;
         i++) {
        tables->target.holds[i * tables->items / lacking] = false;
        tables->target.count--;
    }
    tables->skimmer = gsi_skimmer_new(true);
    tables->number_slot = gsi_skimmer_watch(tables->skimmer, "sk");
    tables->sizes = gsi_alloc(tables->set.body_count, sizeof *tables->sizes);
    for (uint32_t i = 0; i < tables->set.body_count; i++)
        tables->sizes[i] = expected_item(tables, i).size;
    tables->partition_count = (uint32_t)fmax(ceil(tables->write_units / 1000), 1);
    tables->partitions = gsi_alloc(tables->partition_count, sizeof *tables->partitions);
    sort_by_hash(tables, &tables->source);
    tables->target.order = tables->source.order;
    if (tables->target.has_new_key)
        sort_by_hash(tables, &tables->target);
    return true;
}

static uint32_t first_from(const struct tables *tables, const struct table *table, uint64_t rank)
{
    uint32_t low = 0;
    for (uint32_t high = tables->items; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (rank_of(tables, table, table->order[middle]) < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t tables_segment_start(const struct tables *tables, const struct table *table, uint64_t segment,
                              uint64_t total)
{
    return segment >= total ? tables->items : first_from(tables, table, (segment << 32) / total << 32);
}

uint32_t tables_place_after(const struct tables *tables, const struct table *table, uint32_t number)
{
    return first_from(tables, table, rank_of(tables, table, number) + 1);
}

void tables_add_item(const struct tables *tables, const struct table *table, uint32_t number,
                     struct gsi_buf *out)
{
    data_set_add_key(&tables->set, number, out);
    if (table->update_count && table->updates[number])
        gsi_buf_add_text(out, table->updates[number]);
    gsi_buf_add_span(out, data_set_body(&tables->set, number));
}

static bool take_bytes(const char **at, const char *end, struct gsi_span bytes)
{
    if ((size_t)(end - *at) < bytes.size || memcmp(*at, bytes.data, bytes.size) != 0)
        return false;
    *at += bytes.size;
    return true;
}

static bool read_number(const struct tables *tables, const char *at, const char *end, uint32_t *number)
{
    for (*number = 0; at < end && *at >= '0' && *at <= '9'; at++)
        *number = *number * 10 + (uint32_t)(*at - '0');
    return *number < tables->items;
}

/* An item that comes back byte for byte needs no parsing. */
static bool recognise_bytes(struct tables *tables, struct gsi_reader *reader, uint32_t *number)
{
    const char *at = reader->at;
    if (!gsi_take(&at, reader->end, "{\"pk\":{\"S\":\""))
        return false;
    at = gsi_skip_plain(at, reader->end);
    if (!gsi_take(&at, reader->end, "\"},\"sk\":{\"N\":\"") || !read_number(tables, at, reader->end, number))
        return false;
    tables->expected.size = 0;
    data_set_add_key(&tables->set, *number, &tables->expected);
    at = reader->at;
    if (!take_bytes(&at, reader->end, gsi_buf_span(&tables->expected)) ||
        !take_bytes(&at, reader->end, data_set_body(&tables->set, *number)))
        return false;
    reader->at = at;
    return true;
}

static bool recognise_content(struct tables *tables, struct gsi_reader *reader, uint32_t *number)
{
    struct gsi_item item;
    if (!gsi_skim(tables->skimmer, reader, &item))
        return false;
    const struct gsi_value *key = &item.values[tables->number_slot];
    return key->type == GSI_TYPE_N &&
           read_number(tables, key->text.data, key->text.data + key->text.size, number) &&
           gsi_digest_equal(item.digest, expected_item(tables, *number).digest);
}

bool tables_recognise(struct tables *tables, struct gsi_reader *reader, uint32_t *number)
{
    bool intact = recognise_bytes(tables, reader, number) || recognise_content(tables, reader, number);
    tables->damaged += !intact;
    return intact;
}

static bool has_room(struct bucket *bucket, double rate, double now_s)
{
    bucket->units = fmin(bucket->units + (now_s - bucket->at_s) * rate, rate * BURST_S);
    bucket->at_s = now_s;
    return rate == 0 || bucket->units > 0;
}

uint32_t tables_admit(struct tables *tables, uint32_t number)
{
    double now_s = (double)uv_now(uv_default_loop()) / 1000;
    struct bucket *partition =
        &tables->partitions[(uint64_t)hash_of(tables, number) * tables->partition_count >> 32];
    if (!has_room(&tables->bucket, tables->write_units, now_s) ||
        !has_room(partition, tables->partition_write_units, now_s)) {
        tables->refused++;
        return 0;
    }
    uint32_t units = gsi_write_units(tables_item_size(tables, number));
    tables->bucket.units -= units;
    partition->units -= units;
    tables->units_written += units;
    tables->last_write_s = now_s;
    if (!tables->accepted++)
        tables->first_write_s = now_s;
    return units;
}
