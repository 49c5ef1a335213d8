/* Sweeps and rounds overlap. A round notes where the stream stood when it took its keys, and that becomes the
 * saved position when the round is over. Drains are numbered, and the number travels the same way. */
#include "replicate/catchup.h"

enum {
    SWEEP_EVERY_MS = 250,
    SPARING_SWEEP_EVERY_MS = 1000,
    MANY_CHANGES = 100,         /* in one sweep; then even a sparing reader comes back in half the time */
    IDLE_ROUND_EVERY_MS = 1000, /* an empty round still reads the watch */
};

/* How far the reading has come. */
struct milestone {
    uint64_t drain;    /* the last that a finished sweep served */
    uint64_t swept_ms; /* when the last finished sweep began, or 0 */
};

struct gsi_catchup {
    struct gsi_task *task;
    struct gsi_client *client;
    struct gsi_mapping mapping;
    struct gsi_reconciler *reconciler;
    struct gsi_catchup_totals totals;

    struct gsi_stream *stream;
    bool sparingly;
    uint64_t changes_before_sweep;
    bool sweeping;
    struct milestone sweep; /* what the one under way will reach */
    struct milestone read;

    bool in_round;
    uint64_t round_ended_ms;
    struct milestone round;
    json_t *round_position;

    struct milestone applied;
    json_t *position;

    uint64_t drain; /* the last that was asked for */
    bool draining;
    bool ending;
    bool last_sweep_begun; /* once it has reached the stream's end, there is nothing more to ask */
};

struct gsi_catchup *gsi_catchup_new(const struct gsi_reconciler_spec *spec)
{
    struct gsi_catchup *catchup = gsi_alloc(1, sizeof *catchup);
    catchup->task = spec->route->source->task;
    catchup->client = spec->route->source->client;
    catchup->reconciler = gsi_reconciler_new(spec);
    gsi_mapping_init(&catchup->mapping, spec->route, false);
    return catchup;
}

void gsi_catchup_free(struct gsi_catchup *catchup)
{
    if (!catchup)
        return;
    gsi_catchup_follow(catchup, NULL, NULL, false);
    gsi_reconciler_free(catchup->reconciler);
    gsi_mapping_free(&catchup->mapping);
    free(catchup);
}

struct gsi_reconciler *gsi_catchup_reconciler(const struct gsi_catchup *catchup)
{
    return catchup->reconciler;
}

static void add_image(struct gsi_catchup *catchup, struct gsi_span text, bool whole)
{
    struct gsi_item item;
    if (!gsi_skim_text(catchup->mapping.skimmer, text, &item)) {
        gsi_fail(&catchup->task->error, GSI_E_NETWORK,
                 "GetRecords: a record is not DynamoDB's. Check the endpoint and any proxy");
        return;
    }
    const struct gsi_item *mapped = whole ? gsi_mapping_apply(&catchup->mapping, &item) : &item;
    struct gsi_item_keys keys = gsi_mapping_keys(&catchup->mapping, mapped);
    gsi_reconciler_add(catchup->reconciler, &keys);
}

static void on_change(void *user, const struct gsi_change *change)
{
    struct gsi_catchup *catchup = user;
    catchup->totals.changes++;
    catchup->totals.late_changes += catchup->read.drain && !change->expired && !change->replayed;
    /* Under a new primary key, only the old image tells which target item the change leaves behind. */
    bool by_images = !catchup->mapping.same_key;
    if (by_images && change->old_image.size)
        add_image(catchup, change->old_image, true);
    if (by_images && change->new_image.size)
        add_image(catchup, change->new_image, true);
    else
        add_image(catchup, change->keys, false);
}

void gsi_catchup_follow(struct gsi_catchup *catchup, const char *arn, const json_t *resume, bool sparingly)
{
    gsi_stream_free(catchup->stream);
    json_decref(catchup->position);
    json_decref(catchup->round_position);
    catchup->round_position = NULL;
    catchup->position = json_deep_copy(resume);
    catchup->sweeping = catchup->draining = catchup->last_sweep_begun = false;
    catchup->sweep.swept_ms = 0;
    catchup->sparingly = sparingly;
    catchup->stream = NULL;
    if (arn)
        catchup->stream = gsi_stream_new(
            &(struct gsi_stream_spec){.client = catchup->client,
                                      .arn = arn,
                                      .resume = resume,
                                      .start = GSI_START_NOW,
                                      .most_records = gsi_reconciler_round_keys(catchup->reconciler),
                                      .on_change = on_change,
                                      .user = catchup});
}

static uint64_t sweep_every_ms(const struct gsi_catchup *catchup)
{
    bool busy = catchup->totals.changes - catchup->changes_before_sweep >= MANY_CHANGES;
    return catchup->sparingly ? SPARING_SWEEP_EVERY_MS / (busy ? 2 : 1) : SWEEP_EVERY_MS;
}

static void begin_sweep_if_due(struct gsi_catchup *catchup)
{
    bool for_drain = catchup->draining && catchup->read.drain < catchup->drain;
    if (!for_drain && catchup->sweep.swept_ms &&
        (catchup->ending ||
         !gsi_task_reached(catchup->task, catchup->sweep.swept_ms + sweep_every_ms(catchup))))
        return;
    catchup->sweeping = true;
    catchup->changes_before_sweep = catchup->totals.changes;
    catchup->last_sweep_begun = catchup->ending;
    catchup->sweep =
        (struct milestone){for_drain ? catchup->drain : catchup->read.drain, gsi_task_now_ms(catchup->task)};
    gsi_stream_sweep(catchup->stream, catchup->ending ? GSI_SWEEP_TO_THE_END
                                      : for_drain     ? GSI_SWEEP_CAREFUL
                                                      : GSI_SWEEP_GLANCE);
}

static void tend_stream(struct gsi_catchup *catchup)
{
    if (!catchup->stream || (catchup->last_sweep_begun && !catchup->sweeping)) {
        catchup->read.drain = catchup->drain;
        return;
    }
    if (!catchup->sweeping)
        begin_sweep_if_due(catchup);
    if (!catchup->sweeping || !gsi_stream_step(catchup->stream, gsi_reconciler_has_room(catchup->reconciler)))
        return;
    catchup->sweeping = false;
    catchup->read = catchup->sweep;
    /* A copy or a comparison begins after this, and covers all that came before. */
    if (!catchup->position)
        catchup->position = gsi_stream_position(catchup->stream);
    gsi_task_wake(catchup->task);
}

static bool round_is_due(struct gsi_catchup *catchup)
{
    bool has_work = gsi_reconciler_has_work(catchup->reconciler);
    if (catchup->read.drain > catchup->applied.drain ||
        (has_work && !gsi_reconciler_has_room(catchup->reconciler)))
        return true;
    /* Waiting for the sweep's end makes for fewer and fuller rounds. */
    if (has_work && !catchup->sweeping)
        return true;
    return gsi_task_reached(catchup->task, catchup->round_ended_ms + IDLE_ROUND_EVERY_MS);
}

static void end_round(struct gsi_catchup *catchup)
{
    catchup->in_round = false;
    catchup->round_ended_ms = gsi_task_now_ms(catchup->task);
    catchup->applied = catchup->round;
    if (catchup->round_position) {
        json_decref(catchup->position);
        catchup->position = catchup->round_position;
        catchup->round_position = NULL;
    }
}

void gsi_catchup_tend(struct gsi_catchup *catchup, bool may_write)
{
    tend_stream(catchup);
    if (catchup->in_round && gsi_reconciler_step(catchup->reconciler))
        end_round(catchup);
    if (catchup->in_round || !round_is_due(catchup) || !may_write)
        return;
    catchup->in_round = true;
    catchup->round = catchup->read;
    catchup->round_position = catchup->stream ? gsi_stream_position(catchup->stream) : NULL;
    gsi_reconciler_begin_round(catchup->reconciler);
}

bool gsi_catchup_between_rounds(const struct gsi_catchup *catchup)
{
    return !catchup->in_round;
}

bool gsi_catchup_drain(struct gsi_catchup *catchup)
{
    if (!catchup->draining) {
        catchup->drain++;
        gsi_task_wake(catchup->task);
    }
    catchup->draining = catchup->applied.drain < catchup->drain;
    return !catchup->draining;
}

bool gsi_catchup_await_end(struct gsi_catchup *catchup)
{
    catchup->ending = true;
    return !catchup->sweeping || gsi_catchup_gap(catchup);
}

const char *gsi_catchup_gap(const struct gsi_catchup *catchup)
{
    return catchup->stream ? gsi_stream_gap(catchup->stream) : NULL;
}

json_t *gsi_catchup_position(const struct gsi_catchup *catchup)
{
    return catchup->position;
}

struct gsi_catchup_totals gsi_catchup_totals(const struct gsi_catchup *catchup)
{
    struct gsi_catchup_totals totals = catchup->totals;
    uint64_t swept_ms = catchup->applied.swept_ms;
    totals.lag_s = swept_ms ? (double)(gsi_task_now_ms(catchup->task) - swept_ms) / 1000 : -1;
    return totals;
}
