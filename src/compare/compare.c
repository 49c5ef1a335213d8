#include "compare/compare.h"

#include <math.h>

#include "base/u64_base64.h"
#include "compare/matcher.h"
#include "dataio/scan.h"

enum {
    SAVED_BUCKETS = 2048, /* sums can be added together, so a checkpoint needs fewer buckets than the run */
    SAVED_WORDS = 2 * (SAVED_BUCKETS + 1), /* the sums, then the target's digest */
    BUCKETS_MAX = 1024 * 1024,
    ITEMS_PER_BUCKET = 8,
    /* Up to this size the first scans list every key as well, which spares the second ones. */
    SMALL_TABLE_ITEMS = 60000,
};

struct table_scan {
    struct gsi_compare *compare;
    struct gsi_paced_table *paced;
    struct gsi_scan *scan;
    uint64_t items;
    uint64_t earlier_items; /* counted by an earlier run */
};

struct gsi_compare {
    struct gsi_compare_spec spec;
    struct gsi_mapping mapping;
    struct gsi_matcher matcher;
    struct table_scan source;
    struct table_scan target;
    bool scanned;
    json_t *final_checkpoint; /* set once the first scans are over */
    double began_s;           /* items that had expired by then are left out */
    uint64_t expired;
    struct gsi_digest target_digest;
    bool *in_target; /* whether the target has any item in a bucket; NULL if not known */
};

static void on_item(void *user, const struct gsi_item *item)
{
    struct table_scan *table = user;
    struct gsi_compare *compare = table->compare;
    struct gsi_mapping *mapping = &compare->mapping;
    bool is_source = table == &compare->source;
    bool first_pass = !compare->matcher.second_pass;
    if (is_source)
        item = gsi_mapping_apply(mapping, item);
    else if (first_pass && compare->spec.mode == GSI_COMPARE_CONTENT)
        compare->target_digest = gsi_digest_sum(compare->target_digest, item->digest);
    if (gsi_mapping_expired(mapping, item, compare->began_s)) {
        compare->expired += first_pass;
        return;
    }
    table->items += first_pass;
    if (compare->spec.mode == GSI_COMPARE_COUNT)
        return;

    /* An item that lacks the target's key goes under its source key, where it matches nothing. */
    bool placed = gsi_mapping_has_target_key(mapping, item);
    struct gsi_digest id = gsi_key_id(placed ? &mapping->target_key : &mapping->source_key, item);
    struct gsi_entry entry = {compare->spec.mode == GSI_COMPARE_CONTENT ? item->digest : id,
                              .expected = is_source};
    size_t bucket = gsi_matcher_bucket(&compare->matcher, id);
    if (compare->in_target && first_pass && !is_source)
        compare->in_target[bucket] = true;
    if (!gsi_matcher_add(&compare->matcher, id, &entry))
        return;
    if (compare->in_target && !first_pass && is_source && !compare->in_target[bucket]) {
        compare->spec.on_source_only(compare->spec.user, id);
    } else {
        entry.keys = gsi_mapping_keys(mapping, item);
        gsi_matcher_list(&compare->matcher, id, &entry);
    }
}

static bool only_counts(const struct gsi_compare *compare)
{
    return compare->spec.mode == GSI_COMPARE_COUNT && !compare->spec.route->ttl_attribute;
}

static void start_scan(struct table_scan *table, const json_t *resume)
{
    struct gsi_skimmer *skimmer = only_counts(table->compare) ? NULL : table->compare->mapping.skimmer;
    gsi_scan_free(table->scan);
    table->scan = gsi_scan_new(&(struct gsi_scan_spec){
        .paced = table->paced, .resume = resume, .skimmer = skimmer, .on_item = on_item, .user = table});
}

static bool load(struct gsi_compare *compare, const json_t *saved)
{
    size_t count = 0;
    uint64_t *words = gsi_u64_base64_load(json_object_get(saved, "sums"), &count);
    bool usable = count == SAVED_WORDS && gsi_json_integer(saved, "mode") == compare->spec.mode;
    if (usable) {
        compare->matcher = gsi_matcher_of(compare->source.paced->task, SAVED_BUCKETS, false);
        memcpy(compare->matcher.sums, words, SAVED_BUCKETS * sizeof(struct gsi_digest));
        compare->target_digest = (struct gsi_digest){words[count - 2], words[count - 1]};
        compare->began_s = gsi_json_number(saved, "began_at");
        compare->expired = (uint64_t)gsi_json_integer(saved, "expired");
        compare->source.earlier_items = (uint64_t)gsi_json_integer(saved, "source_items");
        compare->target.earlier_items = (uint64_t)gsi_json_integer(saved, "target_items");
    }
    free(words);
    return usable;
}

static void start_afresh(struct gsi_compare *compare)
{
    const struct gsi_route *route = compare->spec.route;
    double items = fmax(route->source->items, route->target->items);
    /* The counts may be stale, so even a table that seems small gets many buckets. */
    size_t buckets = gsi_power_of_two(fmax(items / ITEMS_PER_BUCKET, 16 * SAVED_BUCKETS), BUCKETS_MAX);
    compare->matcher = gsi_matcher_of(route->source->task, buckets, items <= SMALL_TABLE_ITEMS);
    compare->began_s = gsi_client_time(route->source->client);
    if (compare->spec.on_source_only)
        compare->in_target = gsi_alloc(buckets, sizeof *compare->in_target);
}

struct gsi_compare *gsi_compare_new(const struct gsi_compare_spec *spec)
{
    struct gsi_compare *compare = gsi_alloc(1, sizeof *compare);
    compare->spec = *spec;
    compare->source = (struct table_scan){compare, spec->route->source};
    compare->target = (struct table_scan){compare, spec->route->target};
    gsi_mapping_init(&compare->mapping, spec->route, spec->mode == GSI_COMPARE_CONTENT);
    const json_t *resume = load(compare, spec->resume) ? spec->resume : NULL;
    if (!resume)
        start_afresh(compare);
    start_scan(&compare->source, json_object_get(resume, "source"));
    start_scan(&compare->target, json_object_get(resume, "target"));
    return compare;
}

void gsi_compare_free(struct gsi_compare *compare)
{
    if (!compare)
        return;
    gsi_scan_free(compare->source.scan);
    gsi_scan_free(compare->target.scan);
    json_decref(compare->final_checkpoint);
    gsi_matcher_free(&compare->matcher);
    gsi_mapping_free(&compare->mapping);
    free(compare->in_target);
    free(compare);
}

bool gsi_compare_step(struct gsi_compare *compare)
{
    while (!compare->scanned) {
        if (!gsi_spill_is_ready(compare->matcher.listed))
            return false;
        bool source_read = gsi_scan_step(compare->source.scan);
        if (!gsi_scan_step(compare->target.scan) || !source_read)
            return false;
        if (!compare->final_checkpoint)
            compare->final_checkpoint = gsi_compare_checkpoint(compare);
        compare->scanned = !gsi_matcher_needs_another_pass(&compare->matcher);
        if (!compare->scanned) {
            start_scan(&compare->source, NULL);
            start_scan(&compare->target, NULL);
        }
    }
    return true;
}

bool gsi_compare_take(struct gsi_compare *compare, struct gsi_item_keys *suspect)
{
    const struct gsi_compare_spec *spec = &compare->spec;
    struct gsi_entry entry;
    while (compare->scanned && gsi_matcher_take(&compare->matcher, &entry)) {
        void (*on_alone)(void *, struct gsi_digest) =
            entry.expected ? spec->on_source_only : spec->on_target_only;
        *suspect = entry.keys;
        if (!entry.alone || !on_alone)
            return true;
        on_alone(spec->user, entry.keys.target.id);
    }
    return false;
}

bool gsi_compare_all_taken(const struct gsi_compare *compare)
{
    return compare->scanned && !compare->matcher.listed;
}

static uint64_t items_of(const struct table_scan *table)
{
    return table->earlier_items +
           (only_counts(table->compare) ? gsi_scan_totals(table->scan).items : table->items);
}

struct gsi_compare_totals gsi_compare_totals(const struct gsi_compare *compare)
{
    struct gsi_scan_totals source = gsi_scan_totals(compare->source.scan);
    uint64_t earlier = compare->final_checkpoint ? 0 : compare->source.earlier_items;
    return (struct gsi_compare_totals){.source_items = items_of(&compare->source),
                                       .target_items = items_of(&compare->target),
                                       .expired = compare->expired,
                                       .target_digest = compare->target_digest,
                                       .items_read = (double)(earlier + source.items),
                                       .table_items = source.table_items};
}

static json_t *save_sums(const struct gsi_compare *compare)
{
    uint64_t words[SAVED_WORDS] = {[SAVED_WORDS - 2] = compare->target_digest.low,
                                   compare->target_digest.high};
    for (size_t i = 0; i < compare->matcher.buckets; i++) {
        words[2 * (i % SAVED_BUCKETS)] += compare->matcher.sums[i].low;
        words[2 * (i % SAVED_BUCKETS) + 1] += compare->matcher.sums[i].high;
    }
    return gsi_u64_base64_save(words, SAVED_WORDS);
}

json_t *gsi_compare_checkpoint(const struct gsi_compare *compare)
{
    if (compare->final_checkpoint)
        return json_copy(compare->final_checkpoint);
    /* json_pack gives NULL if either scan has no checkpoint. */
    return json_pack("{s:o,s:o,s:i,s:I,s:I,s:I,s:I,s:o}", "source", gsi_scan_checkpoint(compare->source.scan),
                     "target", gsi_scan_checkpoint(compare->target.scan), "mode", (int)compare->spec.mode,
                     "began_at", (json_int_t)compare->began_s, "expired", (json_int_t)compare->expired,
                     "source_items", (json_int_t)items_of(&compare->source), "target_items",
                     (json_int_t)items_of(&compare->target), "sums", save_sums(compare));
}
