#include "plan/skew.h"

#include <math.h>

#include "plan/finding.h"
#include "table/throughput.h"

enum {
    /* Fewer would let chance decide. */
    TELLING_ITEMS = 100,
    TELLING_HITS = 8,
    PREVIEWED_KEYS = 5,
};

struct write_rate {
    double units_per_s;
    const char *source;
};

/* What the table is seen to take, or else what it is set up to take. */
static struct write_rate write_rate_of(const struct gsi_plan_context *context)
{
    const struct gsi_throughput *throughput = &context->source->throughput;
    struct gsi_traffic_summary seen = {0};
    if (context->traffic)
        seen = gsi_traffic_of(context->traffic, NULL, GSI_TRAFFIC_WRITES);
    if (seen.known)
        return (struct write_rate){seen.peak_per_s, "its peak in the last day"};
    if (!context->source->on_demand)
        return (struct write_rate){(double)throughput->provisioned.write, "its provisioned capacity"};
    double units = (double)GSI_MAX(throughput->warm.write, GSI_NEW_TABLE_WARM_WRITES);
    return (struct write_rate){throughput->cap.write > 0 ? fmin(units, (double)throughput->cap.write) : units,
                               "what it takes on demand, since CloudWatch shows no rate"};
}

struct heaviest {
    double share;
    struct gsi_span example;
};

/* The census is exact, but covers only the first keys of this run. The other count never errs upwards. */
static struct heaviest heaviest_of(const struct gsi_item_stats_key *key)
{
    const struct gsi_heavy_hitter *top = gsi_heavy_hitters_top(&key->busiest);
    struct heaviest heaviest = {0};
    struct gsi_heavy_key counted;
    if (top->hits >= TELLING_HITS)
        heaviest = (struct heaviest){(double)top->hits / (double)key->eligible, gsi_buf_span(&top->label)};
    if (gsi_key_census_heaviest(&key->census, &counted, 1) && counted.items >= TELLING_HITS &&
        counted.items > top->hits)
        heaviest = (struct heaviest){(double)counted.items / (double)key->eligible, counted.example};
    return heaviest;
}

/* Writes are taken to fall on all items alike. */
void gsi_judge_skew(const struct gsi_item_judgement *check, const struct gsi_item_stats_key *key)
{
    if (!key->gets_new_values || key->eligible < TELLING_ITEMS || (key->index && key->index->local))
        return;
    struct heaviest heaviest = heaviest_of(key);
    struct write_rate rate = write_rate_of(check->context);
    double units =
        heaviest.share * rate.units_per_s * (double)key->write_units / (double)check->stats->write_units;
    if (units <= GSI_PARTITION_WRITES_PER_S)
        return;
    gsi_finding_warn(
        check->findings, "skewed_key",
        "%s%s is skewed: %.0f%% of its items have the same partition key as the item %.*s. "
        "When the table takes %.0f write units a second (%s), that key gets about %.0f. One "
        "partition takes 1,000, and a full one throttles the table's writes. Spread the key "
        "with a suffix such as {id|bucket:%.0f}, where id is an attribute that differs among those items",
        key->index ? "the index " : "the new key", key->index ? key->index->name : "", 100 * heaviest.share,
        (int)heaviest.example.size, heaviest.example.data, rate.units_per_s, rate.source, units,
        ceil(2 * units / GSI_PARTITION_WRITES_PER_S));
}

static void add_heaviest(const struct gsi_item_stats_key *key, json_t *list)
{
    struct gsi_heavy_key heaviest[PREVIEWED_KEYS];
    size_t count = gsi_key_census_heaviest(&key->census, heaviest, GSI_COUNT(heaviest));
    json_t *keys = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(keys, json_pack("{s:o,s:I,s:f}", "key", gsi_json_parse(heaviest[i].value),
                                              "items", (json_int_t)heaviest[i].items, "share",
                                              (double)heaviest[i].items / (double)key->census.items));
    json_array_append_new(list, json_pack("{s:s*,s:I,s:o}", "index", key->index ? key->index->name : NULL,
                                          "items", (json_int_t)key->census.items, "keys", keys));
}

json_t *gsi_plan_preview(const struct gsi_plan_context *context)
{
    const struct gsi_item_stats *stats = context->plan->stats;
    if (!stats || !stats->preview)
        return NULL;
    json_t *heaviest = json_array();
    if (stats->primary.gets_new_values)
        add_heaviest(&stats->primary, heaviest);
    for (size_t i = 0; i < stats->table->indexes.count; i++)
        if (stats->indexes[i].gets_new_values)
            add_heaviest(&stats->indexes[i], heaviest);
    return json_pack("{s:o,s:o}", "items", gsi_preview_items(stats->preview), "heaviest", heaviest);
}
