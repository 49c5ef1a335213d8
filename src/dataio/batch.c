#include "dataio/batch.h"

#include "dataio/reply.h"

void gsi_batch_add(struct gsi_batch *batch, struct gsi_write_job *job)
{
    batch->jobs[batch->count++] = job;
    batch->bytes += job->write.json.size;
    batch->units += job->write.units;
}

static void write_puts_and_deletes(const struct gsi_batch *batch, const struct gsi_batch_context *context,
                                   struct gsi_buf *body)
{
    gsi_buf_add_text(body, "{\"RequestItems\":{");
    gsi_buf_add_span(body, gsi_buf_span(&context->paced->address));
    gsi_buf_add_text(body, ":[");
    for (unsigned i = 0; i < batch->count; i++) {
        const struct gsi_write *write = &batch->jobs[i]->write;
        if (write->kind == GSI_WRITE_PUT)
            gsi_buf_add_text(body, "{\"PutRequest\":{\"Item\":");
        else
            gsi_buf_add_text(body, "{\"DeleteRequest\":{\"Key\":");
        gsi_buf_add_span(body, write->json);
        gsi_buf_add_text(body, "}},");
    }
    body->size--;
    gsi_buf_add_text(body, "]}");
}

static bool add_statement(const struct gsi_write *write, struct gsi_batch_context *context,
                          struct gsi_buf *body)
{
    const char *table = context->paced->table->name;
    if (write->kind == GSI_WRITE_UPDATE) {
        gsi_update_read(write->json, &context->update);
        return gsi_statement_add_update(body, table, &context->update, &context->scratch);
    }
    const uint32_t *layout = write->layout;
    struct gsi_item item;
    if (!layout && gsi_skim_text(context->skimmer, write->json, &item))
        layout = item.layout;
    return layout && gsi_statement_add_insert(body, table, write->json, layout, &context->scratch);
}

static void write_statements(struct gsi_batch *batch, struct gsi_batch_context *context, struct gsi_buf *body,
                             struct gsi_write_queue *left_out)
{
    unsigned count = batch->count;
    batch->count = 0;
    batch->bytes = 0;
    batch->units = 0;
    gsi_buf_add_text(body, "{\"Statements\":[");
    for (unsigned i = 0; i < count; i++) {
        struct gsi_write_job *job = batch->jobs[i];
        if (add_statement(&job->write, context, body)) {
            gsi_buf_add_text(body, ",");
            gsi_batch_add(batch, job);
        } else {
            gsi_write_queue_push(left_out, job);
        }
    }
    body->size--;
    gsi_buf_add_text(body, "]");
}

static void write_single(const struct gsi_write *write, struct gsi_batch_context *context,
                         struct gsi_buf *body)
{
    gsi_buf_add_text(body, "{\"TableName\":");
    gsi_buf_add_span(body, gsi_buf_span(&context->paced->address));
    gsi_buf_add_text(body, ",");
    if (write->kind == GSI_WRITE_UPDATE) {
        gsi_update_read(write->json, &context->update);
        gsi_update_add_members(&context->update, body);
        return;
    }
    if (write->kind != GSI_WRITE_PUT_NEW) {
        gsi_buf_add_span(body, write->json);
        return;
    }
    gsi_buf_add_text(body, "\"Item\":");
    gsi_buf_add_span(body, write->json);
    gsi_buf_add_text(
        body, ",\"ConditionExpression\":\"attribute_not_exists(#k)\",\"ExpressionAttributeNames\":{\"#k\":");
    gsi_buf_add_quoted(body, gsi_span_of(context->key.schema->parts[0].name));
    gsi_buf_add_text(body, "}");
}

void gsi_batch_write_body(struct gsi_batch *batch, struct gsi_batch_context *context,
                          struct gsi_write_queue *left_out)
{
    struct gsi_buf *body = &batch->request.call.body;
    body->size = 0;
    gsi_buf_reserve(body, batch->bytes + 4 * GSI_KB);
    if (batch->op == GSI_OP_BATCH_WRITE_ITEM)
        write_puts_and_deletes(batch, context, body);
    else if (gsi_batch_has_statements(batch))
        write_statements(batch, context, body, left_out);
    else
        write_single(&batch->jobs[0]->write, context, body);
}

static struct gsi_digest id_of(const struct gsi_batch_context *context, struct gsi_span item_or_key)
{
    struct gsi_item item;
    return gsi_skim_text(context->skimmer, item_or_key, &item) ? gsi_key_id(&context->key, &item)
                                                               : (struct gsi_digest){0};
}

/* Reads {"PutRequest":{"Item":...}} or {"DeleteRequest":{"Key":...}}, and returns what is inside. */
static struct gsi_span read_write_request(struct gsi_reader *reader)
{
    struct gsi_span inside = {0};
    struct gsi_span name;
    for (gsi_reader_object(reader); gsi_reply_member(reader, &name);)
        for (gsi_reader_object(reader); gsi_reader_member(reader, &name);)
            inside = gsi_reader_skip(reader);
    return inside;
}

/* Returns a bit for each job that the table left undone. The service may spell the items its own way. */
static uint32_t read_unprocessed(const struct gsi_batch *batch, const struct gsi_batch_context *context,
                                 struct gsi_reader *reader)
{
    struct gsi_digest ids[GSI_BATCH_JOBS];
    uint32_t undone = 0;
    struct gsi_span table;
    for (gsi_reader_object(reader); gsi_reader_member(reader, &table);) {
        for (unsigned i = 0; i < batch->count; i++)
            ids[i] = id_of(context, batch->jobs[i]->write.json);
        for (gsi_reader_array(reader); gsi_reader_element(reader);) {
            struct gsi_digest id = id_of(context, read_write_request(reader));
            uint32_t matches = 0;
            for (unsigned i = 0; i < batch->count; i++)
                matches |= (uint32_t)gsi_digest_equal(ids[i], id) << i;
            reader->failed = reader->failed || !matches;
            undone |= matches;
        }
    }
    return undone;
}

bool gsi_batch_read_reply(const struct gsi_batch *batch, struct gsi_batch_context *context,
                          struct gsi_batch_failures *failures, struct gsi_span *consumed)
{
    struct gsi_reader reader = gsi_reader_of(gsi_buf_span(&batch->request.call.reply));
    bool needs_responses = gsi_batch_has_statements(batch);
    struct gsi_span name;
    for (gsi_reader_object(&reader); gsi_reply_member(&reader, &name);) {
        if (gsi_span_is(name, "UnprocessedItems")) {
            failures->refused |= read_unprocessed(batch, context, &reader);
        } else if (gsi_span_is(name, "Responses")) {
            needs_responses = false;
            gsi_statement_read_responses(&reader, batch->count, failures);
        } else if (gsi_span_is(name, "ConsumedCapacity")) {
            *consumed = gsi_reader_skip(&reader);
        } else {
            gsi_reader_skip(&reader);
        }
    }
    if (needs_responses)
        gsi_reader_fail(&reader);
    return gsi_reply_finish(&reader, context->paced->task, batch->op);
}
