/* A query can name only the index's key, which millions of items may share. But it can start after any entry,
 * whether that exists or not. So if the first few entries are not all, it asks for the entry after the item's
 * place, and then for the one before that: the item itself, if it is indexed. Absence is believed only if the
 * other two prove to be neighbours, since the backward order of equal keys is not documented. If they do not,
 * it reads all. */
#include "compare/index_query.h"

#include "dataio/reply.h"

enum { FIRST_ENTRIES = 16 };

/* An index's cursor holds both keys, which may share attributes. */
static void join_keys(const struct gsi_item_keys *keys, struct gsi_buf *out)
{
    json_t *joined = gsi_item_keys_join(keys);
    out->size = 0;
    gsi_buf_add_json(out, joined);
    json_decref(joined);
}

void gsi_index_query_begin(struct gsi_index_query *query, const struct gsi_index_question *question)
{
    query->question = *question;
    query->stage = GSI_QUERY_FIRST;
    query->indexed = false;
    query->cursor.size = 0;
}

static void add_condition(const struct gsi_index_question *question, struct gsi_buf *body)
{
    const struct gsi_key *key = question->index_key;
    struct gsi_item values;
    size_t parts =
        gsi_skim_text(question->skimmer, question->keys->target.json, &values) ? key->schema->count : 0;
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
    gsi_buf_add_text(body, "}");
}

static void ask(struct gsi_index_query *query)
{
    struct gsi_paced_table *paced = query->question.paced;
    struct gsi_buf *body = &query->request.call.body;
    body->size = query->met.size = 0;
    query->met_id = (struct gsi_digest){0};
    gsi_buf_printf(body, "{\"TableName\":%s,\"IndexName\":", gsi_buf_text(&paced->address));
    gsi_buf_add_quoted(body, gsi_span_of(query->question.index));
    add_condition(&query->question, body);
    if (query->stage != GSI_QUERY_ALL)
        gsi_buf_printf(body, ",\"Limit\":%d", query->stage == GSI_QUERY_FIRST ? FIRST_ENTRIES : 1);
    gsi_buf_printf(body, "%s%s%s}", query->stage == GSI_QUERY_BEFORE ? ",\"ScanIndexForward\":false" : "",
                   query->cursor.size ? ",\"ExclusiveStartKey\":" : "", gsi_buf_text(&query->cursor));
    gsi_paced_call_start(&query->request, paced, &paced->reads, GSI_OP_QUERY, 1);
}

static void on_entry(void *user, const struct gsi_item *item)
{
    struct gsi_index_query *query = user;
    const struct gsi_index_question *question = &query->question;
    query->met_id = gsi_key_id(question->table_key, item);
    query->indexed |= gsi_digest_equal(query->met_id, question->keys->source.id);
    if (query->stage != GSI_QUERY_AFTER && query->stage != GSI_QUERY_BEFORE)
        return;
    struct gsi_buf text = {0};
    struct gsi_item_keys keys = gsi_item_keys_of(item, question->table_key, question->index_key, &text);
    join_keys(&keys, &query->met);
    gsi_buf_free(&text);
}

/* Sets the cursor for the stage that it returns. */
static enum gsi_index_query_stage next_stage(struct gsi_index_query *query, const struct gsi_page *page)
{
    const struct gsi_item_keys *keys = query->question.keys;
    enum gsi_index_query_stage stage = query->stage;
    query->cursor.size = 0;
    if (query->indexed || (!page->cursor.size && (stage == GSI_QUERY_FIRST || stage == GSI_QUERY_ALL)))
        return GSI_QUERY_ANSWERED;
    if (stage == GSI_QUERY_FIRST) {
        join_keys(keys, &query->cursor);
        return GSI_QUERY_AFTER;
    }
    if (page->cursor.size && (!page->items || stage == GSI_QUERY_ALL)) {
        gsi_buf_add_span(&query->cursor, page->cursor);
        return stage;
    }
    if (stage == GSI_QUERY_BETWEEN)
        return gsi_digest_equal(query->met_id, query->next_id) ? GSI_QUERY_ANSWERED : GSI_QUERY_ALL;
    gsi_buf_add_span(&query->cursor, gsi_buf_span(&query->met));
    if (stage == GSI_QUERY_BEFORE)
        return GSI_QUERY_BETWEEN;
    query->next_id = query->met_id;
    return GSI_QUERY_BEFORE;
}

bool gsi_index_query_step(struct gsi_index_query *query)
{
    struct gsi_paced_table *paced = query->question.paced;
    struct gsi_item_visitor visitor = {query->question.skimmer, on_entry, query};
    struct gsi_page page;
    if (gsi_paced_call_poll(&query->request) && gsi_paced_call_ok(&query->request) &&
        gsi_page_read(&query->request.call, &visitor, &page, paced->task)) {
        gsi_paced_call_settle(&query->request, (double)gsi_read_units(page.bytes / 2), 0);
        query->stage = next_stage(query, &page);
    }
    if (query->stage != GSI_QUERY_ANSWERED && !query->request.busy && !gsi_task_failed(paced->task) &&
        gsi_paced_table_may_spend(paced, &paced->reads))
        ask(query);
    return query->stage == GSI_QUERY_ANSWERED;
}

void gsi_index_query_free(struct gsi_index_query *query)
{
    gsi_call_free(&query->request.call);
    gsi_buf_free(&query->cursor);
    gsi_buf_free(&query->met);
}
