/* Scans the table, then each index. Every entry that an index should have, or has, goes into a bucket by its
 * id: added for the table, subtracted for the index. If all buckets end at zero, the indexes are right.
 *
 * Otherwise the entries are paired by id to find the suspects. Those of a small table are still at hand; a
 * large one is scanned again for the buckets that differ. */
#include "compare/index_count.h"

#include "compare/index_suspects.h"

enum { BUCKETS = 1 << 20 };

enum stage { STAGE_SUM, STAGE_COLLECT, STAGE_PAIR, STAGE_LOOK_UP, STAGE_DONE };

struct gsi_index_count {
    struct gsi_paced_table *paced;
    const struct gsi_index_list *indexes;
    struct gsi_index_totals *totals;
    struct gsi_skimmer *skimmer;
    struct gsi_key table_key;
    struct gsi_key *index_keys;

    enum stage stage;
    struct gsi_scan *scan;
    size_t scanned; /* 0 while the table is scanned; then 1 + the position of the index */
    double items_read;
    struct gsi_call trial;

    uint64_t *buckets;
    struct gsi_spill *entries; /* NULL once the first pass has outgrown memory */
    struct gsi_index_suspects *suspects;
    struct gsi_buf text;
};

struct gsi_index_count *gsi_index_count_new(struct gsi_paced_table *paced,
                                            const struct gsi_index_list *indexes)
{
    struct gsi_index_count *count = gsi_alloc(1, sizeof *count);
    count->paced = paced;
    count->indexes = indexes;
    count->totals = gsi_alloc(indexes->count, sizeof *count->totals);
    count->skimmer = gsi_skimmer_new(false);
    count->table_key = gsi_key_watch(count->skimmer, &paced->table->key);
    count->index_keys = gsi_alloc(indexes->count, sizeof *count->index_keys);
    for (size_t i = 0; i < indexes->count; i++)
        count->index_keys[i] = gsi_key_watch(count->skimmer, &indexes->at[i].key);
    count->buckets = gsi_alloc(BUCKETS, sizeof *count->buckets);
    count->entries = gsi_spill_new(paced->task);
    count->suspects = gsi_index_suspects_new(paced, indexes, count->totals);
    return count;
}

void gsi_index_count_free(struct gsi_index_count *count)
{
    if (!count)
        return;
    gsi_scan_free(count->scan);
    gsi_call_free(&count->trial);
    gsi_index_suspects_free(count->suspects);
    gsi_spill_free(count->entries);
    for (size_t i = 0; i < count->indexes->count; i++) {
        gsi_problem_list_free(&count->totals[i].invalid);
        gsi_problem_list_free(&count->totals[i].missing);
        gsi_problem_list_free(&count->totals[i].extra);
    }
    gsi_buf_free(&count->text);
    gsi_skimmer_free(count->skimmer);
    free(count->buckets);
    free(count->index_keys);
    free(count->totals);
    free(count);
}

static void note_entry(struct gsi_index_count *count, const struct gsi_item *item, struct gsi_digest key_id,
                       struct gsi_index_entry entry)
{
    /* One item's entries in two indexes must not cancel out. The factors are odd, so nothing is lost. */
    uint64_t factor = 2 * (uint64_t)entry.position + 1;
    struct gsi_digest id = {key_id.low * factor, key_id.high * factor};
    uint64_t *bucket = &count->buckets[id.high % BUCKETS];
    if (count->stage == STAGE_SUM) {
        *bucket += entry.in_index ? -id.low : id.low;
        if (count->entries && !gsi_spill_has_room(count->entries)) {
            gsi_spill_free(count->entries);
            count->entries = NULL;
        }
    } else if (!*bucket) {
        return;
    }
    if (!count->entries)
        return;
    count->text.size = 0;
    gsi_index_entry_pack(entry, &count->table_key, &count->index_keys[entry.position], item, &count->text);
    gsi_spill_add(count->entries, id, gsi_buf_span(&count->text));
}

static void note_invalid(struct gsi_index_count *count, const struct gsi_item *item, size_t position)
{
    struct gsi_problem_list *invalid = &count->totals[position].invalid;
    struct gsi_buf reason = {0};
    count->text.size = 0;
    if (gsi_problem_list_names_next(invalid)) {
        gsi_key_json(&count->table_key, item, &count->text);
        gsi_key_explain(&count->index_keys[position], item, &reason);
    }
    gsi_problem_list_add(invalid, gsi_buf_span(&count->text), reason.size ? gsi_buf_text(&reason) : NULL);
    gsi_buf_free(&reason);
}

static void on_table_item(void *user, const struct gsi_item *item)
{
    struct gsi_index_count *count = user;
    struct gsi_digest key_id = gsi_key_id(&count->table_key, item);
    for (size_t i = 0; i < count->indexes->count; i++) {
        enum gsi_key_verdict verdict = gsi_key_check(&count->index_keys[i], item, NULL);
        if (verdict == GSI_KEY_VALID)
            note_entry(count, item, key_id, (struct gsi_index_entry){.position = i});
        if (count->stage != STAGE_SUM)
            continue;
        if (verdict == GSI_KEY_VALID)
            count->totals[i].eligible++;
        else if (verdict == GSI_KEY_ABSENT)
            count->totals[i].sparse++;
        else
            note_invalid(count, item, i);
    }
}

static void on_index_item(void *user, const struct gsi_item *item)
{
    struct gsi_index_count *count = user;
    size_t position = count->scanned - 1;
    /* An emulator may index what DynamoDB leaves out. Such an item has been reported as invalid. */
    if (gsi_key_check(&count->index_keys[position], item, NULL) != GSI_KEY_VALID)
        return;
    count->totals[position].indexed += count->stage == STAGE_SUM;
    note_entry(count, item, gsi_key_id(&count->table_key, item),
               (struct gsi_index_entry){.position = position, .in_index = true});
}

/* moto answers every scan of an index with HTTP 500 while an item has the wrong type for it. A scan would
 * take that for an outage, and retry for minutes. */
static bool try_index(struct gsi_index_count *count, size_t position)
{
    struct gsi_call *call = &count->trial;
    struct gsi_paced_table *paced = count->paced;
    if (!count->totals[position].invalid.count || !gsi_client_service(paced->client)->may_fail_index_scans)
        return true;
    if (!call->busy)
        gsi_call_start_json(call, paced->client, GSI_OP_SCAN, GSI_CALL_RAW | GSI_CALL_OPTIONAL,
                            json_pack("{s:s, s:s, s:i}", "TableName", paced->table->name, "IndexName",
                                      count->indexes->at[position].name, "Limit", 1));
    if (!gsi_call_poll(call))
        return false;
    count->totals[position].unreadable =
        call->error.code && call->error.http_status == 500 && !call->error.aws_type[0];
    return true;
}

/* The table comes first, so that an index has had time to take in all that the table's scan saw. */
static bool scan_all(struct gsi_index_count *count)
{
    for (; count->scanned <= count->indexes->count; count->scanned++) {
        if (count->scanned && !count->scan) {
            if (!try_index(count, count->scanned - 1))
                return false;
            if (count->totals[count->scanned - 1].unreadable)
                continue;
        }
        if (!count->scan)
            count->scan = gsi_scan_new(&(struct gsi_scan_spec){
                .paced = count->paced,
                .index = count->scanned ? count->indexes->at[count->scanned - 1].name : NULL,
                .skimmer = count->skimmer,
                .on_item = count->scanned ? on_index_item : on_table_item,
                .user = count});
        if (!gsi_spill_is_ready(count->entries) || !gsi_scan_step(count->scan))
            return false;
        count->items_read += (double)gsi_scan_totals(count->scan).items;
        gsi_scan_free(count->scan);
        count->scan = NULL;
    }
    count->scanned = 0;
    return true;
}

static enum stage stage_after_sums(struct gsi_index_count *count)
{
    uint64_t difference = 0;
    for (size_t i = 0; i < BUCKETS; i++)
        difference |= count->buckets[i];
    if (!difference)
        return STAGE_DONE;
    if (count->entries)
        return STAGE_PAIR;
    gsi_task_note(count->paced->task, GSI_INFO,
                  "%s changed while it was counted, or an index differs: reading again to find the keys",
                  count->paced->table->name);
    count->entries = gsi_spill_new(count->paced->task);
    return STAGE_COLLECT;
}

/* An index shows an item twice if its key changes during the scan, so only a side that lacks it counts. */
static bool pair_entries(struct gsi_index_count *count)
{
    struct gsi_spill_group group;
    enum gsi_spill_status status = GSI_SPILL_WAIT;
    if (!gsi_index_suspects_is_ready(count->suspects))
        return false;
    while ((status = gsi_spill_next(count->entries, &group)) == GSI_SPILL_GROUP) {
        size_t shown = GSI_MIN(group.count, GSI_SPILL_GROUP_MAX);
        size_t in_index = 0;
        for (size_t i = 0; i < shown; i++)
            in_index += gsi_index_entry_unpack(group.payloads[i]).in_index;
        size_t position = gsi_index_entry_unpack(group.payloads[0]).position;
        if ((in_index == 0 || in_index == shown) && !count->totals[position].unreadable)
            gsi_index_suspects_add(count->suspects, group.payloads[0]);
    }
    if (status != GSI_SPILL_END)
        return false;
    gsi_spill_free(count->entries);
    count->entries = NULL;
    return true;
}

bool gsi_index_count_step(struct gsi_index_count *count)
{
    if (count->stage == STAGE_SUM && scan_all(count))
        count->stage = stage_after_sums(count);
    if (count->stage == STAGE_COLLECT && scan_all(count))
        count->stage = STAGE_PAIR;
    if (count->stage == STAGE_PAIR && pair_entries(count))
        count->stage = STAGE_LOOK_UP;
    if (count->stage == STAGE_LOOK_UP && gsi_index_suspects_step(count->suspects))
        count->stage = STAGE_DONE;
    return count->stage == STAGE_DONE;
}

const struct gsi_index_totals *gsi_index_count_totals(const struct gsi_index_count *count, size_t position)
{
    return &count->totals[position];
}

void gsi_index_count_progress(const struct gsi_index_count *count, struct gsi_progress *progress)
{
    progress->items = count->items_read + (count->scan ? (double)gsi_scan_totals(count->scan).items : 0);
    if (count->stage > STAGE_COLLECT)
        return;
    bool table_counted = count->scanned || count->stage == STAGE_COLLECT;
    double pass = count->paced->items;
    for (size_t i = 0; i < count->indexes->count; i++)
        pass += table_counted ? (double)count->totals[i].eligible : count->paced->items;
    progress->total_items = GSI_MAX(count->stage == STAGE_COLLECT ? 2 * pass : pass, progress->items);
}
