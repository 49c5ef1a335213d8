/* Each suspect is read from the table. If the application has changed it since the scan, that explains it, as
 * it does nearly all. Otherwise the index is queried for it, and if the two still disagree it waits for the
 * next round. Rounds go on while the index is catching up. */
#include "compare/index_suspects.h"

#include "dataio/page.h"
#include "dataio/reply.h"

enum {
    LOOKUPS = 16,
    FIRST_DELAY_MS = 250,
    LONGEST_DELAY_MS = 4000,
    /* The last round comes once no suspect has been cleared for this long, or after so many. */
    STALLED_MS = 7500,
    MAX_ROUNDS = 24,
};

struct lookup {
    enum { LOOKUP_IDLE, LOOKUP_TABLE, LOOKUP_INDEX } stage;
    struct gsi_buf packed;
    struct gsi_buf cursor;
    struct gsi_call call;
};

struct gsi_index_suspects {
    struct gsi_paced_table *paced;
    const struct gsi_index_list *indexes;
    struct gsi_index_totals *totals;
    struct gsi_skimmer *skimmer;
    struct gsi_key table_key;

    struct gsi_spill *round; /* NULL between rounds */
    bool drained;
    bool last;
    unsigned rounds;
    struct gsi_spill *waiting;
    uint64_t waiting_count;
    uint64_t next_round_ms;
    uint64_t cleared_ms;
    struct lookup lookups[LOOKUPS];
};

struct packed_header {
    uint16_t position;
    uint16_t in_index;
};

/* JSON holds no NUL, so one separates the keys. */
void gsi_index_entry_pack(struct gsi_index_entry entry, const struct gsi_key *table_key,
                          const struct gsi_key *index_key, const struct gsi_item *item, struct gsi_buf *out)
{
    struct packed_header header = {(uint16_t)entry.position, entry.in_index};
    gsi_buf_add(out, &header, sizeof header);
    gsi_key_json(table_key, item, out);
    gsi_buf_add(out, "", 1);
    gsi_key_json(index_key, item, out);
}

struct gsi_index_entry gsi_index_entry_unpack(struct gsi_span packed)
{
    struct packed_header header;
    memcpy(&header, packed.data, sizeof header);
    struct gsi_span table_key = gsi_span_of(packed.data + sizeof header);
    size_t used = sizeof header + table_key.size + 1;
    return (struct gsi_index_entry){
        header.position, header.in_index, table_key, {packed.data + used, packed.size - used}};
}

struct gsi_index_suspects *gsi_index_suspects_new(struct gsi_paced_table *paced,
                                                  const struct gsi_index_list *indexes,
                                                  struct gsi_index_totals *totals)
{
    struct gsi_index_suspects *suspects = gsi_alloc(1, sizeof *suspects);
    suspects->paced = paced;
    suspects->indexes = indexes;
    suspects->totals = totals;
    suspects->skimmer = gsi_skimmer_new(false);
    suspects->table_key = gsi_key_watch(suspects->skimmer, &paced->table->key);
    suspects->waiting = gsi_spill_new(paced->task);
    return suspects;
}

void gsi_index_suspects_free(struct gsi_index_suspects *suspects)
{
    if (!suspects)
        return;
    for (size_t i = 0; i < LOOKUPS; i++) {
        gsi_call_free(&suspects->lookups[i].call);
        gsi_buf_free(&suspects->lookups[i].packed);
        gsi_buf_free(&suspects->lookups[i].cursor);
    }
    gsi_spill_free(suspects->round);
    gsi_spill_free(suspects->waiting);
    gsi_skimmer_free(suspects->skimmer);
    free(suspects);
}

void gsi_index_suspects_add(struct gsi_index_suspects *suspects, struct gsi_span packed)
{
    /* Any id will do that is unique and spreads over the spill's partitions. */
    uint64_t number = suspects->waiting_count++;
    gsi_spill_add(suspects->waiting, (struct gsi_digest){number, number * 0x9E3779B97F4A7C15U}, packed);
}

bool gsi_index_suspects_is_ready(struct gsi_index_suspects *suspects)
{
    return gsi_spill_is_ready(suspects->waiting);
}

static struct gsi_key watch_index_key(struct gsi_index_suspects *suspects,
                                      const struct gsi_index_entry *entry)
{
    return gsi_key_watch(suspects->skimmer, &suspects->indexes->at[entry->position].key);
}

static struct gsi_digest id_of(struct gsi_index_suspects *suspects, const struct gsi_key *key,
                               struct gsi_span text)
{
    struct gsi_item item;
    return gsi_skim_text(suspects->skimmer, text, &item) ? gsi_key_id(key, &item) : (struct gsi_digest){0};
}

static void add_query(struct gsi_index_suspects *suspects, const struct gsi_index_entry *entry,
                      struct gsi_buf *body)
{
    struct gsi_key key = watch_index_key(suspects, entry);
    struct gsi_item values;
    gsi_buf_add_text(body, "\"IndexName\":");
    gsi_buf_add_quoted(body, gsi_span_of(suspects->indexes->at[entry->position].name));
    size_t parts = gsi_skim_text(suspects->skimmer, entry->index_key, &values) ? key.schema->count : 0;
    gsi_buf_add_text(body, ",\"KeyConditionExpression\":\"");
    for (size_t i = 0; i < parts; i++)
        gsi_buf_printf(body, "%s#k%zu = :k%zu", i ? " AND " : "", i, i);
    gsi_buf_add_text(body, "\",\"ExpressionAttributeNames\":{");
    for (size_t i = 0; i < parts; i++) {
        gsi_buf_printf(body, "%s\"#k%zu\":", i ? "," : "", i);
        gsi_buf_add_quoted(body, gsi_span_of(key.schema->parts[i].name));
    }
    gsi_buf_add_text(body, "},\"ExpressionAttributeValues\":{");
    for (size_t i = 0; i < parts; i++) {
        gsi_buf_printf(body, "%s\":k%zu\":", i ? "," : "", i);
        gsi_buf_add_span(body, values.values[key.slots[i]].json);
    }
    gsi_buf_add_text(body, "}");
}

static void ask(struct gsi_index_suspects *suspects, struct lookup *lookup)
{
    struct gsi_index_entry entry = gsi_index_entry_unpack(gsi_buf_span(&lookup->packed));
    struct gsi_buf *body = &lookup->call.body;
    body->size = 0;
    gsi_buf_printf(body, "{\"TableName\":%s,", gsi_buf_text(&suspects->paced->address));
    if (lookup->stage == LOOKUP_TABLE) {
        gsi_buf_add_text(body, "\"ConsistentRead\":true,\"Key\":");
        gsi_buf_add_span(body, entry.table_key);
    } else {
        add_query(suspects, &entry, body);
        gsi_buf_add_text(body, lookup->cursor.size ? ",\"ExclusiveStartKey\":" : "");
        gsi_buf_add_span(body, gsi_buf_span(&lookup->cursor));
    }
    gsi_buf_add_text(body, "}");
    gsi_pacer_charge(&suspects->paced->reads, 1);
    gsi_call_start(&lookup->call, suspects->paced->client,
                   lookup->stage == LOOKUP_TABLE ? GSI_OP_GET_ITEM : GSI_OP_QUERY, GSI_CALL_RAW);
}

static void pay(struct gsi_index_suspects *suspects, uint64_t bytes)
{
    struct gsi_paced_table *paced = suspects->paced;
    double units = (double)gsi_read_units(bytes);
    gsi_pacer_charge(&paced->reads, units - 1);
    gsi_pacer_settle(&paced->reads, units, 0, gsi_task_now_ms(paced->task));
}

static void conclude(struct gsi_index_suspects *suspects, struct lookup *lookup, bool cleared)
{
    struct gsi_index_entry entry = gsi_index_entry_unpack(gsi_buf_span(&lookup->packed));
    struct gsi_index_totals *totals = &suspects->totals[entry.position];
    lookup->stage = LOOKUP_IDLE;
    if (cleared)
        suspects->cleared_ms = gsi_task_now_ms(suspects->paced->task);
    else if (suspects->last)
        gsi_problem_list_add(entry.in_index ? &totals->extra : &totals->missing, entry.table_key, NULL);
    else
        gsi_index_suspects_add(suspects, gsi_buf_span(&lookup->packed));
}

static void take_item(struct gsi_index_suspects *suspects, struct lookup *lookup)
{
    struct gsi_index_entry entry = gsi_index_entry_unpack(gsi_buf_span(&lookup->packed));
    struct gsi_key key = watch_index_key(suspects, &entry);
    struct gsi_digest scanned_id = id_of(suspects, &key, entry.index_key);
    bool eligible = false;
    bool moved = false;
    struct gsi_item item = {0};
    struct gsi_reader reader = gsi_reader_of(gsi_buf_span(&lookup->call.reply));
    struct gsi_span name;
    for (gsi_reader_object(&reader); gsi_reader_member(&reader, &name);) {
        if (!gsi_span_is(name, "Item")) {
            gsi_reader_skip(&reader);
        } else if (!gsi_reader_null(&reader) && gsi_skim(suspects->skimmer, &reader, &item)) {
            eligible = gsi_key_check(&key, &item, NULL) == GSI_KEY_VALID;
            moved = eligible && !gsi_digest_equal(gsi_key_id(&key, &item), scanned_id);
        }
    }
    if (!gsi_reply_finish(&reader, suspects->paced->task, GSI_OP_GET_ITEM))
        return;
    pay(suspects, item.size);
    lookup->cursor.size = 0;
    if (eligible == entry.in_index || moved)
        conclude(suspects, lookup, true);
    else
        lookup->stage = LOOKUP_INDEX;
}

struct search {
    const struct gsi_key *key;
    struct gsi_digest id;
    bool found;
};

static void on_queried_item(void *user, const struct gsi_item *item)
{
    struct search *search = user;
    search->found |= gsi_digest_equal(gsi_key_id(search->key, item), search->id);
}

static void take_page(struct gsi_index_suspects *suspects, struct lookup *lookup)
{
    struct gsi_index_entry entry = gsi_index_entry_unpack(gsi_buf_span(&lookup->packed));
    struct search search = {&suspects->table_key, id_of(suspects, &suspects->table_key, entry.table_key)};
    struct gsi_page_visitor visitor = {suspects->skimmer, on_queried_item, &search};
    struct gsi_page_facts page;
    if (!gsi_page_read(gsi_buf_span(&lookup->call.reply), &visitor, &page, suspects->paced->task))
        return;
    pay(suspects, page.bytes / 2);
    lookup->cursor.size = 0;
    gsi_buf_add_span(&lookup->cursor, page.cursor);
    if (search.found || !page.cursor.size)
        conclude(suspects, lookup, search.found != entry.in_index);
}

static void take_suspect(struct gsi_index_suspects *suspects, struct lookup *lookup)
{
    struct gsi_spill_group group;
    enum gsi_spill_status status = gsi_spill_next(suspects->round, &group);
    suspects->drained = status == GSI_SPILL_END;
    if (status != GSI_SPILL_GROUP)
        return;
    lookup->packed.size = 0;
    gsi_buf_add_span(&lookup->packed, group.payloads[0]);
    lookup->stage = LOOKUP_TABLE;
}

static bool step_round(struct gsi_index_suspects *suspects)
{
    struct gsi_paced_table *paced = suspects->paced;
    bool idle = true;
    for (size_t i = 0; i < LOOKUPS && !gsi_task_failed(paced->task); i++) {
        struct lookup *lookup = &suspects->lookups[i];
        if (gsi_call_poll(&lookup->call) && gsi_call_ok(&lookup->call))
            (lookup->stage == LOOKUP_TABLE ? take_item : take_page)(suspects, lookup);
        if (lookup->stage == LOOKUP_IDLE && !suspects->drained && gsi_index_suspects_is_ready(suspects))
            take_suspect(suspects, lookup);
        if (lookup->stage != LOOKUP_IDLE && !lookup->call.busy && !gsi_task_failed(paced->task) &&
            gsi_paced_table_may_spend(paced, &paced->reads))
            ask(suspects, lookup);
        idle &= lookup->stage == LOOKUP_IDLE;
    }
    return idle && suspects->drained && !gsi_task_failed(paced->task);
}

static void begin_round(struct gsi_index_suspects *suspects)
{
    struct gsi_task *task = suspects->paced->task;
    if (!suspects->rounds++)
        suspects->cleared_ms = gsi_task_now_ms(task);
    suspects->last =
        suspects->rounds == MAX_ROUNDS || gsi_task_now_ms(task) - suspects->cleared_ms > STALLED_MS;
    suspects->round = suspects->waiting;
    suspects->drained = false;
    suspects->waiting = gsi_spill_new(task);
    suspects->waiting_count = 0;
}

bool gsi_index_suspects_step(struct gsi_index_suspects *suspects)
{
    struct gsi_task *task = suspects->paced->task;
    gsi_paced_table_tend(suspects->paced);
    while (suspects->round || suspects->waiting_count) {
        if (!suspects->round) {
            if (!gsi_task_reached(task, suspects->next_round_ms))
                return false;
            begin_round(suspects);
        }
        if (!step_round(suspects))
            return false;
        gsi_spill_free(suspects->round);
        suspects->round = NULL;
        uint64_t delay_ms = (uint64_t)FIRST_DELAY_MS << (suspects->rounds - 1);
        suspects->next_round_ms = gsi_task_now_ms(task) + GSI_MIN(delay_ms, LONGEST_DELAY_MS);
    }
    return true;
}
