/* A job whose batch fails for an unclear reason is sent again alone, and not as a statement. That lets
 * the others through, and only the answer to a lone request rejects an item or fails the run. What the table
 * has no capacity for goes back to the owner. */
#include "dataio/writer.h"

#include <math.h>

#include "dataio/batch.h"
#include "dataio/concurrency.h"
#include "dataio/item_fault.h"
#include "table/refusal.h"

enum {
    /* Far below the service's 16 MB, so that a batch stays in the CPU's cache. One item may exceed it. */
    BATCH_BYTES = 512 * 1024,
    BATCHES_MIN = 8,
    BATCHES_MAX = 256,
    SENDING_BYTES = 16 * 1024 * 1024,
    KEPT_BODY_BYTES = 64 * 1024,
    FILL_WAIT_MS = 10,
    MEASURE_EVERY_MS = 50,
    /* A batch is spread over partitions, so if one of this many jobs is refused whole, the table is full. */
    TELLING_REFUSALS = 4,
};

static const uint32_t ALL_JOBS = UINT32_MAX;

/* How much one measured request moves the ratio of billed to estimated units. */
static const double RATIO_WEIGHT = 0.1;

/* An emulator has to earn trust in its statements. The first conditional write that a lone request has made
 * is sent once more as a statement, whose condition a faithful service then finds false. */
enum statements { STATEMENTS_UNTRIED, STATEMENTS_ON_TRIAL, STATEMENTS_TRUSTED, STATEMENTS_GIVEN_UP };

struct gsi_writer {
    struct gsi_writer_spec spec;
    struct gsi_task *task;
    struct gsi_batch_context context;
    enum statements statements;

    struct gsi_concurrency concurrency;
    struct gsi_batch batches[BATCHES_MAX];
    unsigned batches_used; /* none past this has ever been sent */
    unsigned sending;
    size_t sending_bytes;

    struct gsi_batch *filling;
    uint64_t filling_since_ms;
    struct gsi_write_job *overflow; /* taken, but did not fit the last batch */
    struct gsi_write_queue loners;  /* each is to be sent alone */

    double billed_ratio; /* of billed to estimated units: replacing a larger item, or an LSI, costs more */
    uint64_t measure_at_ms;
};

struct gsi_writer *gsi_writer_new(const struct gsi_writer_spec *spec)
{
    struct gsi_writer *writer = gsi_alloc(1, sizeof *writer);
    struct gsi_skimmer *skimmer = gsi_skimmer_new(false);
    writer->spec = *spec;
    writer->task = spec->paced->task;
    writer->context =
        (struct gsi_batch_context){spec->paced, skimmer, gsi_key_watch(skimmer, &spec->paced->table->key)};
    if (!spec->paced->takes_statements)
        writer->statements = STATEMENTS_GIVEN_UP;
    else if (!gsi_client_service(spec->paced->client)->may_misapply_statements)
        writer->statements = STATEMENTS_TRUSTED;
    writer->concurrency = gsi_concurrency_of(BATCHES_MIN, BATCHES_MAX);
    writer->billed_ratio = 1;
    return writer;
}

void gsi_writer_free(struct gsi_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < BATCHES_MAX; i++)
        gsi_call_free(&writer->batches[i].request.call);
    gsi_skimmer_free(writer->context.skimmer);
    gsi_buf_free(&writer->context.scratch);
    free(writer);
}

/* False if the batch turns out to have nothing that it can send. */
static bool send_batch(struct gsi_writer *writer, struct gsi_batch *batch, struct gsi_write_queue *left_out)
{
    struct gsi_paced_table *paced = writer->spec.paced;
    gsi_batch_write_body(batch, &writer->context, left_out);
    if (!batch->count)
        return false;
    uint64_t now_ms = gsi_task_now_ms(writer->task);
    bool measured = now_ms >= writer->measure_at_ms;
    if (measured)
        writer->measure_at_ms = now_ms + MEASURE_EVERY_MS;
    gsi_buf_add_text(&batch->request.call.body, measured ? ",\"ReturnConsumedCapacity\":\"INDEXES\"}" : "}");
    writer->sending++;
    writer->sending_bytes += batch->bytes;
    gsi_paced_call_start(&batch->request, paced, &paced->writes, batch->op,
                         batch->units * writer->billed_ratio);
    return true;
}

static enum gsi_op op_for(const struct gsi_write_job *job, bool as_statement)
{
    if (job->write.kind == GSI_WRITE_PUT_NEW)
        return as_statement ? GSI_OP_INSERT_STATEMENTS : GSI_OP_PUT_ITEM;
    if (job->write.kind == GSI_WRITE_UPDATE)
        return as_statement ? GSI_OP_UPDATE_STATEMENTS : GSI_OP_UPDATE_ITEM;
    if (job->write.kind == GSI_WRITE_PUT_IF)
        return GSI_OP_PUT_ITEM;
    return job->write.kind == GSI_WRITE_DELETE_IF ? GSI_OP_DELETE_ITEM : GSI_OP_BATCH_WRITE_ITEM;
}

static bool takes_one_job(enum gsi_op op)
{
    return op == GSI_OP_PUT_ITEM || op == GSI_OP_UPDATE_ITEM || op == GSI_OP_DELETE_ITEM;
}

/* A refused statement does not say whether one partition or the whole table is full. The pace of a table in
 * production depends on that, so lone requests take over for as long as it refuses writes. */
static bool uses_statements(const struct gsi_writer *writer)
{
    const struct gsi_pacer *writes = &writer->spec.paced->writes;
    return writer->statements == STATEMENTS_TRUSTED &&
           !(writes->budget.in_production && gsi_pacer_was_refused(writes, gsi_task_now_ms(writer->task)));
}

/* Returns whether the batch can take no more. */
static bool fill(struct gsi_writer *writer, struct gsi_batch *batch)
{
    if (!batch->count && writer->loners.first) {
        batch->op = op_for(writer->loners.first, false);
        gsi_batch_add(batch, gsi_write_queue_pop(&writer->loners));
        return true;
    }
    bool as_statements = uses_statements(writer);
    double most_units = gsi_pacer_portion(&writer->spec.paced->writes);
    while (batch->count < GSI_BATCH_JOBS && (!batch->count || batch->units < most_units)) {
        struct gsi_write_job *job =
            writer->overflow ? writer->overflow : writer->spec.take(writer->spec.user);
        if (!job)
            return false;
        job->doubtful = false;
        enum gsi_op op = op_for(job, as_statements);
        bool fits = !batch->count || (op == batch->op && batch->bytes + job->write.json.size <= BATCH_BYTES);
        writer->overflow = fits ? NULL : job;
        if (!fits)
            break;
        if (!batch->count)
            writer->filling_since_ms = gsi_task_now_ms(writer->task);
        batch->op = op;
        gsi_batch_add(batch, job);
        if (takes_one_job(op))
            break;
    }
    return true;
}

static struct gsi_batch *idle_batch(struct gsi_writer *writer)
{
    if (writer->sending >= writer->concurrency.size) {
        writer->concurrency.filled = true;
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
    while (!gsi_task_failed(writer->task) && writer->statements != STATEMENTS_ON_TRIAL &&
           writer->sending_bytes < SENDING_BYTES && gsi_paced_table_may_spend(paced, &paced->writes)) {
        if (!writer->filling)
            writer->filling = idle_batch(writer);
        if (!writer->filling)
            return;
        bool full = fill(writer, writer->filling);
        if (!writer->filling->count ||
            (!full && more_coming &&
             !gsi_task_reached(writer->task, writer->filling_since_ms + FILL_WAIT_MS)))
            return;
        send_batch(writer, writer->filling, &writer->loners);
        writer->filling = NULL;
    }
}

static double billed_units(const json_t *consumed)
{
    double units = gsi_json_number(consumed, "Table.CapacityUnits");
    const char *name = NULL;
    json_t *local = NULL;
    json_object_foreach (json_object_get(consumed, "LocalSecondaryIndexes"), name, local)
        units += gsi_json_number(local, "CapacityUnits");
    for (size_t i = 0; i < json_array_size(consumed); i++)
        units += billed_units(json_array_get(consumed, i));
    return units;
}

static void learn_cost(struct gsi_writer *writer, struct gsi_span text, double estimated_units)
{
    json_t *consumed = gsi_json_parse(text);
    /* No write costs less than its item does, though some emulators say so. */
    double ratio = fmax(billed_units(consumed) / estimated_units, 1);
    writer->billed_ratio += (ratio - writer->billed_ratio) * RATIO_WEIGHT;
    gsi_paced_table_learn_shares(writer->spec.paced,
                                 json_is_array(consumed) ? json_array_get(consumed, 0) : consumed);
    json_decref(consumed);
}

static void give_up_statements(struct gsi_writer *writer, enum gsi_op op, bool denied)
{
    if (writer->statements == STATEMENTS_GIVEN_UP)
        return;
    writer->statements = STATEMENTS_GIVEN_UP;
    const char *table = writer->spec.paced->table->label;
    if (denied)
        gsi_task_note(writer->task, GSI_INFO,
                      "items go to %s one at a time, since a batch was denied. Batches need the IAM action "
                      "dynamodb:%s",
                      table, gsi_op_iam_action(op));
    else
        gsi_task_note(writer->task, GSI_DEBUG,
                      "items go to %s one at a time, since the service does not run statements as it should",
                      table);
}

/* Says what became of each job. Returns the reason if the one job was rejected. */
static const char *judge(struct gsi_writer *writer, struct gsi_batch *batch,
                         struct gsi_batch_failures *failures)
{
    struct gsi_call *call = &batch->request.call;
    struct gsi_span consumed = {0};
    if (!call->error.code) {
        gsi_concurrency_learn(&writer->concurrency, call->latency_us,
                              gsi_client_round_trip_us(writer->spec.paced->client));
        if (!gsi_batch_read_reply(batch, &writer->context, failures, &consumed))
            *failures = (struct gsi_batch_failures){.refused = ALL_JOBS, .doubtful = ALL_JOBS};
        if (consumed.size && !failures->refused && !failures->unexplained)
            learn_cost(writer, consumed, batch->units);
        if (failures->denied)
            give_up_statements(writer, batch->op, true);
        return NULL;
    }
    gsi_error_drop_quoted_request(&call->error);
    const char *fault = gsi_item_fault(&call->error);
    bool as_statements = gsi_batch_has_statements(batch);
    bool turned_down = (call->error.http_status >= 400 && call->error.http_status < 500) ||
                       gsi_refusal_is_unknown_operation(&call->error);
    if (batch->request.refused) {
        failures->refused = ALL_JOBS;
    } else if (gsi_error_is(&call->error, "ConditionalCheckFailedException") && batch->count == 1) {
        failures->condition_failed = ALL_JOBS;
    } else if (fault && batch->count == 1 && !as_statements) {
        return fault;
    } else if (fault || (as_statements && turned_down)) {
        failures->unexplained = ALL_JOBS;
        if (!fault)
            give_up_statements(writer, batch->op, gsi_refusal_is_denial(&call->error));
    } else {
        gsi_paced_call_ok(&batch->request); /* fails the task */
        failures->refused = ALL_JOBS;
    }
    return NULL;
}

static void settle_units(struct gsi_writer *writer, struct gsi_batch *batch,
                         const struct gsi_batch_failures *failures)
{
    double accepted = 0;
    double refused = 0;
    for (unsigned i = 0; i < batch->count; i++) {
        if (!(failures->unexplained >> i & 1))
            *(failures->refused >> i & 1 ? &refused : &accepted) += batch->jobs[i]->write.units;
    }
    if (accepted == 0 && !failures->unexplained && batch->count >= TELLING_REFUSALS)
        gsi_pacer_note_exhausted(batch->request.pacer, gsi_task_now_ms(writer->task));
    double ratio = batch->request.units / batch->units;
    gsi_paced_call_settle(&batch->request, accepted * ratio, refused * ratio);
}

/* False if the item cannot be said as a statement. The job stays unsettled until the trial is over. */
static bool begin_trial(struct gsi_writer *writer, struct gsi_batch *batch)
{
    struct gsi_write_job *job = batch->jobs[0];
    struct gsi_write_queue left_out = {0};
    batch->op = op_for(job, true);
    batch->request.flags = GSI_CALL_OPTIONAL;
    if (send_batch(writer, batch, &left_out)) {
        writer->statements = STATEMENTS_ON_TRIAL;
        return true;
    }
    batch->request.flags = 0;
    gsi_batch_add(batch, job);
    return false;
}

static void end_trial(struct gsi_writer *writer, struct gsi_batch *batch)
{
    const struct gsi_call *call = &batch->request.call;
    struct gsi_batch_failures failures = {.refused = batch->request.refused};
    struct gsi_span consumed;
    batch->request.flags = 0;
    if (!call->error.code && !gsi_batch_read_reply(batch, &writer->context, &failures, &consumed))
        failures = (struct gsi_batch_failures){.doubtful = ALL_JOBS};
    if (!batch->request.refused)
        gsi_paced_call_settle(&batch->request, failures.condition_failed ? batch->request.units : 0, 0);
    if (failures.condition_failed)
        writer->statements = STATEMENTS_TRUSTED;
    else if (failures.refused || failures.doubtful)
        writer->statements = STATEMENTS_UNTRIED;
    else
        give_up_statements(writer, batch->op, failures.denied || gsi_refusal_is_denial(&call->error));
    /* An emulator that lacks the statement answers HTTP 500, and will never apply it. */
    bool doubtful =
        batch->jobs[0]->doubtful || failures.doubtful || (call->unanswered && call->error.http_status != 500);
    writer->spec.settle(writer->spec.user, batch->jobs[0],
                        &(struct gsi_write_outcome){GSI_WRITTEN, doubtful});
}

/* False if the batch has been sent again. */
static bool end_batch(struct gsi_writer *writer, struct gsi_batch *batch)
{
    const struct gsi_call *call = &batch->request.call;
    if (writer->statements == STATEMENTS_ON_TRIAL && gsi_batch_has_statements(batch)) {
        end_trial(writer, batch);
        return true;
    }
    struct gsi_batch_failures failures = {0};
    const char *reason = judge(writer, batch, &failures);
    if (!batch->request.refused)
        settle_units(writer, batch, &failures);
    for (unsigned i = 0; i < batch->count; i++)
        batch->jobs[i]->doubtful |= call->unanswered || failures.doubtful >> i & 1;
    if (writer->statements == STATEMENTS_UNTRIED && op_for(batch->jobs[0], true) != batch->op &&
        !call->error.code && !gsi_task_failed(writer->task) && begin_trial(writer, batch))
        return false;
    /* UpdateItem has the last word on an update's condition, in case a statement reads one differently. */
    if (batch->op == GSI_OP_UPDATE_STATEMENTS)
        failures.unexplained |= failures.condition_failed;

    for (unsigned i = 0; i < batch->count; i++) {
        struct gsi_write_job *job = batch->jobs[i];
        struct gsi_write_outcome outcome = {reason ? GSI_WRITE_REJECTED : GSI_WRITTEN, job->doubtful, reason,
                                            batch->request.is_explained};
        if (failures.refused >> i & 1)
            outcome.result = GSI_WRITE_REFUSED;
        else if (failures.condition_failed >> i & 1)
            outcome.result = GSI_WRITE_CONDITION_FAILED;
        if (failures.unexplained >> i & 1)
            gsi_write_queue_push(&writer->loners, job);
        else
            writer->spec.settle(writer->spec.user, job, &outcome);
    }
    return true;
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
        struct gsi_batch *batch = &writer->batches[i];
        if (!gsi_paced_call_poll(&batch->request))
            continue;
        writer->sending--;
        writer->sending_bytes -= batch->bytes;
        if (!end_batch(writer, batch))
            continue;
        batch->count = 0;
        batch->bytes = 0;
        batch->units = 0;
        if (i >= BATCHES_MIN) /* the first few are always in use */
            shed_if_large(&batch->request.call.body);
        shed_if_large(&batch->request.call.reply);
    }
}
