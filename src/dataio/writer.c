/* A batch that the table rejects as a whole is sent again one item at a time, which finds the culprit and
 * lets the others through. What the table has no capacity for goes back to the owner. */
#include "dataio/writer.h"

#include <math.h>

#include "dataio/paced_call.h"
#include "dataio/reply.h"
#include "dataio/window.h"
#include "item/key.h"

enum {
    BATCH_JOBS = 25,
    /* Far below the service's 16 MB, so that a batch stays in the CPU's cache. One item may exceed it. */
    BATCH_BYTES = 512 * 1024,
    BATCHES_MIN = 8,
    BATCHES_MAX = 256,
    SENDING_BYTES = 16 * 1024 * 1024,
    KEPT_BODY_BYTES = 64 * 1024,
    FILL_WAIT_MS = 10,
    MEASURE_EVERY_MS = 50,
};

/* How much one measured request moves the ratio of billed to estimated units. */
static const double RATIO_WEIGHT = 0.1;

struct batch {
    struct gsi_paced_call request;
    struct gsi_job *jobs[BATCH_JOBS];
    unsigned count;
    size_t bytes;
    double units;
};

struct gsi_writer {
    struct gsi_writer_spec spec;
    struct gsi_task *task;
    struct gsi_skimmer *skimmer;
    struct gsi_key key;

    struct gsi_window window;
    struct batch batches[BATCHES_MAX];
    unsigned batches_used; /* none past this has ever been sent */
    unsigned sending;
    size_t sending_bytes;

    struct batch *filling;
    uint64_t filling_since_ms;
    struct gsi_job *overflow;    /* taken, but did not fit the last batch */
    struct gsi_job_queue loners; /* jobs of rejected batches, each to be sent alone */

    double billed_ratio; /* of billed to estimated units: replacing a larger item, or an LSI, costs more */
    uint64_t measure_at_ms;
};

struct gsi_writer *gsi_writer_new(const struct gsi_writer_spec *spec)
{
    struct gsi_writer *writer = gsi_alloc(1, sizeof *writer);
    writer->spec = *spec;
    writer->task = spec->paced->task;
    writer->skimmer = gsi_skimmer_new(false);
    writer->key = gsi_key_watch(writer->skimmer, &spec->paced->table->key);
    writer->window = gsi_window_of(BATCHES_MIN, BATCHES_MAX);
    writer->billed_ratio = 1;
    return writer;
}

void gsi_writer_free(struct gsi_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < BATCHES_MAX; i++)
        gsi_call_free(&writer->batches[i].request.call);
    gsi_skimmer_free(writer->skimmer);
    free(writer);
}

static bool can_be_batched(const struct gsi_job *job)
{
    return job->write.kind == GSI_WRITE_PUT || job->write.kind == GSI_WRITE_DELETE;
}

static void write_batch_members(const struct gsi_writer *writer, struct batch *batch)
{
    struct gsi_buf *body = &batch->request.call.body;
    gsi_buf_add_text(body, "{\"RequestItems\":{");
    gsi_buf_add_span(body, gsi_buf_span(&writer->spec.paced->address));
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

static enum gsi_op write_members(const struct gsi_writer *writer, struct batch *batch)
{
    if (can_be_batched(batch->jobs[0])) {
        write_batch_members(writer, batch);
        return GSI_OP_BATCH_WRITE_ITEM;
    }
    const struct gsi_write *write = &batch->jobs[0]->write;
    struct gsi_buf *body = &batch->request.call.body;
    gsi_buf_add_text(body, "{\"TableName\":");
    gsi_buf_add_span(body, gsi_buf_span(&writer->spec.paced->address));
    gsi_buf_add_text(body, write->kind == GSI_WRITE_UPDATE ? "," : ",\"Item\":");
    gsi_buf_add_span(body, write->json);
    if (write->kind == GSI_WRITE_UPDATE)
        return GSI_OP_UPDATE_ITEM;
    gsi_buf_add_text(
        body, ",\"ConditionExpression\":\"attribute_not_exists(#k)\",\"ExpressionAttributeNames\":{\"#k\":");
    gsi_buf_add_quoted(body, gsi_span_of(writer->key.schema->parts[0].name));
    gsi_buf_add_text(body, "}");
    return GSI_OP_PUT_ITEM;
}

static void send_filled(struct gsi_writer *writer)
{
    struct batch *batch = writer->filling;
    struct gsi_paced_table *paced = writer->spec.paced;
    uint64_t now_ms = gsi_task_now_ms(writer->task);
    bool measured = now_ms >= writer->measure_at_ms;
    if (measured)
        writer->measure_at_ms = now_ms + MEASURE_EVERY_MS;

    batch->request.call.body.size = 0;
    gsi_buf_reserve(&batch->request.call.body, batch->bytes + 2 * GSI_KB);
    enum gsi_op op = write_members(writer, batch);
    gsi_buf_add_text(&batch->request.call.body, measured ? ",\"ReturnConsumedCapacity\":\"INDEXES\"}" : "}");

    writer->filling = NULL;
    writer->sending++;
    writer->sending_bytes += batch->bytes;
    gsi_paced_call_start(&batch->request, paced, &paced->writes, op, batch->units * writer->billed_ratio);
}

static void add_job(struct gsi_writer *writer, struct batch *batch, struct gsi_job *job)
{
    if (!batch->count)
        writer->filling_since_ms = gsi_task_now_ms(writer->task);
    batch->jobs[batch->count++] = job;
    batch->bytes += job->write.json.size;
    batch->units += job->write.units;
}

/* Returns whether the batch can take no more. */
static bool fill(struct gsi_writer *writer, struct batch *batch)
{
    if (!batch->count && writer->loners.first) {
        add_job(writer, batch, gsi_job_pop(&writer->loners));
        return true;
    }
    double most_units = gsi_pacer_portion(&writer->spec.paced->writes);
    while (batch->count < BATCH_JOBS && (!batch->count || batch->units < most_units)) {
        struct gsi_job *job = writer->overflow ? writer->overflow : writer->spec.take(writer->spec.user);
        if (!job)
            return false;
        bool fits =
            !batch->count || (can_be_batched(job) && batch->bytes + job->write.json.size <= BATCH_BYTES);
        writer->overflow = fits ? NULL : job;
        if (fits)
            add_job(writer, batch, job);
        if (!fits || !can_be_batched(job))
            break;
    }
    return true;
}

static struct batch *idle_batch(struct gsi_writer *writer)
{
    if (writer->sending >= writer->window.size) {
        writer->window.filled = true;
        return NULL;
    }
    unsigned i = 0;
    while (writer->batches[i].request.busy)
        i++;
    writer->batches_used = GSI_MAX(writer->batches_used, i + 1);
    return &writer->batches[i];
}

void gsi_writer_send(struct gsi_writer *writer, bool more_coming)
{
    struct gsi_paced_table *paced = writer->spec.paced;
    while (!gsi_task_failed(writer->task) && writer->sending_bytes < SENDING_BYTES &&
           gsi_paced_table_may_spend(paced, &paced->writes)) {
        if (!writer->filling)
            writer->filling = idle_batch(writer);
        if (!writer->filling)
            return;
        bool full = fill(writer, writer->filling);
        if (!writer->filling->count ||
            (!full && more_coming &&
             !gsi_task_reached(writer->task, writer->filling_since_ms + FILL_WAIT_MS)))
            return;
        send_filled(writer);
    }
}

static struct gsi_digest id_of(struct gsi_writer *writer, struct gsi_span item_or_key)
{
    struct gsi_item item;
    return gsi_skim_text(writer->skimmer, item_or_key, &item) ? gsi_key_id(&writer->key, &item)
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
static uint32_t read_unprocessed(struct gsi_writer *writer, const struct batch *batch,
                                 struct gsi_reader *reader)
{
    struct gsi_digest ids[BATCH_JOBS];
    uint32_t undone = 0;
    struct gsi_span table;
    for (gsi_reader_object(reader); gsi_reader_member(reader, &table);) {
        for (unsigned i = 0; i < batch->count; i++)
            ids[i] = id_of(writer, batch->jobs[i]->write.json);
        for (gsi_reader_array(reader); gsi_reader_element(reader);) {
            struct gsi_digest id = id_of(writer, read_write_request(reader));
            uint32_t matches = 0;
            for (unsigned i = 0; i < batch->count; i++)
                matches |= (uint32_t)gsi_digest_equal(ids[i], id) << i;
            reader->failed = reader->failed || !matches;
            undone |= matches;
        }
    }
    return undone;
}

static void learn_cost(struct gsi_writer *writer, struct gsi_span text, double estimated_units)
{
    json_t *parsed = gsi_json_parse(text);
    const json_t *consumed = json_is_array(parsed) ? json_array_get(parsed, 0) : parsed;
    double billed = gsi_json_number(consumed, "Table.CapacityUnits");
    const char *name = NULL;
    json_t *local = NULL;
    json_object_foreach (json_object_get(consumed, "LocalSecondaryIndexes"), name, local)
        billed += gsi_json_number(local, "CapacityUnits");
    /* No write costs less than its item does, though some emulators say so. */
    writer->billed_ratio += (fmax(billed / estimated_units, 1) - writer->billed_ratio) * RATIO_WEIGHT;
    gsi_paced_table_learn_shares(writer->spec.paced, consumed);
    json_decref(parsed);
}

static bool read_reply(struct gsi_writer *writer, const struct batch *batch, uint32_t *undone)
{
    struct gsi_reader reader = gsi_reader_of(gsi_buf_span(&batch->request.call.reply));
    struct gsi_span consumed = {0};
    struct gsi_span name;
    for (gsi_reader_object(&reader); gsi_reply_member(&reader, &name);) {
        if (gsi_span_is(name, "UnprocessedItems"))
            *undone |= read_unprocessed(writer, batch, &reader);
        else if (gsi_span_is(name, "ConsumedCapacity"))
            consumed = gsi_reader_skip(&reader);
        else
            gsi_reader_skip(&reader);
    }
    if (consumed.size && !*undone)
        learn_cost(writer, consumed, batch->units);
    return gsi_reply_finish(&reader, writer->task, GSI_OP_BATCH_WRITE_ITEM);
}

static void settle_jobs(struct gsi_writer *writer, struct batch *batch, enum gsi_write_result result,
                        uint32_t undone)
{
    double refused_units = 0;
    for (unsigned i = 0; i < batch->count; i++) {
        bool refused = (undone >> i & 1) != 0;
        struct gsi_write_outcome outcome = {refused ? GSI_WRITE_REFUSED : result,
                                            batch->request.call.unanswered,
                                            batch->request.call.error.message};
        refused_units += refused ? batch->jobs[i]->write.units : 0;
        writer->spec.settle(writer->spec.user, batch->jobs[i], &outcome);
    }
    double refused = batch->request.units * refused_units / batch->units;
    if (!batch->request.refused)
        gsi_paced_call_settle(&batch->request, batch->request.units - refused, refused);
}

static bool blames_an_item(const struct gsi_error *error)
{
    return gsi_error_is(error, "ValidationException") ||
           gsi_error_is(error, "ItemCollectionSizeLimitExceededException") || error->http_status == 413;
}

static void end_batch(struct gsi_writer *writer, struct batch *batch)
{
    struct gsi_call *call = &batch->request.call;
    uint32_t undone = 0;
    if (!call->error.code) {
        gsi_window_learn(&writer->window, call->latency_us,
                         gsi_client_round_trip_us(writer->spec.paced->client));
        if (read_reply(writer, batch, &undone))
            settle_jobs(writer, batch, GSI_WRITTEN, undone);
    } else if (batch->request.refused) {
        settle_jobs(writer, batch, GSI_WRITE_REFUSED, UINT32_MAX);
    } else if (gsi_error_is(&call->error, "ConditionalCheckFailedException")) {
        settle_jobs(writer, batch, GSI_WRITE_CONDITION_FAILED, 0);
    } else if (!blames_an_item(&call->error)) {
        gsi_paced_call_ok(&batch->request);
    } else if (batch->count == 1) {
        settle_jobs(writer, batch, GSI_WRITE_REJECTED, 0);
    } else {
        gsi_paced_call_settle(&batch->request, 0, 0);
        for (unsigned i = 0; i < batch->count; i++)
            gsi_job_push(&writer->loners, batch->jobs[i]);
    }
}

static void shed_if_large(struct gsi_buf *buf)
{
    if (buf->capacity > KEPT_BODY_BYTES)
        gsi_buf_free(buf);
}

void gsi_writer_collect(struct gsi_writer *writer)
{
    gsi_paced_table_tend(writer->spec.paced);
    for (unsigned i = 0; i < writer->batches_used && !gsi_task_failed(writer->task); i++) {
        struct batch *batch = &writer->batches[i];
        if (!gsi_paced_call_poll(&batch->request))
            continue;
        writer->sending--;
        writer->sending_bytes -= batch->bytes;
        end_batch(writer, batch);
        batch->count = 0;
        batch->bytes = 0;
        batch->units = 0;
        shed_if_large(&batch->request.call.body);
        shed_if_large(&batch->request.call.reply);
    }
}
