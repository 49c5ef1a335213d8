#include "compare/sieve.h"

#include <math.h>

#include "compare/buckets.h"
#include "compare/entry_list.h"
#include "compare/suspects.h"
#include "dataio/probe.h"

enum {
    ITEMS_PER_BUCKET = 8,

    BATCH_SUSPECTS = 4096,
    BATCH_MS = 2000,
    BATCHES_PER_TIME_LIMIT = 10,
    SHARE_SUSPECTS = 256, /* up to so many, a share looks up its leftovers instead of passing them on */

    UNIT_BYTES = 4096,
    UNKNOWN_ITEM_BYTES = 1024,
};

/* Another pass with buckets narrows the search only if this one has. */
static const double NARROWING_SHARE = 0.75;

enum stage {
    MEASURING, /* the first table's size */
    SCANNING,
    RELEASING, /* the tables have just proved alike, so the leftovers until now become suspects */
    SCANNED,
    LISTING, /* the pass is over, and the list gives its suspects */
    DONE,
};

struct gsi_sieve {
    struct gsi_sieve_spec spec;
    struct gsi_task *task;
    enum stage stage;
    struct gsi_probe probe;
    bool was_scanned; /* by an earlier run, or by workers */

    /* The pass under way. */
    struct gsi_scan_set *scans; /* NULL if an earlier run has ended them */
    bool paired;
    bool looks_up; /* every leftover that the filters admit is a suspect */
    struct gsi_pairing pairing;
    struct gsi_buckets buckets;
    struct gsi_entry_list list;
    uint64_t entries[2]; /* by side */
    uint64_t earlier_ms; /* that earlier runs have spent on it */
    uint64_t began_ms;

    struct gsi_suspects suspects;
    json_t *settled; /* the latest checkpoint, or NULL */

    struct gsi_stall stall; /* of the units that the tables have used */
};

static const struct gsi_paced_table *first_table(const struct gsi_sieve *sieve)
{
    return sieve->spec.scans.at[0].paced;
}

static const struct gsi_paced_table *last_table(const struct gsi_sieve *sieve)
{
    return sieve->spec.scans.at[sieve->spec.scans.count - 1].paced;
}

static double item_bytes(const struct gsi_sieve *sieve)
{
    const struct gsi_paced_table *table = first_table(sieve);
    return table->items > 0 && table->bytes > 0 ? table->bytes / table->items : UNKNOWN_ITEM_BYTES;
}

static double read_rate(const struct gsi_sieve *sieve)
{
    return fmin(gsi_pacer_rate(&first_table(sieve)->reads), gsi_pacer_rate(&last_table(sieve)->reads));
}

static uint64_t batch_ms(const struct gsi_sieve *sieve)
{
    uint64_t limit_ms = sieve->spec.time_limit_ms;
    return limit_ms ? GSI_MIN(limit_ms / BATCHES_PER_TIME_LIMIT, BATCH_MS) : BATCH_MS;
}

/* As many suspects as can be read again, and written if need be, in batch_ms. */
static size_t batch_size(const struct gsi_sieve *sieve)
{
    double per_s = read_rate(sieve) / ceil(item_bytes(sieve) / UNIT_BYTES);
    if (sieve->spec.writes)
        per_s = fmin(per_s, gsi_pacer_rate(sieve->spec.writes) / ceil(item_bytes(sieve) / GSI_KB));
    return (size_t)GSI_CLAMP(per_s * (double)GSI_MAX(batch_ms(sieve), 1) / 1000, 1, BATCH_SUSPECTS);
}

static bool has_room(void *user)
{
    const struct gsi_sieve *sieve = user;
    return !gsi_suspects_are_full(&sieve->suspects, batch_size(sieve));
}

static void add_suspect(struct gsi_sieve *sieve, const struct gsi_entry *entry)
{
    gsi_suspects_add(&sieve->suspects, entry, gsi_task_now_ms(sieve->task));
}

/* Takes a single or a pair, for good: no checkpoint from now on leads to it again in this pass. */
static void sift(struct gsi_sieve *sieve, struct gsi_entry *entries, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        sieve->entries[entries[i].expected ? GSI_EXPECTED : GSI_ACTUAL]++;
        if (sieve->spec.count && gsi_sieve_is_first_pass(sieve))
            sieve->spec.count(sieve->spec.scans.user, &entries[i]);
    }
    if (count == 2 && (entries[0].ignored || entries[1].ignored)) {
        entries += entries[0].ignored;
        entries->standing = GSI_ALONE;
        count = 1;
    }
    if (entries->ignored || (count == 2 && gsi_digest_equal(entries[0].digest, entries[1].digest)) ||
        !gsi_buckets_admit(&sieve->buckets, entries->id))
        return;
    if (sieve->pairing.trusted || sieve->looks_up) {
        if (count == 2 || !sieve->pairing.trusted)
            entries->standing = count == 2 ? GSI_DIFFERS : GSI_UNSURE;
        entries->twin_digest = count == 2 ? entries[1].digest.low : 0;
        add_suspect(sieve, entries);
        return;
    }
    for (unsigned i = 0; i < count; i++) {
        gsi_buckets_add(&sieve->buckets, &entries[i]);
        gsi_entry_list_add(&sieve->list, &entries[i]);
    }
}

static void on_entry(void *sieve, struct gsi_entry *entry)
{
    sift(sieve, entry, 1);
}

static double table_items(const struct gsi_sieve *sieve)
{
    return fmax(first_table(sieve)->items, last_table(sieve)->items);
}

static bool list_would_fit(const struct gsi_sieve *sieve, double entries)
{
    return gsi_entry_list_bytes(entries * gsi_buckets_admitted_share(&sieve->buckets)) <=
           (double)gsi_spill_most_bytes();
}

static void start_scans(struct gsi_sieve *sieve, const json_t *resume)
{
    const struct gsi_sieve_spec *spec = &sieve->spec;
    /* Without a pairing to hold them back, the entries of whole pages become suspects. */
    double items_at_once =
        (double)batch_size(sieve) / fmax(gsi_buckets_admitted_share(&sieve->buckets), 1e-3);
    gsi_scan_set_free(sieve->scans);
    sieve->scans = gsi_scan_set_new(&(struct gsi_scan_set_spec){
        .scans = &spec->scans,
        .resume = resume,
        .segments = gsi_segments_for(
            table_items(sieve), fmax(first_table(sieve)->bytes, last_table(sieve)->bytes), read_rate(sieve)),
        .items_at_once = sieve->looks_up && !sieve->paired ? (unsigned)fmin(items_at_once, 1e5) : 0,
        .pairing = sieve->paired ? &sieve->pairing : NULL,
        .on_entry = on_entry,
        .has_room = has_room,
        .user = sieve});
    /* A list needs every leftover that is still unmatched. One that will not fit stays off the disk, and so
     * does a share's, whose twins may be in other shares. */
    bool may_spill =
        !spec->scans.share.count && list_would_fit(sieve, table_items(sieve) * (double)spec->scans.count);
    if (gsi_buckets_are_even(&sieve->buckets))
        sieve->list = gsi_entry_list_of(sieve->task, may_spill ? gsi_spill_most_bytes() : 0);
    sieve->pairing.hurried = spec->time_limit_ms != 0;
    sieve->pairing.larger_side = last_table(sieve)->items > first_table(sieve)->items;
    sieve->began_ms = gsi_task_now_ms(sieve->task);
    sieve->stage = SCANNING;
}

static uint64_t pass_ms(const struct gsi_sieve *sieve)
{
    return sieve->earlier_ms + (sieve->began_ms ? gsi_task_now_ms(sieve->task) - sieve->began_ms : 0);
}

/* Where the scans stand, and all that was counted up to there. NULL if that cannot be saved. */
static json_t *save_position(const struct gsi_sieve *sieve)
{
    const struct gsi_sieve_spec *spec = &sieve->spec;
    if (!spec->saves || (sieve->stage != SCANNING && sieve->stage != SCANNED && sieve->stage != DONE))
        return NULL;
    json_t *saved =
        json_pack("{s:b,s:b,s:o*,s:I,s:I,s:I}", "scanned", sieve->stage != SCANNING, "looks_up",
                  sieve->looks_up, "pairing", sieve->paired ? gsi_pairing_save(&sieve->pairing) : NULL,
                  "source_entries", (json_int_t)sieve->entries[GSI_EXPECTED], "target_entries",
                  (json_int_t)sieve->entries[GSI_ACTUAL], "pass_ms", (json_int_t)pass_ms(sieve));
    if (gsi_buckets_save(&sieve->buckets, saved) &&
        (sieve->stage != SCANNING || gsi_scan_set_save(sieve->scans, saved)))
        spec->save_counts(spec->scans.user, saved);
    else
        gsi_json_replace(&saved, NULL);
    return saved;
}

/* Takes the reference to a position before which every suspect has been judged. */
static void keep_checkpoint(struct gsi_sieve *sieve, json_t *position)
{
    if (position && sieve->spec.save_findings(sieve->spec.scans.user, position))
        GSI_SWAP(sieve->settled, position);
    json_decref(position);
}

static void keep_checkpoint_if_idle(struct gsi_sieve *sieve)
{
    if (!gsi_suspects_remain(&sieve->suspects))
        keep_checkpoint(sieve, save_position(sieve));
}

static void load(struct gsi_sieve *sieve, const json_t *saved)
{
    if (!gsi_buckets_load(&sieve->buckets, saved))
        gsi_fail(&sieve->task->error, GSI_E_STATE,
                 "the saved comparison is damaged. Remove the saved state to start over");
    gsi_pairing_load(&sieve->pairing, json_object_get(saved, "pairing"));
    sieve->entries[GSI_EXPECTED] += (uint64_t)gsi_json_integer(saved, "source_entries");
    sieve->entries[GSI_ACTUAL] += (uint64_t)gsi_json_integer(saved, "target_entries");
    sieve->earlier_ms += (uint64_t)gsi_json_integer(saved, "pass_ms");
}

static double units_used(const struct gsi_sieve *sieve)
{
    return first_table(sieve)->reads.used + last_table(sieve)->reads.used + last_table(sieve)->writes.used;
}

struct gsi_sieve *gsi_sieve_new(const struct gsi_sieve_spec *spec)
{
    struct gsi_sieve *sieve = gsi_alloc(1, sizeof *sieve);
    const json_t *saved = spec->resume;
    *sieve = (struct gsi_sieve){.spec = *spec,
                                .task = spec->scans.at[0].paced->task,
                                .was_scanned = spec->adds_shares || gsi_json_flag(saved, "scanned"),
                                .paired = spec->paired && (!saved || json_object_get(saved, "pairing")),
                                .looks_up = spec->suspects_all || gsi_json_flag(saved, "looks_up"),
                                .pairing.trusted = gsi_json_flag(saved, "pairing.trusted"),
                                .settled = json_deep_copy(saved),
                                .stall.moved_s = floor(gsi_client_time(spec->scans.at[0].paced->client))};
    sieve->spec.resume = NULL;
    sieve->stall.work = units_used(sieve);
    bool will_be_saved = saved || spec->adds_shares || spec->time_limit_ms || spec->scans.share.count;
    sieve->buckets = gsi_buckets_of(gsi_power_of_two(
        will_be_saved ? GSI_SAVED_BUCKETS : fmax(table_items(sieve) / ITEMS_PER_BUCKET, GSI_SAVED_BUCKETS),
        GSI_BUCKETS_MAX));
    if (saved) {
        load(sieve, saved);
        sieve->stall.moved_s = fmax(gsi_json_number(saved, "began_at"), gsi_json_number(saved, "saved_at"));
    }
    return sieve;
}

void gsi_sieve_add_share(struct gsi_sieve *sieve, const json_t *saved)
{
    load(sieve, saved);
}

void gsi_sieve_free(struct gsi_sieve *sieve)
{
    if (!sieve)
        return;
    gsi_scan_set_free(sieve->scans);
    gsi_probe_free(&sieve->probe);
    gsi_pairing_free(&sieve->pairing);
    gsi_buckets_free(&sieve->buckets);
    gsi_entry_list_free(&sieve->list);
    gsi_suspects_free(&sieve->suspects);
    json_decref(sieve->settled);
    free(sieve);
}

/* The first table's size sets the segments of all, and ItemCount may be far too low. */
static void measure(struct gsi_sieve *sieve)
{
    struct gsi_paced_table *table = sieve->spec.scans.at[0].paced;
    double rate = read_rate(sieve);
    bool matters = !sieve->spec.scans.share.count &&
                   gsi_segments_for(table->items, table->bytes, rate) < gsi_segments_for(INFINITY, 0, rate);
    if (matters && !gsi_probe_step(&sieve->probe, table, false))
        return;
    if (sieve->was_scanned)
        sieve->stage = SCANNED;
    else
        start_scans(sieve, sieve->settled);
}

/* Returns whether any entry came out. */
static bool merge(struct gsi_sieve *sieve)
{
    struct gsi_entry entries[2];
    size_t most = batch_size(sieve);
    bool moved = false;
    while (sieve->stage == SCANNING && !gsi_suspects_are_full(&sieve->suspects, most)) {
        unsigned count = gsi_pairing_next(&sieve->pairing, entries);
        if (!count)
            break;
        moved = true;
        sift(sieve, entries, count);
        if (!sieve->pairing.trusted && sieve->list.spill && gsi_pairing_seems_alike(&sieve->pairing)) {
            if (sieve->list.count > most) /* or a short run might never get past them */
                keep_checkpoint_if_idle(sieve);
            sieve->stage = RELEASING;
        }
    }
    return moved;
}

static void scan(struct gsi_sieve *sieve)
{
    while (sieve->stage == SCANNING && gsi_spill_is_ready(sieve->list.spill)) {
        bool paired_page = false;
        if (gsi_scan_set_step(sieve->scans, &paired_page))
            sieve->stage = SCANNED;
        else if (!merge(sieve) && !paired_page)
            return;
    }
}

/* For RELEASING and LISTING: makes suspects of the listed leftovers, until the list is empty. */
static void take_from_list(struct gsi_sieve *sieve)
{
    bool is_over = sieve->stage == LISTING, is_share = sieve->spec.scans.share.count;
    size_t most = batch_size(sieve);
    struct gsi_entry entry;
    while (!gsi_suspects_are_full(&sieve->suspects, most) &&
           gsi_entry_list_take(&sieve->list, is_over, &entry)) {
        if (is_over && is_share && entry.standing == GSI_ALONE)
            entry.standing = GSI_UNSURE;
        add_suspect(sieve, &entry);
    }
    if (sieve->list.spill)
        return;
    gsi_buckets_clear(&sieve->buckets);
    sieve->pairing.trusted |= !is_over;
    sieve->stage = is_over ? DONE : SCANNING;
}

/* A list is the cheapest way on, if it can be kept to its end. Else another pass narrows the search, for as
 * long as the lookups would cost more than its scans. */
static void begin_next_pass(struct gsi_sieve *sieve)
{
    struct gsi_buckets *buckets = &sieve->buckets;
    uint64_t limit_ms = sieve->spec.time_limit_ms;
    gsi_buckets_end_pass(buckets);
    bool lists = list_would_fit(sieve, (double)(sieve->entries[GSI_EXPECTED] + sieve->entries[GSI_ACTUAL])) &&
                 (!limit_ms || (pass_ms(sieve) < limit_ms / 2 && buckets->passes == 1));
    double lookup_units = 2 * ceil(item_bytes(sieve) / UNIT_BYTES) * gsi_buckets_admitted_share(buckets);
    bool narrows = buckets->filters[buckets->passes - 1].share <= NARROWING_SHARE &&
                   lookup_units > item_bytes(sieve) / UNIT_BYTES;
    bool trusted = sieve->paired && gsi_pairing_was_one_sided(&sieve->pairing);
    sieve->looks_up = !trusted && (buckets->passes == GSI_FILTERS_MAX || (!lists && !narrows));
    gsi_task_note(sieve->task, GSI_INFO, "reading again, to find the keys at which %s may differ",
                  last_table(sieve)->table->label);
    gsi_pairing_free(&sieve->pairing);
    sieve->pairing.trusted = trusted;
    sieve->paired = sieve->spec.paired;
    sieve->entries[GSI_EXPECTED] = sieve->entries[GSI_ACTUAL] = sieve->earlier_ms = 0;
    start_scans(sieve, NULL);
}

/* Even buckets end the comparison. Otherwise the list gives the suspects, or another pass has to. */
static void end_pass(struct gsi_sieve *sieve)
{
    bool is_share = sieve->spec.scans.share.count;
    bool has_list = sieve->list.spill && (!is_share || sieve->list.count <= SHARE_SUSPECTS);
    if (gsi_buckets_are_even(&sieve->buckets) || (is_share && !has_list)) {
        gsi_entry_list_free(&sieve->list);
        sieve->stage = DONE;
        return;
    }
    keep_checkpoint_if_idle(sieve);
    if (has_list)
        sieve->stage = LISTING;
    else
        begin_next_pass(sieve);
}

static bool batch_is_due(struct gsi_sieve *sieve)
{
    const struct gsi_suspects *suspects = &sieve->suspects;
    return !suspects->batch && suspects->filling.count &&
           (sieve->stage == DONE || !has_room(sieve) ||
            gsi_task_reached(sieve->task, suspects->filling_since_ms + batch_ms(sieve)));
}

bool gsi_sieve_step(struct gsi_sieve *sieve)
{
    for (int was = -1; was != (int)sieve->stage && !gsi_task_failed(sieve->task);) {
        was = sieve->stage;
        if (sieve->stage == MEASURING)
            measure(sieve);
        else if (sieve->stage == SCANNING)
            scan(sieve);
        else if (sieve->stage == SCANNED)
            end_pass(sieve);
        else if (sieve->stage != DONE)
            take_from_list(sieve);
    }
    if (gsi_task_failed(sieve->task))
        return false;
    if (batch_is_due(sieve)) {
        gsi_suspects_close(&sieve->suspects, save_position(sieve));
        gsi_task_wake(sieve->task);
    }
    return sieve->stage == DONE && !gsi_suspects_remain(&sieve->suspects);
}

const struct gsi_entry *gsi_sieve_batch(const struct gsi_sieve *sieve, size_t *count)
{
    *count = sieve->suspects.count;
    return sieve->suspects.batch;
}

void gsi_sieve_settle(struct gsi_sieve *sieve)
{
    keep_checkpoint(sieve, gsi_suspects_settle(&sieve->suspects));
    gsi_task_wake(sieve->task);
}

bool gsi_sieve_is_stale(struct gsi_sieve *sieve)
{
    return gsi_stall_is_too_long(&sieve->stall, units_used(sieve),
                                 gsi_client_time(first_table(sieve)->client));
}

bool gsi_sieve_has_leftovers(const struct gsi_sieve *sieve)
{
    return !gsi_buckets_are_even(&sieve->buckets);
}

unsigned gsi_sieve_pass(const struct gsi_sieve *sieve)
{
    return (unsigned)sieve->buckets.passes + 1;
}

bool gsi_sieve_is_first_pass(const struct gsi_sieve *sieve)
{
    return !sieve->buckets.passes;
}

bool gsi_sieve_needs_partitions(const struct gsi_sieve *sieve)
{
    return sieve->paired && !sieve->pairing.trusted;
}

uint64_t gsi_sieve_items_read(const struct gsi_sieve *sieve, size_t scan)
{
    return gsi_scan_set_items(sieve->scans, scan);
}

uint64_t gsi_sieve_entries(const struct gsi_sieve *sieve, bool expected)
{
    return sieve->entries[expected ? GSI_EXPECTED : GSI_ACTUAL];
}

json_t *gsi_sieve_checkpoint(struct gsi_sieve *sieve)
{
    keep_checkpoint_if_idle(sieve);
    json_t *saved = json_copy(sieve->settled);
    /* Not the time now: a machine that wakes up only to be stopped must not make a stale comparison look
     * fresh. */
    json_object_set_new(saved, "saved_at", json_integer((json_int_t)sieve->stall.moved_s));
    return saved;
}

bool gsi_sieve_checkpoints_equal(const json_t *a, const json_t *b)
{
    json_t *copies[] = {json_copy((json_t *)a), json_copy((json_t *)b)};
    for (size_t i = 0; i < GSI_COUNT(copies); i++) {
        json_object_del(copies[i], "saved_at");
        json_object_del(copies[i], "pass_ms");
    }
    bool level = a == b || json_equal(copies[0], copies[1]);
    json_decref(copies[0]);
    json_decref(copies[1]);
    return level;
}
