/* Each suspect is read from the table. Nearly always the application has changed it since the scan, which
 * clears it. Otherwise the index is queried for it, and if the two still disagree it waits for the next
 * round. Rounds go on while the index is catching up. */
#include "compare/index_suspects.h"

#include "dataio/lookup.h"
#include "dataio/reply.h"

enum {
    BATCH_SUSPECTS = 32,
    FIRST_DELAY_MS = 250,
    LONGEST_DELAY_MS = 4000,
    /* The last round comes once no suspect has been cleared for STALLED_MS, or at MAX_ROUNDS. */
    STALLED_MS = 7500,
    MAX_ROUNDS = 24,
};

struct suspect {
    const struct gsi_key *table_key;
    struct gsi_entry entry;
    struct gsi_buf keys; /* holds the entry's */
    bool open;           /* not judged yet in this round */
    struct gsi_paced_call query;
    struct gsi_buf cursor;
    bool indexed; /* the query has found it */
};

struct gsi_index_suspects {
    const struct gsi_counted_indexes *indexes;
    struct gsi_task *task;
    struct gsi_matcher *round;
    struct gsi_matcher next_round; /* zeroed until a suspect has to wait for it */
    unsigned rounds;               /* that have ended */
    uint64_t round_begins_ms;
    uint64_t cleared_ms;
    bool last_round;

    struct suspect batch[BATCH_SUSPECTS];
    size_t count;
    struct gsi_lookup lookup;
};

struct gsi_index_suspects *gsi_index_suspects_new(const struct gsi_counted_indexes *indexes,
                                                  struct gsi_matcher *matcher)
{
    struct gsi_index_suspects *suspects = gsi_alloc(1, sizeof *suspects);
    suspects->indexes = indexes;
    suspects->task = indexes->paced->task;
    suspects->round = matcher;
    suspects->lookup = gsi_lookup_of(indexes->paced, indexes->skimmer, &indexes->table_key);
    suspects->cleared_ms = gsi_task_now_ms(suspects->task);
    return suspects;
}

void gsi_index_suspects_free(struct gsi_index_suspects *suspects)
{
    if (!suspects)
        return;
    for (size_t i = 0; i < BATCH_SUSPECTS; i++) {
        gsi_call_free(&suspects->batch[i].query.call);
        gsi_buf_free(&suspects->batch[i].keys);
        gsi_buf_free(&suspects->batch[i].cursor);
    }
    gsi_matcher_free(&suspects->next_round);
    gsi_lookup_free(&suspects->lookup);
    free(suspects);
}

static void conclude(struct gsi_index_suspects *suspects, struct suspect *suspect, bool cleared)
{
    const struct gsi_entry *entry = &suspect->entry;
    struct gsi_index_totals *totals = &suspects->indexes->totals[entry->position];
    suspect->open = false;
    if (cleared) {
        suspects->cleared_ms = gsi_task_now_ms(suspects->task);
    } else if (suspects->last_round) {
        gsi_problem_list_add(entry->expected ? &totals->missing : &totals->extra, entry->keys.source.json,
                             NULL);
    } else {
        if (!suspects->next_round.listed)
            suspects->next_round = gsi_matcher_of(suspects->task, 1, true);
        gsi_matcher_list(&suspects->next_round, gsi_index_entry_id(entry->keys.source.id, entry->position),
                         entry);
    }
}

/* Whether the item has joined or left the index since the scan, or now has another key in it. */
static bool has_changed(const struct gsi_index_suspects *suspects, const struct gsi_entry *entry)
{
    const struct gsi_key *key = &suspects->indexes->keys[entry->position];
    struct gsi_item item;
    if (!gsi_lookup_item(&suspects->lookup, &entry->keys.source, &item) ||
        gsi_key_check(key, &item, NULL) != GSI_KEY_VALID)
        return entry->expected;
    return !entry->expected || !gsi_digest_equal(gsi_key_id(key, &item), entry->keys.target.id);
}

static void query_index(const struct gsi_counted_indexes *indexes, struct suspect *suspect)
{
    const struct gsi_key *key = &indexes->keys[suspect->entry.position];
    struct gsi_item values;
    size_t parts =
        gsi_skim_text(indexes->skimmer, suspect->entry.keys.target.json, &values) ? key->schema->count : 0;
    struct gsi_buf *body = &suspect->query.call.body;
    body->size = 0;
    gsi_buf_printf(body, "{\"TableName\":%s,\"IndexName\":", gsi_buf_text(&indexes->paced->address));
    gsi_buf_add_quoted(body, gsi_span_of(indexes->list->at[suspect->entry.position].name));
    gsi_buf_add_text(body, ",\"KeyConditionExpression\":\"");
    for (size_t i = 0; i < parts; i++)
        gsi_buf_printf(body, "%s#k%zu = :k%zu", i ? " AND " : "", i, i);
    gsi_buf_add_text(body, "\",\"ExpressionAttributeNames\":{");
    for (size_t i = 0; i < parts; i++) {
        gsi_buf_printf(body, "%s\"#k%zu\":", i ? "," : "", i);
        gsi_buf_add_quoted(body, gsi_span_of(key->schema->parts[i].name));
    }
    gsi_buf_add_text(body, "},\"ExpressionAttributeValues\":{");
    for (size_t i = 0; i < parts; i++) {
        gsi_buf_printf(body, "%s\":k%zu\":", i ? "," : "", i);
        gsi_buf_add_span(body, values.values[key->slots[i]].json);
    }
    gsi_buf_printf(body, "}%s%s}", suspect->cursor.size ? ",\"ExclusiveStartKey\":" : "",
                   gsi_buf_text(&suspect->cursor));
    gsi_paced_call_start(&suspect->query, indexes->paced, &indexes->paced->reads, GSI_OP_QUERY, 1);
}

static void on_queried_item(void *user, const struct gsi_item *item)
{
    struct suspect *suspect = user;
    suspect->indexed |= gsi_digest_equal(gsi_key_id(suspect->table_key, item), suspect->entry.keys.source.id);
}

static void step_suspect(struct gsi_index_suspects *suspects, struct suspect *suspect)
{
    const struct gsi_counted_indexes *indexes = suspects->indexes;
    struct gsi_item_visitor visitor = {indexes->skimmer, on_queried_item, suspect};
    struct gsi_page page;
    if (gsi_paced_call_poll(&suspect->query) && gsi_paced_call_ok(&suspect->query) &&
        gsi_page_read(&suspect->query.call, &visitor, &page, suspects->task)) {
        gsi_paced_call_settle(&suspect->query, (double)gsi_read_units(page.bytes / 2), 0);
        suspect->cursor.size = 0;
        gsi_buf_add_span(&suspect->cursor, page.cursor);
        if (suspect->indexed || !page.cursor.size)
            conclude(suspects, suspect, suspect->indexed == suspect->entry.expected);
    }
    if (!suspect->open || suspect->query.busy || gsi_task_failed(suspects->task))
        return;
    if (has_changed(suspects, &suspect->entry))
        conclude(suspects, suspect, true);
    else if (gsi_paced_table_may_spend(indexes->paced, &indexes->paced->reads))
        query_index(indexes, suspect);
}

static void fill_batch(struct gsi_index_suspects *suspects)
{
    double most = GSI_CLAMP(gsi_pacer_portion(&suspects->indexes->paced->reads), 1, BATCH_SUSPECTS);
    struct gsi_entry entry;
    while (suspects->count < (size_t)most && gsi_matcher_take(suspects->round, &entry)) {
        if (suspects->indexes->totals[entry.position].unreadable)
            continue;
        struct suspect *suspect = &suspects->batch[suspects->count++];
        suspect->keys.size = suspect->cursor.size = 0;
        gsi_item_keys_pack(&entry.keys, &suspect->keys);
        suspect->entry = entry;
        suspect->entry.keys = gsi_item_keys_unpack(suspect->keys.data);
        suspect->table_key = &suspects->indexes->table_key;
        suspect->open = true;
        suspect->indexed = false;
        gsi_lookup_add(&suspects->lookup, &entry.keys.source);
    }
}

static bool step_batch(struct gsi_index_suspects *suspects)
{
    bool judged = gsi_lookup_step(&suspects->lookup, 0);
    for (size_t i = 0, count = judged ? suspects->count : 0; i < count; i++) {
        step_suspect(suspects, &suspects->batch[i]);
        judged = judged && !suspects->batch[i].open;
    }
    return judged;
}

static void end_round(struct gsi_index_suspects *suspects)
{
    uint64_t delay_ms = GSI_MIN((uint64_t)FIRST_DELAY_MS << suspects->rounds, LONGEST_DELAY_MS);
    suspects->round_begins_ms = gsi_task_now_ms(suspects->task) + delay_ms;
    suspects->last_round =
        ++suspects->rounds == MAX_ROUNDS - 1 || suspects->round_begins_ms - suspects->cleared_ms > STALLED_MS;
    gsi_matcher_free(suspects->round);
    *suspects->round = suspects->next_round;
    suspects->next_round = (struct gsi_matcher){0};
}

bool gsi_index_suspects_step(struct gsi_index_suspects *suspects)
{
    gsi_paced_table_tend(suspects->indexes->paced);
    while (step_batch(suspects)) {
        suspects->count = 0;
        gsi_lookup_clear(&suspects->lookup);
        if (!suspects->round->listed && !suspects->next_round.listed)
            return true;
        if (!suspects->round->listed)
            end_round(suspects);
        if (!gsi_task_reached(suspects->task, suspects->round_begins_ms) ||
            !gsi_spill_is_ready(suspects->next_round.listed))
            return false;
        fill_batch(suspects);
        if (!suspects->count && suspects->round->listed)
            return false; /* the loop is due a turn */
    }
    return false;
}
