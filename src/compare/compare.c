/* An item is left out only if both tables would expire it. One that only its own table will expire is
 * compared like any other, since the other table may keep it, and is excused if it turns out alone. */
#include "compare/compare.h"

#include <math.h>

#include "base/u64_base64.h"
#include "compare/matcher.h"
#include "dataio/scan.h"
#include "item/hash.h"

enum {
    SAVED_BUCKETS = 2048, /* sums can be added together, so a checkpoint needs fewer buckets than the run */
    SAVED_WORDS = 2 * (SAVED_BUCKETS + 1), /* the sums, then the target's digest */
    BUCKETS_MAX = 1024 * 1024,
    ITEMS_PER_BUCKET = 8,
    /* Up to this size the first scans list every key as well, which spares the second ones. */
    SMALL_TABLE_ITEMS = 60000,
};

/* Which of the tables would have expired an item, if it held it. */
enum expiry { KEPT_BY_BOTH, EXPIRED_BY_SOURCE, EXPIRED_BY_TARGET, EXPIRED_BY_BOTH };

struct table_scan {
    struct gsi_compare *compare;
    struct gsi_paced_table *paced;
    struct gsi_scan *scan;
    uint64_t items[EXPIRED_BY_BOTH]; /* by expiry */
    uint64_t earlier_items;          /* kept by both, and counted by an earlier run */
};

struct gsi_compare {
    struct gsi_compare_spec spec;
    struct gsi_mapping mapping;
    struct gsi_matcher matcher;
    struct table_scan source;
    struct table_scan target;
    bool scanned;
    json_t *final_checkpoint; /* set once the first scans are over */
    struct gsi_digest target_digest;
    bool *in_target; /* whether the target has any item in a bucket; NULL if not known */

    /* By the service's clock. */
    double began_s;
    double expired_by_s;  /* an item counts as expired if it is by then */
    double next_expiry_s; /* the first after that, of all items seen */
    double moved_s;       /* when either table last did some work */
    double units_used;    /* by then */
    uint64_t expired;     /* by both tables */
};

static double now_s(const struct gsi_compare *compare)
{
    return gsi_client_time(compare->source.paced->client);
}

static void count_item(struct table_scan *table, double source_expiry_s, double target_expiry_s)
{
    struct gsi_compare *compare = table->compare;
    bool by_source = source_expiry_s <= compare->expired_by_s;
    bool by_target = target_expiry_s <= compare->expired_by_s;
    if (by_source && by_target)
        compare->expired++;
    else
        table->items[by_source ? EXPIRED_BY_SOURCE : by_target ? EXPIRED_BY_TARGET : KEPT_BY_BOTH]++;
    if (!by_source)
        compare->next_expiry_s = GSI_MIN(compare->next_expiry_s, source_expiry_s);
    if (!by_target)
        compare->next_expiry_s = GSI_MIN(compare->next_expiry_s, target_expiry_s);
}

/* Hands a key that only one table has to `on_alone`, unless that table will expire the item. */
static void report_alone(const struct gsi_compare *compare, const struct gsi_entry *entry,
                         struct gsi_digest id)
{
    if (entry->expiry_s > now_s(compare))
        (entry->expected ? compare->spec.on_source_only : compare->spec.on_target_only)(compare->spec.user,
                                                                                        id);
}

static void on_item(void *user, const struct gsi_item *item)
{
    struct table_scan *table = user;
    struct gsi_compare *compare = table->compare;
    struct gsi_mapping *mapping = &compare->mapping;
    bool is_source = table == &compare->source;
    bool first_pass = !compare->matcher.second_pass;
    double source_expiry_s = gsi_mapping_source_expiry_s(mapping, item, compare->began_s);
    if (is_source)
        item = gsi_mapping_apply(mapping, item);
    else if (first_pass && compare->spec.mode == GSI_COMPARE_CONTENT)
        compare->target_digest = gsi_hash_add(compare->target_digest, item->digest);
    double target_expiry_s = gsi_mapping_target_expiry_s(mapping, item, compare->began_s);
    if (first_pass)
        count_item(table, source_expiry_s, target_expiry_s);
    if (compare->spec.mode == GSI_COMPARE_COUNT ||
        GSI_MAX(source_expiry_s, target_expiry_s) <= compare->expired_by_s)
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
    entry.expiry_s = (uint32_t)fmin(fmax(ceil(is_source ? source_expiry_s : target_expiry_s), 0), UINT32_MAX);
    if (compare->in_target && !first_pass && is_source && !compare->in_target[bucket]) {
        report_alone(compare, &entry, id);
    } else {
        entry.keys = gsi_mapping_keys(mapping, item);
        gsi_matcher_list(&compare->matcher, id, &entry);
    }
}

static bool only_counts(const struct gsi_compare *compare)
{
    const struct gsi_route *route = compare->spec.route;
    return compare->spec.mode == GSI_COMPARE_COUNT && !route->source_ttl && !route->target_ttl;
}

static void start_scan(struct table_scan *table, const json_t *resume)
{
    struct gsi_skimmer *skimmer = only_counts(table->compare) ? NULL : table->compare->mapping.skimmer;
    gsi_scan_free(table->scan);
    table->scan = gsi_scan_new(&(struct gsi_scan_spec){
        .paced = table->paced, .resume = resume, .skimmer = skimmer, .on_item = on_item, .user = table});
}

static json_t *save_table_ttl(const struct table_scan *table, const char *attribute)
{
    return json_pack("{s:s?,s:I,s:I}", "attribute", attribute, "expired_by_source",
                     (json_int_t)table->items[EXPIRED_BY_SOURCE], "expired_by_target",
                     (json_int_t)table->items[EXPIRED_BY_TARGET]);
}

static void load_table(struct table_scan *table, const json_t *items, const json_t *ttl)
{
    table->earlier_items = (uint64_t)json_integer_value(items);
    table->items[EXPIRED_BY_SOURCE] = (uint64_t)gsi_json_integer(ttl, "expired_by_source");
    table->items[EXPIRED_BY_TARGET] = (uint64_t)gsi_json_integer(ttl, "expired_by_target");
}

/* 0.1.0 saved no attributes, and let either table's excuse the items of both. */
static bool has_same_ttl(const struct gsi_route *route, const json_t *saved)
{
    if (!json_object_get(saved, "source_ttl"))
        return !gsi_json_integer(saved, "expired");
    return strcmp(gsi_json_text(saved, "source_ttl.attribute"), route->source_ttl ? route->source_ttl : "") ==
               0 &&
           strcmp(gsi_json_text(saved, "target_ttl.attribute"), route->target_ttl ? route->target_ttl : "") ==
               0;
}

static bool load(struct gsi_compare *compare, const json_t *saved)
{
    size_t count = 0;
    uint64_t *words = gsi_u64_base64_load(json_object_get(saved, "sums"), &count);
    bool usable = count == SAVED_WORDS && gsi_json_integer(saved, "mode") == compare->spec.mode &&
                  has_same_ttl(compare->spec.route, saved);
    if (usable) {
        compare->matcher = gsi_matcher_of(compare->source.paced->task, SAVED_BUCKETS, false);
        memcpy(compare->matcher.sums, words, SAVED_BUCKETS * sizeof(struct gsi_digest));
        compare->target_digest = (struct gsi_digest){words[count - 2], words[count - 1]};
        compare->began_s = gsi_json_number(saved, "began_at");
        compare->expired_by_s = fmax(compare->began_s, gsi_json_number(saved, "expired_by"));
        compare->moved_s = fmax(compare->began_s, gsi_json_number(saved, "saved_at"));
        if (json_object_get(saved, "next_expiry"))
            compare->next_expiry_s = gsi_json_number(saved, "next_expiry");
        compare->expired = (uint64_t)gsi_json_integer(saved, "expired");
        load_table(&compare->source, json_object_get(saved, "source_items"),
                   json_object_get(saved, "source_ttl"));
        load_table(&compare->target, json_object_get(saved, "target_items"),
                   json_object_get(saved, "target_ttl"));
    }
    free(words);
    return usable;
}

static void start_afresh(struct gsi_compare *compare, double expiry_lead_s)
{
    const struct gsi_route *route = compare->spec.route;
    double items = fmax(route->source->items, route->target->items);
    /* The counts may be stale, so even a table that seems small gets many buckets. */
    size_t buckets = gsi_power_of_two(fmax(items / ITEMS_PER_BUCKET, 16 * SAVED_BUCKETS), BUCKETS_MAX);
    compare->matcher = gsi_matcher_of(route->source->task, buckets, items <= SMALL_TABLE_ITEMS);
    compare->began_s = compare->moved_s = floor(now_s(compare));
    compare->expired_by_s = compare->began_s + ceil(expiry_lead_s);
    if (compare->spec.on_source_only)
        compare->in_target = gsi_alloc(buckets, sizeof *compare->in_target);
}

static double units_used(const struct gsi_route *route)
{
    return route->source->reads.used + route->target->reads.used + route->target->writes.used;
}

static void begin(struct gsi_compare *compare, struct gsi_compare_spec spec, double expiry_lead_s)
{
    *compare = (struct gsi_compare){.spec = spec,
                                    .source = {compare, spec.route->source},
                                    .target = {compare, spec.route->target},
                                    .next_expiry_s = INFINITY,
                                    .units_used = units_used(spec.route)};
    compare->spec.resume = NULL;
    gsi_mapping_init(&compare->mapping, spec.route, spec.mode == GSI_COMPARE_CONTENT);
    const json_t *resume = load(compare, spec.resume) ? spec.resume : NULL;
    if (!resume)
        start_afresh(compare, expiry_lead_s);
    start_scan(&compare->source, json_object_get(resume, "source"));
    start_scan(&compare->target, json_object_get(resume, "target"));
}

static void release(struct gsi_compare *compare)
{
    gsi_scan_free(compare->source.scan);
    gsi_scan_free(compare->target.scan);
    json_decref(compare->final_checkpoint);
    gsi_matcher_free(&compare->matcher);
    gsi_mapping_free(&compare->mapping);
    free(compare->in_target);
}

struct gsi_compare *gsi_compare_new(const struct gsi_compare_spec *spec)
{
    struct gsi_compare *compare = gsi_alloc(1, sizeof *compare);
    begin(compare, *spec, 0);
    return compare;
}

void gsi_compare_free(struct gsi_compare *compare)
{
    if (compare)
        release(compare);
    free(compare);
}

static void restart(struct gsi_compare *compare, const char *why, double expiry_lead_s)
{
    gsi_task_note(compare->source.paced->task, GSI_INFO, "comparing %s and %s again from the start, since %s",
                  compare->source.paced->table->label, compare->target.paced->table->label, why);
    release(compare);
    begin(compare, compare->spec, expiry_lead_s);
    if (compare->spec.on_restart)
        compare->spec.on_restart(compare->spec.user);
}

/* Comes before any reply is taken in, so that a machine that wakes up does not seem to have kept moving. */
static void restart_if_stale(struct gsi_compare *compare)
{
    if (!compare->spec.pauses_are_covered && now_s(compare) - compare->moved_s > GSI_COMPARE_PAUSE_S)
        restart(compare, "the comparison stood still for over 15 minutes", 0);
    if (units_used(compare->spec.route) != compare->units_used)
        compare->moved_s = now_s(compare);
    compare->units_used = units_used(compare->spec.route);
}

/* Counts cannot be rechecked by key. An item that expired during the scans may have been deleted from one
 * table in time, and counted in the other. */
static bool counts_may_have_expired(const struct gsi_compare *compare)
{
    struct gsi_compare_totals totals = gsi_compare_totals(compare);
    return compare->spec.mode == GSI_COMPARE_COUNT && totals.source_items != totals.target_items &&
           compare->next_expiry_s <= now_s(compare);
}

bool gsi_compare_step(struct gsi_compare *compare)
{
    restart_if_stale(compare);
    while (!compare->scanned) {
        if (!gsi_spill_is_ready(compare->matcher.listed))
            return false;
        bool source_read = gsi_scan_step(compare->source.scan);
        if (!gsi_scan_step(compare->target.scan) || !source_read)
            return false;
        if (counts_may_have_expired(compare)) {
            restart(compare, "items expired while they were counted",
                    2 * (now_s(compare) - compare->began_s));
            continue;
        }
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
        *suspect = entry.keys;
        if (!entry.alone || !(entry.expected ? spec->on_source_only : spec->on_target_only))
            return true;
        report_alone(compare, &entry, entry.keys.target.id);
    }
    return false;
}

bool gsi_compare_all_taken(const struct gsi_compare *compare)
{
    return compare->scanned && !compare->matcher.listed;
}

static uint64_t kept_items(const struct table_scan *table)
{
    return table->earlier_items +
           (only_counts(table->compare) ? gsi_scan_totals(table->scan).items : table->items[KEPT_BY_BOTH]);
}

struct gsi_compare_totals gsi_compare_totals(const struct gsi_compare *compare)
{
    const uint64_t *source = compare->source.items;
    const uint64_t *target = compare->target.items;
    /* Of the items that only their own table will expire, as many are excused as the other table lacks. */
    uint64_t source_excused =
        source[EXPIRED_BY_SOURCE] - GSI_MIN(source[EXPIRED_BY_SOURCE], target[EXPIRED_BY_SOURCE]);
    uint64_t target_excused =
        target[EXPIRED_BY_TARGET] - GSI_MIN(source[EXPIRED_BY_TARGET], target[EXPIRED_BY_TARGET]);
    struct gsi_scan_totals scanned = gsi_scan_totals(compare->source.scan);
    uint64_t earlier = compare->final_checkpoint ? 0 : compare->source.earlier_items;
    return (struct gsi_compare_totals){
        .source_items = kept_items(&compare->source) + source[EXPIRED_BY_SOURCE] + source[EXPIRED_BY_TARGET] -
                        source_excused,
        .target_items = kept_items(&compare->target) + target[EXPIRED_BY_SOURCE] + target[EXPIRED_BY_TARGET] -
                        target_excused,
        .expired = compare->expired + source_excused + target_excused,
        .target_digest = compare->target_digest,
        .items_read = (double)(earlier + scanned.items),
        .table_items = scanned.table_items};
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

static json_t *save_first_scans(const struct gsi_compare *compare)
{
    const struct gsi_route *route = compare->spec.route;
    /* json_pack gives NULL if either scan has no checkpoint. */
    return json_pack("{s:o,s:o,s:i,s:I,s:I,s:I,s:I,s:I,s:o,s:o,s:o}", "source",
                     gsi_scan_checkpoint(compare->source.scan), "target",
                     gsi_scan_checkpoint(compare->target.scan), "mode", (int)compare->spec.mode, "began_at",
                     (json_int_t)compare->began_s, "expired_by", (json_int_t)compare->expired_by_s, "expired",
                     (json_int_t)compare->expired, "source_items", (json_int_t)kept_items(&compare->source),
                     "target_items", (json_int_t)kept_items(&compare->target), "source_ttl",
                     save_table_ttl(&compare->source, route->source_ttl), "target_ttl",
                     save_table_ttl(&compare->target, route->target_ttl), "sums", save_sums(compare));
}

json_t *gsi_compare_checkpoint(const struct gsi_compare *compare)
{
    json_t *saved =
        compare->final_checkpoint ? json_copy(compare->final_checkpoint) : save_first_scans(compare);
    if (compare->next_expiry_s < UINT32_MAX)
        json_object_set_new(saved, "next_expiry", json_integer((json_int_t)compare->next_expiry_s));
    /* Not the time now: a machine that wakes up only to be stopped must not make a stale comparison look
     * fresh. */
    json_object_set_new(saved, "saved_at", json_integer((json_int_t)compare->moved_s));
    return saved;
}

bool gsi_compare_checkpoints_level(const json_t *a, const json_t *b)
{
    static const char *const members[] = {"began_at", "source", "target"};
    for (size_t i = 0; i < GSI_COUNT(members); i++)
        if (!json_equal(json_object_get(a, members[i]), json_object_get(b, members[i])))
            return false;
    return true;
}
