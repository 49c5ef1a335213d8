/* An item is left out only if both tables would expire it. One that only its own table will expire is
 * compared like any other, since the other table may keep it, and is excused if it turns out alone. */
#include "compare/compare.h"

#include <math.h>

#include "compare/entry_list.h"
#include "dataio/probe.h"

/* Which of the tables would have expired an item, if it held it. */
enum expiry { KEPT_BY_BOTH, EXPIRED_BY_SOURCE, EXPIRED_BY_TARGET, EXPIRED_BY_BOTH, EXPIRIES };

enum { SOURCE, TARGET };

static const char *const ITEMS_MEMBERS[] = {"source_items", "target_items"};
static const char *const TTL_MEMBERS[] = {"source_ttl", "target_ttl"};

struct gsi_compare {
    struct gsi_compare_spec spec;
    struct gsi_mapping mapping;
    struct gsi_compared_scan scans[2];
    struct gsi_sieve *sieve;
    bool target_only;
    struct gsi_probe probe;
    uint64_t items[2][EXPIRIES]; /* by table */
    uint64_t source_keys;

    /* By the service's clock. */
    double began_s;
    double expired_by_s;  /* an item counts as expired if it is by then */
    double next_expiry_s; /* the first after that, of all items seen */
};

static double now_s(const struct gsi_compare *compare)
{
    return gsi_client_time(compare->spec.route->source->client);
}

static enum expiry judge_expiry(struct gsi_compare *compare, double source_expiry_s, double target_expiry_s)
{
    bool by_source = source_expiry_s <= compare->expired_by_s;
    bool by_target = target_expiry_s <= compare->expired_by_s;
    if (!by_source)
        compare->next_expiry_s = GSI_MIN(compare->next_expiry_s, source_expiry_s);
    if (!by_target)
        compare->next_expiry_s = GSI_MIN(compare->next_expiry_s, target_expiry_s);
    return (by_source ? EXPIRED_BY_SOURCE : KEPT_BY_BOTH) | (by_target ? EXPIRED_BY_TARGET : KEPT_BY_BOTH);
}

static void on_item(void *user, size_t scan, const struct gsi_item *item, struct gsi_entry_queue *page)
{
    struct gsi_compare *compare = user;
    struct gsi_mapping *mapping = &compare->mapping;
    struct gsi_entry entry = {.expected = scan == SOURCE && !compare->target_only};
    double source_expiry_s = gsi_mapping_source_expiry_s(mapping, item, compare->began_s);
    if (entry.expected)
        item = gsi_mapping_apply(mapping, item);
    entry.breaks_signature = entry.expected && mapping->breaks_signature;
    double target_expiry_s = gsi_mapping_target_expiry_s(mapping, item, compare->began_s);
    entry.tally = (uint8_t)judge_expiry(compare, source_expiry_s, target_expiry_s);
    entry.ignored = entry.tally == EXPIRED_BY_BOTH || compare->spec.mode == GSI_COMPARE_COUNT;
    if (compare->spec.mode != GSI_COMPARE_COUNT) {
        double expiry_s = entry.expected ? source_expiry_s : target_expiry_s;
        entry.expiry_s = expiry_s < UINT32_MAX ? (uint32_t)fmax(ceil(expiry_s), 0) : UINT32_MAX;
        entry.keys = gsi_mapping_keys(mapping, item);
        /* An item that lacks the target's key goes under its source key, where it matches nothing. */
        entry.id = entry.keys.target.json.size ? entry.keys.target.id : entry.keys.source.id;
        entry.digest = compare->spec.mode == GSI_COMPARE_CONTENT ? item->digest : entry.id;
    }
    if (gsi_sieve_needs_partitions(compare->sieve))
        entry.partition = (uint32_t)gsi_key_partition_id(&mapping->source_key, item).low;
    gsi_entry_queue_push(page, &entry);
}

static void count(void *user, const struct gsi_entry *entry)
{
    struct gsi_compare *compare = user;
    compare->items[entry->expected ? SOURCE : TARGET][entry->tally]++;
    if (entry->expected && !entry->ignored)
        compare->source_keys += entry->id.low;
    if (entry->breaks_signature && !entry->ignored)
        compare->spec.on_signed(compare->spec.user, &entry->keys);
}

static bool only_counts(const struct gsi_compare *compare)
{
    const struct gsi_route *route = compare->spec.route;
    return compare->spec.mode == GSI_COMPARE_COUNT && !route->source_ttl && !route->target_ttl;
}

static uint64_t kept_items(const struct gsi_compare *compare, size_t table)
{
    return compare->items[table][KEPT_BY_BOTH] +
           (only_counts(compare) ? gsi_sieve_items_read(compare->sieve, table) : 0);
}

static const char *ttl_of(const struct gsi_route *route, size_t table)
{
    return table == SOURCE ? route->source_ttl : route->target_ttl;
}

static void save_counts(void *user, json_t *saved)
{
    const struct gsi_compare *compare = user;
    uint64_t expired = compare->items[SOURCE][EXPIRED_BY_BOTH] + compare->items[TARGET][EXPIRED_BY_BOTH];
    json_object_update_new(
        saved, json_pack("{s:i,s:b,s:I,s:I,s:I}", "mode", (int)compare->spec.mode, "target_only",
                         compare->target_only, "began_at", (json_int_t)compare->began_s, "expired_by",
                         (json_int_t)compare->expired_by_s, "expired", (json_int_t)expired));
    if (compare->next_expiry_s < UINT32_MAX)
        json_object_set_new(saved, "next_expiry", json_integer((json_int_t)compare->next_expiry_s));
    for (size_t table = SOURCE; table <= TARGET; table++) {
        const uint64_t *items = compare->items[table];
        json_object_set_new(saved, ITEMS_MEMBERS[table],
                            json_integer((json_int_t)kept_items(compare, table)));
        json_object_set_new(saved, TTL_MEMBERS[table],
                            json_pack("{s:s?,s:I,s:I}", "attribute", ttl_of(compare->spec.route, table),
                                      "expired_by_source", (json_int_t)items[EXPIRED_BY_SOURCE],
                                      "expired_by_target", (json_int_t)items[EXPIRED_BY_TARGET]));
    }
}

/* Adds to what it has, and takes the earlier of each time. */
static void load_counts(struct gsi_compare *compare, const json_t *saved)
{
    double began_s = gsi_json_number(saved, "began_at");
    compare->began_s = fmin(compare->began_s, began_s);
    compare->expired_by_s = fmin(compare->expired_by_s, fmax(began_s, gsi_json_number(saved, "expired_by")));
    if (json_object_get(saved, "next_expiry"))
        compare->next_expiry_s = fmin(compare->next_expiry_s, gsi_json_number(saved, "next_expiry"));
    compare->items[SOURCE][EXPIRED_BY_BOTH] += (uint64_t)gsi_json_integer(saved, "expired");
    for (size_t table = SOURCE; table <= TARGET; table++) {
        const json_t *ttl = json_object_get(saved, TTL_MEMBERS[table]);
        uint64_t *items = compare->items[table];
        items[KEPT_BY_BOTH] += (uint64_t)gsi_json_integer(saved, ITEMS_MEMBERS[table]);
        items[EXPIRED_BY_SOURCE] += (uint64_t)gsi_json_integer(ttl, "expired_by_source");
        items[EXPIRED_BY_TARGET] += (uint64_t)gsi_json_integer(ttl, "expired_by_target");
    }
}

bool gsi_compare_accepts(const struct gsi_compare_spec *spec, const json_t *saved)
{
    if (!saved || gsi_json_integer(saved, "mode") != spec->mode ||
        (gsi_json_flag(saved, "target_only") && !spec->tries_target_only))
        return false;
    /* 0.1.0 saved no attributes, and let either table's excuse the items of both. */
    if (!json_object_get(saved, TTL_MEMBERS[SOURCE]))
        return !gsi_json_integer(saved, "expired");
    for (size_t table = SOURCE; table <= TARGET; table++) {
        const char *attribute = ttl_of(spec->route, table);
        if (strcmp(gsi_json_text(json_object_get(saved, TTL_MEMBERS[table]), "attribute"),
                   attribute ? attribute : "") != 0)
            return false;
    }
    return true;
}

static bool save_findings(void *user, json_t *saved)
{
    const struct gsi_compare *compare = user;
    return compare->spec.save_findings(compare->spec.user, saved);
}

static void begin(struct gsi_compare *compare, const json_t *resume, double expiry_lead_s)
{
    const struct gsi_compare_spec *spec = &compare->spec;
    memset(compare->items, 0, sizeof compare->items);
    compare->source_keys = 0;
    compare->began_s = compare->expired_by_s = compare->next_expiry_s = INFINITY;
    compare->target_only = resume ? gsi_json_flag(resume, "target_only") : spec->tries_target_only;
    if (resume) {
        load_counts(compare, resume);
    } else if (!spec->adds_shares) {
        compare->began_s = floor(now_s(compare));
        compare->expired_by_s = compare->began_s + ceil(expiry_lead_s);
    }
    compare->sieve = gsi_sieve_new(&(struct gsi_sieve_spec){
        .scans = {.at = &compare->scans[compare->target_only ? TARGET : SOURCE],
                  .count = compare->target_only ? 1 : 2,
                  .skimmer = only_counts(compare) ? NULL : compare->mapping.skimmer,
                  .share = spec->share,
                  .on_item = on_item,
                  .user = compare},
        .paired = compare->mapping.same_key && spec->mode != GSI_COMPARE_COUNT && !compare->target_only,
        .suspects_all = compare->target_only,
        .adds_shares = spec->adds_shares,
        .saves = spec->saves,
        .resume = resume,
        .time_limit_ms = spec->route->time_limit_ms,
        .writes = spec->writes ? &spec->route->target->writes : NULL,
        .save_counts = save_counts,
        .save_findings = save_findings,
        .count = count});
}

struct gsi_compare *gsi_compare_new(const struct gsi_compare_spec *spec)
{
    struct gsi_compare *compare = gsi_alloc(1, sizeof *compare);
    *compare = (struct gsi_compare){
        .spec = *spec, .scans = {{"source", spec->route->source}, {"target", spec->route->target}}};
    compare->spec.resume = NULL;
    gsi_mapping_init(&compare->mapping, spec->route, spec->mode == GSI_COMPARE_CONTENT);
    begin(compare, spec->resume, 0);
    return compare;
}

void gsi_compare_add_share(struct gsi_compare *compare, const json_t *saved)
{
    load_counts(compare, saved);
    gsi_sieve_add_share(compare->sieve, saved);
}

void gsi_compare_free(struct gsi_compare *compare)
{
    if (!compare)
        return;
    gsi_sieve_free(compare->sieve);
    gsi_probe_free(&compare->probe);
    gsi_mapping_free(&compare->mapping);
    free(compare);
}

static void restart(struct gsi_compare *compare, const char *why, double expiry_lead_s)
{
    const struct gsi_route *route = compare->spec.route;
    if (why)
        gsi_task_note(route->source->task, GSI_INFO, "comparing %s and %s again from the start, since %s",
                      route->source->table->label, route->target->table->label, why);
    gsi_sieve_free(compare->sieve);
    compare->spec.adds_shares = false;
    compare->spec.on_restart(compare->spec.user);
    begin(compare, NULL, expiry_lead_s);
}

void gsi_compare_restart(struct gsi_compare *compare, const char *why)
{
    restart(compare, why, 0);
}

/* Counts cannot be rechecked by key. An item that expired during the scans may have been deleted from one
 * table in time, and counted in the other. */
static bool counts_may_have_expired(const struct gsi_compare *compare)
{
    struct gsi_compare_totals totals = gsi_compare_totals(compare);
    return compare->spec.mode == GSI_COMPARE_COUNT && !compare->spec.share.count &&
           totals.source_items != totals.target_items && compare->next_expiry_s <= now_s(compare);
}

/* Each item of the target costs a read of both tables. */
static bool scan_of_source_is_cheaper(const struct gsi_compare *compare)
{
    const struct gsi_paced_table *source = compare->spec.route->source;
    return 2 * (double)gsi_sieve_entries(compare->sieve, false) >
           gsi_scan_read_units(source->items, source->bytes);
}

bool gsi_compare_step(struct gsi_compare *compare)
{
    if (gsi_sieve_is_stale(compare->sieve) && !compare->spec.pauses_are_covered)
        restart(compare, "the comparison stood still for over 15 minutes", 0);
    if (compare->target_only && !gsi_probe_step(&compare->probe, compare->spec.route->source, true))
        return false;
    for (;;) {
        bool complete = gsi_sieve_step(compare->sieve);
        if (!complete && compare->target_only && scan_of_source_is_cheaper(compare)) {
            compare->spec.tries_target_only = false;
            restart(compare, NULL, 0);
        } else if (complete && counts_may_have_expired(compare)) {
            restart(compare, "items expired while they were counted",
                    2 * (now_s(compare) - compare->began_s));
        } else {
            return complete;
        }
    }
}

struct gsi_sieve *gsi_compare_sieve(const struct gsi_compare *compare)
{
    return compare->sieve;
}

struct gsi_compare_totals gsi_compare_totals(const struct gsi_compare *compare)
{
    const uint64_t *source = compare->items[SOURCE];
    const uint64_t *target = compare->items[TARGET];
    /* Of the items that only their own table will expire, as many are excused as the other table lacks. */
    uint64_t source_excused =
        source[EXPIRED_BY_SOURCE] - GSI_MIN(source[EXPIRED_BY_SOURCE], target[EXPIRED_BY_SOURCE]);
    uint64_t target_excused =
        target[EXPIRED_BY_TARGET] - GSI_MIN(source[EXPIRED_BY_TARGET], target[EXPIRED_BY_TARGET]);
    double read = (double)(only_counts(compare) ? kept_items(compare, SOURCE)
                                                : gsi_sieve_entries(compare->sieve, !compare->target_only));
    double items = compare->scans[compare->target_only ? TARGET : SOURCE].paced->items;
    return (struct gsi_compare_totals){
        .source_items = kept_items(compare, SOURCE) + source[EXPIRED_BY_SOURCE] + source[EXPIRED_BY_TARGET] -
                        source_excused,
        .target_items = kept_items(compare, TARGET) + target[EXPIRED_BY_SOURCE] + target[EXPIRED_BY_TARGET] -
                        target_excused,
        .expired = source[EXPIRED_BY_BOTH] + target[EXPIRED_BY_BOTH] + source_excused + target_excused,
        .source_keys = compare->source_keys,
        .items_read = read,
        .table_items = fmax(read, items / GSI_MAX(compare->spec.share.count, 1))};
}

double gsi_compare_spill_bytes(double items)
{
    return gsi_entry_list_bytes(2 * items);
}
