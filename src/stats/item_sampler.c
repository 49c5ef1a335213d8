#include "stats/item_sampler.h"

#include <math.h>

#include "stats/item_stats_json.h"

enum { MAX_SAMPLE_ITEMS = 20000, MIN_SAMPLE_ITEMS = 2000, SAMPLE_SECONDS = 5, FEW_ITEMS = 200 };

/* The table's statistics may be hours old, so a sample that was sized by them is also ended by the clock. */
enum { SAMPLE_CUTOFF_MS = 10000, SAMPLES_PER_TIME_LIMIT = 3 };

struct gsi_item_sampler {
    struct gsi_task *task;
    struct gsi_item_stats *stats;
    struct gsi_scan_spec spec;
    struct gsi_scan *scan; /* NULL once read */
    json_t *final_position;
    uint64_t most_key_bytes;
    struct gsi_spill *keys; /* NULL once searched for collisions, or if not wanted */
    uint64_t cutoff_ms;     /* 0 for none */
};

/* As many items as the read budget gives in a few seconds. */
static uint64_t sample_size(const struct gsi_paced_table *paced)
{
    const struct gsi_table *table = paced->table;
    if (table->item_count <= 0 || table->size_bytes <= 0)
        return MAX_SAMPLE_ITEMS;
    const struct gsi_budget *budget = &paced->reads.budget;
    double units = gsi_budget_first_burst(budget) + SAMPLE_SECONDS * budget->units_per_s;
    double items = units * 4096 * (double)table->item_count / (double)table->size_bytes;
    return (uint64_t)GSI_CLAMP(items, MIN_SAMPLE_ITEMS, MAX_SAMPLE_ITEMS);
}

static void on_item(void *user, const struct gsi_item *item)
{
    struct gsi_item_sampler *sampler = user;
    bool has_room = sampler->keys && gsi_spill_has_room(sampler->keys, sampler->most_key_bytes);
    sampler->stats->may_hide_collisions |= sampler->keys && !has_room;
    gsi_item_stats_add(sampler->stats, item, has_room ? sampler->keys : NULL);
}

struct gsi_item_sampler *gsi_item_sampler_new(struct gsi_paced_table *paced, struct gsi_item_stats *stats,
                                              enum gsi_sample_depth depth)
{
    struct gsi_item_sampler *sampler = gsi_alloc(1, sizeof *sampler);
    struct gsi_scan_spec spec = {
        .paced = paced, .skimmer = stats->skimmer, .on_item = on_item, .user = sampler};
    sampler->task = gsi_client_task(paced->client);
    sampler->stats = stats;
    stats->spool = sampler->task->spool;
    stats->sampled = depth <= GSI_SAMPLE_SOME;
    if (depth == GSI_SAMPLE_UNIQUE) {
        sampler->keys = gsi_spill_new(sampler->task);
        if (stats->spool)
            gsi_spill_keep_all(sampler->keys);
        sampler->most_key_bytes = gsi_spill_most_bytes();
    }
    if (stats->sampled) {
        spec.sample_items = depth == GSI_SAMPLE_FEW ? FEW_ITEMS : sample_size(paced);
        sampler->cutoff_ms = gsi_task_now_ms(sampler->task) + SAMPLE_CUTOFF_MS;
    }
    sampler->spec = spec;
    sampler->scan = gsi_scan_new(&spec);
    return sampler;
}

void gsi_item_sampler_limit(struct gsi_item_sampler *sampler, uint64_t time_limit_ms, const json_t *saved)
{
    struct gsi_item_stats *stats = sampler->stats;
    if (stats->sampled && time_limit_ms)
        sampler->cutoff_ms = GSI_MIN(sampler->cutoff_ms,
                                     gsi_task_now_ms(sampler->task) + time_limit_ms / SAMPLES_PER_TIME_LIMIT);
    if (stats->sampled || !gsi_item_stats_load(stats, json_object_get(saved, "stats")))
        return;
    /* The keys that the earlier runs read are gone. */
    stats->may_hide_collisions = sampler->keys && !gsi_json_flag(saved, "collisions_known");
    struct gsi_scan_spec spec = sampler->spec;
    spec.resume = json_object_get(saved, "position");
    gsi_scan_free(sampler->scan);
    sampler->scan = gsi_scan_new(&spec);
}

json_t *gsi_item_sampler_checkpoint(const struct gsi_item_sampler *sampler)
{
    struct gsi_item_stats *stats = sampler->stats;
    json_t *position =
        sampler->scan ? gsi_scan_checkpoint(sampler->scan) : json_incref(sampler->final_position);
    bool known = !stats->may_hide_collisions && (!stats->items || (!sampler->scan && !sampler->keys));
    return position ? json_pack("{s:o,s:o,s:b}", "position", position, "stats", gsi_item_stats_save(stats),
                                "collisions_known", known)
                    : NULL;
}

void gsi_item_sampler_free(struct gsi_item_sampler *sampler)
{
    if (!sampler)
        return;
    gsi_scan_free(sampler->scan);
    gsi_spill_free(sampler->keys);
    json_decref(sampler->final_position);
    free(sampler);
}

static bool has_seen_enough(struct gsi_item_sampler *sampler)
{
    return sampler->cutoff_ms && sampler->stats->items && gsi_task_reached(sampler->task, sampler->cutoff_ms);
}

static bool read_items(struct gsi_item_sampler *sampler)
{
    if (!sampler->scan)
        return true;
    bool ended = gsi_spill_is_ready(sampler->keys) && gsi_scan_step(sampler->scan);
    struct gsi_scan_totals totals = gsi_scan_totals(sampler->scan);
    sampler->stats->complete = totals.complete;
    sampler->stats->coverage = totals.coverage;
    sampler->stats->rough = totals.rough;
    sampler->stats->table_items =
        fmax(totals.complete ? 0 : totals.table_items, (double)sampler->stats->items);
    if (gsi_task_failed(sampler->task) || !(ended || has_seen_enough(sampler)))
        return false;
    sampler->final_position = gsi_scan_checkpoint(sampler->scan);
    gsi_scan_free(sampler->scan);
    sampler->scan = NULL;
    return true;
}

static bool find_collisions(struct gsi_item_sampler *sampler)
{
    while (sampler->keys) {
        struct gsi_spill_group group;
        enum gsi_spill_status status = gsi_spill_next(sampler->keys, &group);
        if (status == GSI_SPILL_WAIT)
            return false;
        if (status == GSI_SPILL_GROUP) {
            gsi_item_stats_add_group(sampler->stats, &group);
        } else {
            gsi_spill_free(sampler->keys);
            sampler->keys = NULL;
        }
    }
    return true;
}

bool gsi_item_sampler_step(struct gsi_item_sampler *sampler)
{
    return read_items(sampler) && find_collisions(sampler);
}

bool gsi_item_peek_step(struct gsi_item_peek *peek, struct gsi_paced_table *paced)
{
    if (!peek->stats) {
        peek->stats = gsi_item_stats_new(paced->table, paced->table, NULL, false);
        peek->sampler = gsi_item_sampler_new(paced, peek->stats, GSI_SAMPLE_FEW);
    }
    return gsi_item_sampler_step(peek->sampler);
}

void gsi_item_peek_free(struct gsi_item_peek *peek)
{
    gsi_item_sampler_free(peek->sampler);
    gsi_item_stats_free(peek->stats);
    *peek = (struct gsi_item_peek){0};
}
