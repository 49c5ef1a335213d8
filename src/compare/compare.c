#include "compare/compare.h"

#include <math.h>

#include "base/u64_base64.h"
#include "dataio/scan.h"
#include "dataio/spill.h"

enum {
    SAVED_BUCKETS = 2048, /* sums fold, so a checkpoint can be coarser than the run */
    BUCKETS_MAX = 1024 * 1024,
    ITEMS_PER_BUCKET = 8,
    /* Up to this size the first scans list every key as well, which spares the second ones. */
    SMALL_TABLE_ITEMS = 60000,
};

enum stage { SUMMING, LISTING, TAKING, FINISHED };

struct half {
    struct gsi_compare *compare;
    bool is_source;
    struct gsi_scan *scan;
    json_t *finished_scan; /* the checkpoint of the first scan, once that is over */
    uint64_t items;
    uint64_t earlier_items; /* counted by an earlier run */
};

/* What is listed for an item, before its packed subject. */
struct listing {
    struct gsi_digest digest;
    uint64_t is_source;
};

struct gsi_compare {
    struct gsi_compare_spec spec;
    struct gsi_task *task;
    struct gsi_mapping mapping;
    enum stage stage;
    struct half source;
    struct half target;
    double began_s; /* what had expired by then is left out */
    uint64_t expired;
    struct gsi_digest target_digest;

    struct gsi_digest *sums;
    bool *in_target; /* by bucket; NULL if not known */
    size_t bucket_mask;

    struct gsi_spill *spill; /* while summing, NULL once it would not hold every key */
    struct gsi_buf record;
    struct gsi_spill_group group;
    size_t group_left; /* payloads of `group` that are still to be taken as suspects */
};

static struct gsi_digest sum_of(struct gsi_digest a, struct gsi_digest b, bool add)
{
    return add ? (struct gsi_digest){a.low + b.low, a.high + b.high}
               : (struct gsi_digest){a.low - b.low, a.high - b.high};
}

static bool is_zero(struct gsi_digest digest)
{
    return !digest.low && !digest.high;
}

static void list_item(struct gsi_compare *compare, const struct half *half, const struct gsi_item *item,
                      struct gsi_digest id, struct gsi_digest digest)
{
    struct gsi_item_keys keys = gsi_mapping_keys(&compare->mapping, item);
    compare->record.size = 0;
    gsi_buf_add(&compare->record, &(struct listing){digest, half->is_source}, sizeof(struct listing));
    gsi_item_keys_pack(&keys, &compare->record);
    gsi_spill_add(compare->spill, id, gsi_buf_span(&compare->record));
}

static void sum_item(struct gsi_compare *compare, struct half *half, const struct gsi_item *item,
                     struct gsi_digest id, struct gsi_digest digest)
{
    size_t bucket = id.low & compare->bucket_mask;
    compare->sums[bucket] = sum_of(compare->sums[bucket], digest, half->is_source);
    if (compare->in_target && !half->is_source)
        compare->in_target[bucket] = true;
    if (compare->spill && !gsi_spill_has_room(compare->spill)) {
        gsi_spill_free(compare->spill);
        compare->spill = NULL;
    }
    if (compare->spill)
        list_item(compare, half, item, id, digest);
}

static void on_item(void *user, const struct gsi_item *item)
{
    struct half *half = user;
    struct gsi_compare *compare = half->compare;
    struct gsi_mapping *mapping = &compare->mapping;
    bool summing = compare->stage == SUMMING;
    if (half->is_source)
        item = gsi_mapping_apply(mapping, item);
    else if (summing && compare->spec.mode == GSI_COMPARE_CONTENT)
        compare->target_digest = sum_of(compare->target_digest, item->digest, true);
    if (gsi_mapping_expired(mapping, item, compare->began_s)) {
        compare->expired += summing;
        return;
    }
    half->items += summing;
    if (compare->spec.mode == GSI_COMPARE_COUNT)
        return;

    /* An item without the target's key stands alone, under its own. */
    bool placed = gsi_mapping_has_target_key(mapping, item);
    struct gsi_digest id = gsi_key_id(placed ? &mapping->target_key : &mapping->source_key, item);
    struct gsi_digest digest = compare->spec.mode == GSI_COMPARE_CONTENT ? item->digest : id;
    size_t bucket = id.low & compare->bucket_mask;
    if (summing)
        sum_item(compare, half, item, id, digest);
    else if (is_zero(compare->sums[bucket]))
        return;
    else if (half->is_source && compare->in_target && !compare->in_target[bucket])
        compare->spec.on_source_only(compare->spec.user, id);
    else
        list_item(compare, half, item, id, digest);
}

static bool only_counts(const struct gsi_compare *compare)
{
    return compare->spec.mode == GSI_COMPARE_COUNT && !compare->spec.route->ttl_attribute;
}

static void start_scan(struct gsi_compare *compare, struct half *half, const json_t *resume)
{
    const struct gsi_route *route = compare->spec.route;
    gsi_scan_free(half->scan);
    half->scan = gsi_scan_new(
        &(struct gsi_scan_spec){.paced = half->is_source ? route->source : route->target,
                                .resume = resume,
                                .skimmer = only_counts(compare) ? NULL : compare->mapping.skimmer,
                                .on_item = on_item,
                                .user = half});
}

/* The saved words are the sums, then the target's digest. */
static bool load(struct gsi_compare *compare, const json_t *saved)
{
    size_t count = 0;
    uint64_t *words = gsi_u64_base64_load(json_object_get(saved, "sums"), &count);
    bool usable =
        count == (size_t)2 * (SAVED_BUCKETS + 1) && gsi_json_integer(saved, "mode") == compare->spec.mode;
    if (usable) {
        compare->bucket_mask = SAVED_BUCKETS - 1;
        compare->sums = gsi_alloc(SAVED_BUCKETS, sizeof *compare->sums);
        for (size_t i = 0; i < SAVED_BUCKETS; i++)
            compare->sums[i] = (struct gsi_digest){words[2 * i], words[2 * i + 1]};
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
    /* The counts may be stale, so even a table that seems small gets a fair number. */
    size_t buckets = gsi_power_of_two(fmax(items / ITEMS_PER_BUCKET, 16 * SAVED_BUCKETS), BUCKETS_MAX);
    compare->bucket_mask = buckets - 1;
    compare->sums = gsi_alloc(buckets, sizeof *compare->sums);
    compare->began_s = gsi_client_time(route->source->client);
    if (compare->spec.on_source_only)
        compare->in_target = gsi_alloc(buckets, sizeof *compare->in_target);
    if (items <= SMALL_TABLE_ITEMS)
        compare->spill = gsi_spill_new(compare->task);
}

struct gsi_compare *gsi_compare_new(const struct gsi_compare_spec *spec)
{
    struct gsi_compare *compare = gsi_alloc(1, sizeof *compare);
    compare->spec = *spec;
    compare->task = spec->route->source->task;
    compare->source = (struct half){.compare = compare, .is_source = true};
    compare->target = (struct half){.compare = compare};
    gsi_mapping_init(&compare->mapping, spec->route, spec->mode == GSI_COMPARE_CONTENT);
    const json_t *resume = load(compare, spec->resume) ? spec->resume : NULL;
    if (!resume)
        start_afresh(compare);
    start_scan(compare, &compare->source, json_object_get(resume, "source"));
    start_scan(compare, &compare->target, json_object_get(resume, "target"));
    return compare;
}

void gsi_compare_free(struct gsi_compare *compare)
{
    if (!compare)
        return;
    gsi_scan_free(compare->source.scan);
    gsi_scan_free(compare->target.scan);
    json_decref(compare->source.finished_scan);
    json_decref(compare->target.finished_scan);
    gsi_spill_free(compare->spill);
    gsi_buf_free(&compare->record);
    gsi_mapping_free(&compare->mapping);
    free(compare->sums);
    free(compare->in_target);
    free(compare);
}

static bool any_bucket_differs(const struct gsi_compare *compare)
{
    for (size_t i = 0; i <= compare->bucket_mask; i++)
        if (!is_zero(compare->sums[i]))
            return true;
    return false;
}

static void end_summing(struct gsi_compare *compare)
{
    compare->source.finished_scan = gsi_scan_checkpoint(compare->source.scan);
    compare->target.finished_scan = gsi_scan_checkpoint(compare->target.scan);
    if (!any_bucket_differs(compare)) {
        compare->stage = FINISHED;
    } else if (compare->spill) {
        compare->stage = TAKING;
    } else {
        compare->stage = LISTING;
        compare->spill = gsi_spill_new(compare->task);
        start_scan(compare, &compare->source, NULL);
        start_scan(compare, &compare->target, NULL);
    }
}

bool gsi_compare_step(struct gsi_compare *compare)
{
    while (compare->stage < TAKING) {
        if (!gsi_spill_is_ready(compare->spill))
            return false;
        bool source_read = gsi_scan_step(compare->source.scan);
        if (!gsi_scan_step(compare->target.scan) || !source_read)
            return false;
        if (compare->stage == SUMMING)
            end_summing(compare);
        else
            compare->stage = TAKING;
    }
    return true;
}

static struct listing listing_of(struct gsi_span payload)
{
    struct listing listing;
    memcpy(&listing, payload.data, sizeof listing);
    return listing;
}

static struct gsi_item_keys keys_of(struct gsi_span payload)
{
    return gsi_item_keys_unpack(payload.data + sizeof(struct listing));
}

/* Leaves the group's suspects at the front of its payloads, and returns how many they are. */
static size_t sift_group(struct gsi_compare *compare)
{
    const struct gsi_compare_spec *spec = &compare->spec;
    struct gsi_span *payloads = compare->group.payloads;
    struct listing first = listing_of(payloads[0]);
    if (compare->group.count == 1) {
        void (*on_alone)(void *, struct gsi_digest) =
            first.is_source ? spec->on_source_only : spec->on_target_only;
        if (on_alone)
            on_alone(spec->user, keys_of(payloads[0]).target.id);
        return !on_alone;
    }
    struct listing second = listing_of(payloads[1]);
    if (compare->group.count == 2 && first.is_source != second.is_source &&
        gsi_digest_equal(first.digest, second.digest))
        return 0;
    /* Several source items have one target key only under a new primary key. */
    size_t sources = 0;
    for (size_t i = 0; i < GSI_MIN(compare->group.count, GSI_SPILL_GROUP_MAX); i++)
        if (listing_of(payloads[i]).is_source)
            payloads[sources++] = payloads[i];
    return GSI_MAX(sources, 1);
}

bool gsi_compare_take(struct gsi_compare *compare, struct gsi_item_keys *suspect)
{
    while (compare->stage == TAKING && !compare->group_left) {
        enum gsi_spill_status status = gsi_spill_next(compare->spill, &compare->group);
        if (status == GSI_SPILL_WAIT)
            return false;
        if (status == GSI_SPILL_END)
            compare->stage = FINISHED;
        else
            compare->group_left = sift_group(compare);
    }
    if (!compare->group_left)
        return false;
    *suspect = keys_of(compare->group.payloads[--compare->group_left]);
    return true;
}

bool gsi_compare_all_taken(const struct gsi_compare *compare)
{
    return compare->stage == FINISHED;
}

static uint64_t items_of(const struct half *half)
{
    return half->earlier_items +
           (only_counts(half->compare) ? gsi_scan_totals(half->scan).items : half->items);
}

struct gsi_compare_totals gsi_compare_totals(const struct gsi_compare *compare)
{
    struct gsi_scan_totals source = gsi_scan_totals(compare->source.scan);
    uint64_t earlier = compare->stage == SUMMING ? compare->source.earlier_items : 0;
    return (struct gsi_compare_totals){.source_items = items_of(&compare->source),
                                       .target_items = items_of(&compare->target),
                                       .expired = compare->expired,
                                       .target_digest = compare->target_digest,
                                       .items_read = (double)(earlier + source.items),
                                       .table_items = source.table_items};
}

static json_t *save_sums(const struct gsi_compare *compare)
{
    size_t count = (size_t)2 * (SAVED_BUCKETS + 1);
    uint64_t *words = gsi_alloc(count, sizeof *words);
    for (size_t i = 0; i <= compare->bucket_mask; i++) {
        words[2 * (i % SAVED_BUCKETS)] += compare->sums[i].low;
        words[2 * (i % SAVED_BUCKETS) + 1] += compare->sums[i].high;
    }
    words[count - 2] = compare->target_digest.low;
    words[count - 1] = compare->target_digest.high;
    json_t *saved = gsi_u64_base64_save(words, count);
    free(words);
    return saved;
}

static json_t *save_scan(const struct half *half)
{
    return half->finished_scan ? json_incref(half->finished_scan) : gsi_scan_checkpoint(half->scan);
}

json_t *gsi_compare_checkpoint(const struct gsi_compare *compare)
{
    /* json_pack gives NULL if either scan has no checkpoint. */
    return json_pack("{s:o,s:o,s:i,s:I,s:I,s:I,s:I,s:o}", "source", save_scan(&compare->source), "target",
                     save_scan(&compare->target), "mode", (int)compare->spec.mode, "began_at",
                     (json_int_t)compare->began_s, "expired", (json_int_t)compare->expired, "source_items",
                     (json_int_t)items_of(&compare->source), "target_items",
                     (json_int_t)items_of(&compare->target), "sums", save_sums(compare));
}
