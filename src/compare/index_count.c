/* Scans the table, then each index, and matches the entries that each index should have with those it has. */
#include "compare/index_count.h"

#include "compare/index_suspects.h"

enum { BUCKETS = 1 << 20 };

struct gsi_index_count {
    struct gsi_counted_indexes indexes;
    struct gsi_matcher matcher;
    struct gsi_scan *scan;
    size_t scanned; /* 0 while the table is scanned; then 1 + the position of the index */
    double items_read;
    struct gsi_call trial;
    struct gsi_index_suspects *suspects; /* NULL until the scans are over */
    struct gsi_buf text;
};

struct gsi_index_count *gsi_index_count_new(struct gsi_paced_table *paced,
                                            const struct gsi_index_list *indexes)
{
    struct gsi_index_count *count = gsi_alloc(1, sizeof *count);
    struct gsi_skimmer *skimmer = gsi_skimmer_new(false);
    count->indexes = (struct gsi_counted_indexes){paced,
                                                  indexes,
                                                  gsi_alloc(indexes->count, sizeof(struct gsi_index_totals)),
                                                  gsi_index_keys_watch(skimmer, indexes),
                                                  gsi_key_watch(skimmer, &paced->table->key),
                                                  skimmer};
    count->matcher = gsi_matcher_of(paced->task, BUCKETS, true);
    return count;
}

void gsi_index_count_free(struct gsi_index_count *count)
{
    if (!count)
        return;
    gsi_scan_free(count->scan);
    gsi_call_free(&count->trial);
    gsi_index_suspects_free(count->suspects);
    gsi_matcher_free(&count->matcher);
    for (size_t i = 0; i < count->indexes.list->count; i++) {
        gsi_problem_list_free(&count->indexes.totals[i].invalid);
        gsi_problem_list_free(&count->indexes.totals[i].missing);
        gsi_problem_list_free(&count->indexes.totals[i].extra);
    }
    gsi_buf_free(&count->text);
    gsi_skimmer_free(count->indexes.skimmer);
    free(count->indexes.keys);
    free(count->indexes.totals);
    free(count);
}

static void note_invalid(struct gsi_index_count *count, const struct gsi_item *item, size_t position)
{
    struct gsi_problem_list *invalid = &count->indexes.totals[position].invalid;
    struct gsi_buf reason = {0};
    count->text.size = 0;
    if (gsi_problem_list_names_next(invalid)) {
        gsi_key_json(&count->indexes.table_key, item, &count->text);
        gsi_key_explain(&count->indexes.keys[position], item, &reason);
    }
    gsi_problem_list_add(invalid, gsi_buf_span(&count->text), reason.size ? gsi_buf_text(&reason) : NULL);
    gsi_buf_free(&reason);
}

/* An item of the table concerns every index; one of an index, only that one. */
static void on_item(void *user, const struct gsi_item *item)
{
    struct gsi_index_count *count = user;
    const struct gsi_counted_indexes *indexes = &count->indexes;
    struct gsi_digest key_id = gsi_key_id(&indexes->table_key, item);
    bool in_table = !count->scanned;
    bool first_pass = !count->matcher.second_pass;
    size_t end = in_table ? indexes->list->count : count->scanned;
    for (uint32_t i = in_table ? 0 : (uint32_t)end - 1; i < end; i++) {
        struct gsi_index_totals *totals = &indexes->totals[i];
        enum gsi_key_verdict verdict = gsi_key_check(&indexes->keys[i], item, NULL);
        if (verdict == GSI_KEY_VALID) {
            *(in_table ? &totals->eligible : &totals->indexed) += first_pass;
            struct gsi_entry entry = {gsi_index_entry_id(key_id, i), .position = (uint16_t)i,
                                      .expected = in_table};
            if (!gsi_matcher_add(&count->matcher, entry.digest, &entry))
                continue;
            entry.keys = gsi_item_keys_of(item, &indexes->table_key, &indexes->keys[i], &count->text);
            gsi_matcher_list(&count->matcher, entry.digest, &entry);
        } else if (in_table && first_pass) { /* an emulator's index may hold invalid items too */
            if (verdict == GSI_KEY_ABSENT)
                totals->sparse++;
            else
                note_invalid(count, item, i);
        }
    }
}

/* moto answers every scan of an index with HTTP 500 while an item has the wrong type for it. A scan would
 * take that for an outage, and retry for minutes. */
static bool try_index(struct gsi_index_count *count, size_t position)
{
    struct gsi_call *call = &count->trial;
    struct gsi_paced_table *paced = count->indexes.paced;
    if (!count->indexes.totals[position].invalid.count ||
        !gsi_client_service(paced->client)->may_fail_index_scans)
        return true;
    if (!call->busy)
        gsi_call_start_json(call, paced->client, GSI_OP_SCAN, GSI_CALL_RAW | GSI_CALL_OPTIONAL,
                            json_pack("{s:s, s:s, s:i}", "TableName", gsi_table_address(paced->table),
                                      "IndexName", count->indexes.list->at[position].name, "Limit", 1));
    if (!gsi_call_poll(call))
        return false;
    count->indexes.totals[position].unreadable =
        call->error.code && call->error.http_status == 500 && !call->error.aws_type[0];
    return true;
}

/* The table comes first, so that an index has had time to take in all that the table's scan saw. */
static bool scan_all(struct gsi_index_count *count)
{
    const struct gsi_counted_indexes *indexes = &count->indexes;
    for (; count->scanned <= indexes->list->count; count->scanned++) {
        if (count->scanned && !count->scan) {
            if (!try_index(count, count->scanned - 1))
                return false;
            if (indexes->totals[count->scanned - 1].unreadable)
                continue;
        }
        if (!count->scan)
            count->scan = gsi_scan_new(&(struct gsi_scan_spec){
                .paced = indexes->paced,
                .index = count->scanned ? indexes->list->at[count->scanned - 1].name : NULL,
                .skimmer = indexes->skimmer,
                .on_item = on_item,
                .user = count});
        if (!gsi_spill_is_ready(count->matcher.listed) || !gsi_scan_step(count->scan))
            return false;
        count->items_read += (double)gsi_scan_totals(count->scan).items;
        gsi_scan_free(count->scan);
        count->scan = NULL;
    }
    count->scanned = 0;
    return true;
}

bool gsi_index_count_step(struct gsi_index_count *count)
{
    const struct gsi_paced_table *paced = count->indexes.paced;
    while (!count->suspects) {
        if (!scan_all(count))
            return false;
        if (gsi_matcher_needs_another_pass(&count->matcher))
            gsi_task_note(
                paced->task, GSI_INFO,
                "%s changed while it was counted, or an index differs: reading again to find the keys",
                paced->table->name);
        else
            count->suspects = gsi_index_suspects_new(&count->indexes, &count->matcher);
    }
    return gsi_index_suspects_step(count->suspects);
}

const struct gsi_index_totals *gsi_index_count_totals(const struct gsi_index_count *count, size_t position)
{
    return &count->indexes.totals[position];
}

void gsi_index_count_progress(const struct gsi_index_count *count, struct gsi_progress *progress)
{
    const struct gsi_counted_indexes *indexes = &count->indexes;
    progress->items = count->items_read + (count->scan ? (double)gsi_scan_totals(count->scan).items : 0);
    if (count->suspects)
        return;
    bool second_pass = count->matcher.second_pass;
    double pass = indexes->paced->items;
    for (size_t i = 0; i < indexes->list->count; i++)
        pass += count->scanned || second_pass ? (double)indexes->totals[i].eligible : indexes->paced->items;
    progress->total_items = GSI_MAX(second_pass ? 2 * pass : pass, progress->items);
}
