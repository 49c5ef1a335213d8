#include "forecast/volume.h"

#include <math.h>

/* A sample shows a value's share of the table only if the value is this common, in this many items. */
#define TELLING_SHARE 0.1
enum { TELLING_ITEMS = 100 };

/* A guess for when no item was read: as JSON, 200 bytes grow to 1.6 times that, and 1 KB to 1.3 times. */
#define JSON_FACTOR 1.227
#define JSON_BYTES_AN_ITEM 74.6

/* How many items of the table each item that was read stands for. */
static double sample_scale(const struct gsi_item_stats *stats)
{
    return stats->items ? stats->table_items / (double)stats->items : 0;
}

/* A partition key of the source lies in one scan segment, so a sample has all of it or none, unless the
 * sample ended first. In that case the key has its share of what the opened segments hold. */
static double source_hot_share(const struct gsi_item_stats *stats)
{
    double hits = (double)gsi_heavy_hitters_top(&stats->source_partitions)->hits;
    return hits * fmax(1, sample_scale(stats) * stats->coverage) / fmax(stats->table_items, 1);
}

static double hot_share(const struct gsi_item_stats *stats, const struct gsi_item_stats_key *key)
{
    if (key->has_source_partitions)
        return source_hot_share(stats);
    double eligible = fmax((double)key->eligible, 1);
    double share = (double)gsi_heavy_hitters_top(&key->busiest)->hits / eligible;
    return share >= TELLING_SHARE && eligible >= TELLING_ITEMS ? share : share / fmax(sample_scale(stats), 1);
}

static double units_of(double items, double bytes)
{
    return items > 0 ? items * fmax(1, ceil(bytes / items / 1024)) : 0;
}

struct gsi_volume gsi_source_volume(const struct gsi_plan_context *context)
{
    const struct gsi_item_stats *stats = context->plan->stats;
    if (stats)
        return (struct gsi_volume){stats->table_items, (double)stats->bytes * sample_scale(stats),
                                   (double)stats->write_units * sample_scale(stats),
                                   .hot_share = source_hot_share(stats)};
    double items = (double)GSI_MAX(context->source->item_count, 0);
    double bytes = (double)GSI_MAX(context->source->size_bytes, 0);
    double units = units_of(items, bytes);
    return (struct gsi_volume){items, bytes, units, context->plan->derivation ? units : 0};
}

struct gsi_volume gsi_result_volume(const struct gsi_plan_context *context, const struct gsi_index *index)
{
    const struct gsi_item_stats *stats = context->plan->stats;
    if (!stats)
        return gsi_source_volume(context);
    const struct gsi_item_stats_key *key = index ? gsi_item_stats_index(stats, index->name) : &stats->primary;
    if (!key)
        return (struct gsi_volume){0};
    double scale = sample_scale(stats);
    return (struct gsi_volume){(double)key->eligible * scale, (double)key->bytes * scale,
                               (double)key->write_units * scale, (double)key->rewritten_units * scale,
                               hot_share(stats, key)};
}

double gsi_source_export_bytes(const struct gsi_plan_context *context)
{
    const struct gsi_item_stats *stats = context->plan->stats;
    struct gsi_volume source = gsi_source_volume(context);
    if (!stats)
        return source.bytes * JSON_FACTOR + source.items * JSON_BYTES_AN_ITEM;
    return (double)stats->json_bytes * sample_scale(stats) + source.items * (double)strlen("{\"Item\":}\n");
}

/* The items were not checked against an LSI that is dropped, so that one is taken from its description. */
static struct gsi_volume source_lsis(const struct gsi_plan_context *context)
{
    struct gsi_volume sum = {0};
    size_t i = 0;
    const json_t *described = NULL;
    json_array_foreach (json_object_get(context->source->description, "LocalSecondaryIndexes"), i,
                        described) {
        const char *name = gsi_json_text(described, "IndexName");
        const struct gsi_index *kept = gsi_index_find(&context->plan->result->indexes, name);
        struct gsi_volume volume = {gsi_json_number(described, "ItemCount"),
                                    gsi_json_number(described, "IndexSizeBytes")};
        volume.write_units = units_of(volume.items, volume.bytes);
        if (kept && *kept->status)
            volume = gsi_result_volume(context, kept);
        sum.bytes += volume.bytes;
        sum.write_units += volume.write_units;
    }
    return sum;
}

double gsi_source_units_an_item(const struct gsi_plan_context *context)
{
    struct gsi_volume source = gsi_source_volume(context);
    return fmax((source.write_units + source_lsis(context).write_units) / fmax(source.items, 1), 1);
}

double gsi_source_lsi_bytes(const struct gsi_plan_context *context)
{
    return source_lsis(context).bytes;
}
