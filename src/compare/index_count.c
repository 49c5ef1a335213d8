/* Scans the table, then each index, and matches the entries that each index should have with those it has. */
#include "compare/index_count.h"

#include "item/hash.h"

struct gsi_index_count {
    struct gsi_counted_indexes indexes;
    uint64_t time_limit_ms;
    struct gsi_compared_scan *scans; /* the table's, then each index's */
    char **scan_names;               /* of the indexes */
    struct gsi_digest *salts;        /* so that one item's entries in two indexes do not cancel out */
    struct gsi_sieve *sieve;
    struct gsi_call trial;
    struct gsi_index_suspects *suspects; /* NULL between batches */
    struct gsi_buf text;
};

static void note_invalid(struct gsi_index_count *count, const struct gsi_item *item, size_t position)
{
    struct gsi_problem_list *invalid = &count->indexes.totals[position].invalid;
    struct gsi_buf reason = {0};
    count->text.size = 0;
    if (gsi_problem_list_wants_key(invalid, count->indexes.paced->task->spool)) {
        gsi_key_json(&count->indexes.table_key, item, &count->text);
        gsi_key_explain(&count->indexes.keys[position], item, &reason);
    }
    gsi_problem_list_add(invalid, count->indexes.paced->task->spool, gsi_buf_span(&count->text),
                         reason.size ? gsi_buf_text(&reason) : NULL);
    gsi_buf_free(&reason);
}

/* An item of the table concerns every index; one of an index, only that one. */
static void on_item(void *user, size_t scan, const struct gsi_item *item, struct gsi_entry_queue *page)
{
    struct gsi_index_count *count = user;
    const struct gsi_counted_indexes *indexes = &count->indexes;
    bool in_table = !scan;
    bool first_pass = gsi_sieve_is_first_pass(count->sieve);
    for (size_t i = in_table ? 0 : scan - 1; i < (in_table ? indexes->list->count : scan); i++) {
        struct gsi_index_totals *totals = &indexes->totals[i];
        enum gsi_key_verdict verdict = gsi_key_check(&indexes->keys[i], item, NULL);
        if (verdict == GSI_KEY_VALID) {
            *(in_table ? &totals->eligible : &totals->indexed) += first_pass;
            struct gsi_entry entry = {
                .position = (uint16_t)i,
                .expected = in_table,
                .keys = gsi_item_keys_of(item, &indexes->table_key, &indexes->keys[i], &count->text)};
            entry.id = entry.digest = gsi_hash_join(entry.keys.source.id, count->salts[i]);
            gsi_entry_queue_push(page, &entry);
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
static enum gsi_scan_turn take_turn(void *user, size_t scan)
{
    struct gsi_index_count *count = user;
    if (scan && !try_index(count, scan - 1))
        return GSI_TURN_WAIT;
    return scan && count->indexes.totals[scan - 1].unreadable ? GSI_TURN_SKIP : GSI_TURN_SCAN;
}

static json_t *saved_index(const struct gsi_index_count *count, const json_t *saved, size_t position)
{
    return json_object_get(json_object_get(saved, "indexes"), count->indexes.list->at[position].name);
}

static void save_counts(void *user, json_t *saved)
{
    const struct gsi_index_count *count = user;
    for (size_t i = 0; i < count->indexes.list->count; i++) {
        const struct gsi_index_totals *totals = &count->indexes.totals[i];
        json_object_set_new(
            gsi_json_object_in(saved, "indexes"), count->indexes.list->at[i].name,
            json_pack("{s:I,s:I,s:I,s:o,s:b}", "eligible", (json_int_t)totals->eligible, "sparse",
                      (json_int_t)totals->sparse, "indexed", (json_int_t)totals->indexed, "invalid",
                      gsi_problem_list_save(&totals->invalid), "unreadable", totals->unreadable));
    }
}

static bool save_findings(void *user, json_t *saved)
{
    const struct gsi_index_count *count = user;
    for (size_t i = 0; i < count->indexes.list->count; i++)
        json_object_update_new(saved_index(count, saved, i),
                               json_pack("{s:o,s:o}", "missing",
                                         gsi_problem_list_save(&count->indexes.totals[i].missing), "extra",
                                         gsi_problem_list_save(&count->indexes.totals[i].extra)));
    return true;
}

/* NULL clears them. */
static void load_totals(struct gsi_index_totals *totals, const json_t *saved)
{
    totals->eligible = (uint64_t)gsi_json_integer(saved, "eligible");
    totals->sparse = (uint64_t)gsi_json_integer(saved, "sparse");
    totals->indexed = (uint64_t)gsi_json_integer(saved, "indexed");
    totals->unreadable = gsi_json_flag(saved, "unreadable");
    gsi_problem_list_load(&totals->invalid, json_object_get(saved, "invalid"));
    gsi_problem_list_load(&totals->missing, json_object_get(saved, "missing"));
    gsi_problem_list_load(&totals->extra, json_object_get(saved, "extra"));
}

static void begin(struct gsi_index_count *count, const json_t *resume)
{
    const struct gsi_counted_indexes *indexes = &count->indexes;
    for (size_t i = 0; i < indexes->list->count; i++)
        load_totals(&indexes->totals[i], saved_index(count, resume, i));
    count->sieve = gsi_sieve_new(&(struct gsi_sieve_spec){.scans = {.at = count->scans,
                                                                    .count = indexes->list->count + 1,
                                                                    .skimmer = indexes->skimmer,
                                                                    .take_turn = take_turn,
                                                                    .on_item = on_item,
                                                                    .user = count},
                                                          .saves = true,
                                                          .resume = resume,
                                                          .time_limit_ms = count->time_limit_ms,
                                                          .save_counts = save_counts,
                                                          .save_findings = save_findings});
}

static void stop(struct gsi_index_count *count)
{
    gsi_index_suspects_free(count->suspects);
    count->suspects = NULL;
    gsi_sieve_free(count->sieve);
    gsi_call_free(&count->trial);
    count->trial = (struct gsi_call){0};
}

struct gsi_index_count *gsi_index_count_new(struct gsi_paced_table *paced,
                                            const struct gsi_index_list *indexes, const json_t *resume,
                                            uint64_t time_limit_ms)
{
    struct gsi_index_count *count = gsi_alloc(1, sizeof *count);
    struct gsi_skimmer *skimmer = gsi_skimmer_new(false);
    count->indexes = (struct gsi_counted_indexes){paced,
                                                  indexes,
                                                  gsi_alloc(indexes->count, sizeof(struct gsi_index_totals)),
                                                  gsi_index_keys_watch(skimmer, indexes),
                                                  gsi_key_watch(skimmer, &paced->table->key),
                                                  skimmer};
    count->time_limit_ms = time_limit_ms;
    count->scans = gsi_alloc(indexes->count + 1, sizeof *count->scans);
    count->scan_names = gsi_alloc(indexes->count, sizeof *count->scan_names);
    count->salts = gsi_alloc(indexes->count, sizeof *count->salts);
    count->scans[0] = (struct gsi_compared_scan){"source", paced};
    bool resumes = json_object_size(json_object_get(resume, "indexes")) == indexes->count;
    for (size_t i = 0; i < indexes->count; i++) {
        const char *name = indexes->at[i].name;
        count->scan_names[i] = gsi_format("index %s", name);
        count->scans[i + 1] = (struct gsi_compared_scan){count->scan_names[i], paced, name};
        count->salts[i] = gsi_hash(gsi_span_of(name), GSI_SEED_NAME);
        resumes = resumes && saved_index(count, resume, i);
    }
    begin(count, resumes ? resume : NULL);
    return count;
}

void gsi_index_count_free(struct gsi_index_count *count)
{
    if (!count)
        return;
    stop(count);
    for (size_t i = 0; i < count->indexes.list->count; i++) {
        load_totals(&count->indexes.totals[i], NULL);
        free(count->scan_names[i]);
    }
    gsi_buf_free(&count->text);
    gsi_skimmer_free(count->indexes.skimmer);
    free(count->indexes.keys);
    free(count->indexes.totals);
    free(count->scans);
    free(count->scan_names);
    free(count->salts);
    free(count);
}

bool gsi_index_count_step(struct gsi_index_count *count)
{
    if (gsi_sieve_is_stale(count->sieve)) {
        gsi_task_note(count->indexes.paced->task, GSI_INFO,
                      "counting again from the start, since the count stood still for over 15 minutes");
        stop(count);
        begin(count, NULL);
    }
    /* The suspects go first, or the scans would leave them no capacity. */
    size_t size = 0;
    const struct gsi_entry *batch = gsi_sieve_batch(count->sieve, &size);
    if (batch && !count->suspects)
        count->suspects = gsi_index_suspects_new(&count->indexes, batch, size, count->time_limit_ms);
    if (batch && gsi_index_suspects_step(count->suspects)) {
        gsi_index_suspects_free(count->suspects);
        count->suspects = NULL;
        gsi_sieve_settle(count->sieve);
    }
    return gsi_sieve_step(count->sieve);
}

json_t *gsi_index_count_checkpoint(struct gsi_index_count *count)
{
    return gsi_sieve_checkpoint(count->sieve);
}

const struct gsi_index_totals *gsi_index_count_totals(const struct gsi_index_count *count, size_t position)
{
    return &count->indexes.totals[position];
}

void gsi_index_count_progress(const struct gsi_index_count *count, struct gsi_progress *progress)
{
    const struct gsi_counted_indexes *indexes = &count->indexes;
    double indexed = (double)gsi_sieve_entries(count->sieve, false);
    double eligible = 0;
    for (size_t i = 0; i < indexes->list->count; i++)
        eligible += (double)indexes->totals[i].eligible;
    bool eligible_is_known = indexed > 0 || !gsi_sieve_is_first_pass(count->sieve);
    double read = (double)gsi_sieve_items_read(count->sieve, 0);
    double items = GSI_MAX(indexes->paced->items, read);
    progress->pass = gsi_sieve_pass(count->sieve);
    progress->items = indexed > 0 ? items + indexed : read;
    progress->total_items = GSI_MAX(
        items + (eligible_is_known ? eligible : items * (double)indexes->list->count), progress->items);
}
