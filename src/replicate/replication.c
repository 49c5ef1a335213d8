/* Sweeps and rounds overlap. A round notes where the stream stood when it took its keys, and that becomes the
 * saved position when the round is over. Drains are numbered, and the number travels the same way. */
#include "replicate/replication.h"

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

struct gsi_replication {
    struct gsi_task *task;
    struct gsi_client *client;
    struct gsi_mapping mapping;
    struct gsi_reconciler *reconciler;
    struct gsi_replication_totals totals;

    struct gsi_stream *stream;
    bool sparingly;
    uint64_t changes_before_sweep;
    bool sweeping;
    struct milestone sweep; /* what the one under way will reach */
    struct milestone read;

    bool writes;
    bool held;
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

struct gsi_replication *gsi_replication_new(const struct gsi_reconciler_spec *spec)
{
    struct gsi_replication *replication = gsi_alloc(1, sizeof *replication);
    replication->task = spec->route->source->task;
    replication->client = spec->route->source->client;
    replication->reconciler = gsi_reconciler_new(spec);
    replication->writes = spec->mode != GSI_REPLICATE_NOTHING;
    gsi_mapping_init(&replication->mapping, spec->route, false);
    return replication;
}

void gsi_replication_free(struct gsi_replication *replication)
{
    if (!replication)
        return;
    gsi_replication_follow(replication, NULL, NULL, false);
    gsi_reconciler_free(replication->reconciler);
    gsi_mapping_free(&replication->mapping);
    free(replication);
}

struct gsi_reconciler *gsi_replication_reconciler(const struct gsi_replication *replication)
{
    return replication->reconciler;
}

static void add_image(struct gsi_replication *replication, struct gsi_span text, bool whole)
{
    struct gsi_item item;
    if (!gsi_skim_text(replication->mapping.skimmer, text, &item)) {
        gsi_fail(&replication->task->error, GSI_E_NETWORK,
                 "GetRecords: a record is not DynamoDB's. Check the endpoint and any proxy");
        return;
    }
    const struct gsi_item *mapped = whole ? gsi_mapping_apply(&replication->mapping, &item) : &item;
    struct gsi_item_keys keys = gsi_mapping_keys(&replication->mapping, mapped);
    gsi_reconciler_add(replication->reconciler, &keys);
}

static void on_change(void *user, const struct gsi_change *change)
{
    struct gsi_replication *replication = user;
    replication->totals.changes++;
    replication->totals.late_changes += replication->read.drain && !change->expired && !change->replayed;
    /* Under a new primary key, only the old image tells which target item the change leaves behind. */
    bool by_images = !replication->mapping.same_key;
    if (by_images && change->old_image.size)
        add_image(replication, change->old_image, true);
    if (by_images && change->new_image.size)
        add_image(replication, change->new_image, true);
    else
        add_image(replication, change->keys, false);
}

void gsi_replication_follow(struct gsi_replication *replication, const char *arn, const json_t *resume,
                            bool sparingly)
{
    gsi_stream_free(replication->stream);
    json_decref(replication->position);
    json_decref(replication->round_position);
    replication->round_position = NULL;
    replication->position = json_deep_copy(resume);
    replication->sweeping = replication->draining = replication->last_sweep_begun = false;
    replication->sweep.swept_ms = 0;
    replication->sparingly = sparingly;
    replication->stream = NULL;
    if (arn)
        replication->stream = gsi_stream_new(
            &(struct gsi_stream_spec){.client = replication->client,
                                      .arn = arn,
                                      .resume = resume,
                                      .start = GSI_START_NOW,
                                      .most_records = gsi_reconciler_round_keys(replication->reconciler),
                                      .on_change = on_change,
                                      .user = replication});
}

static uint64_t sweep_every_ms(const struct gsi_replication *replication)
{
    bool busy = replication->totals.changes - replication->changes_before_sweep >= MANY_CHANGES;
    return replication->sparingly ? SPARING_SWEEP_EVERY_MS / (busy ? 2 : 1) : SWEEP_EVERY_MS;
}

static void begin_sweep_if_due(struct gsi_replication *replication)
{
    bool for_drain = replication->draining && replication->read.drain < replication->drain;
    if (!for_drain && replication->sweep.swept_ms &&
        (replication->ending ||
         !gsi_task_reached(replication->task, replication->sweep.swept_ms + sweep_every_ms(replication))))
        return;
    replication->sweeping = true;
    replication->changes_before_sweep = replication->totals.changes;
    replication->last_sweep_begun = replication->ending;
    replication->sweep = (struct milestone){for_drain ? replication->drain : replication->read.drain,
                                            gsi_task_now_ms(replication->task)};
    gsi_stream_sweep(replication->stream, replication->ending ? GSI_SWEEP_TO_THE_END
                                          : for_drain         ? GSI_SWEEP_CAREFUL
                                                              : GSI_SWEEP_GLANCE);
}

static void tend_stream(struct gsi_replication *replication)
{
    if (!replication->stream || (replication->last_sweep_begun && !replication->sweeping)) {
        replication->read.drain = replication->drain;
        return;
    }
    if (!replication->sweeping)
        begin_sweep_if_due(replication);
    if (!replication->sweeping ||
        !gsi_stream_step(replication->stream, gsi_reconciler_has_room(replication->reconciler)))
        return;
    replication->sweeping = false;
    replication->read = replication->sweep;
    /* A copy or a comparison begins after this, and covers all that came before. */
    if (!replication->position && replication->writes)
        replication->position = gsi_stream_position(replication->stream);
    gsi_task_wake(replication->task);
}

static bool round_is_due(struct gsi_replication *replication)
{
    bool has_work = gsi_reconciler_has_work(replication->reconciler);
    if (replication->read.drain > replication->applied.drain ||
        (has_work && !gsi_reconciler_has_room(replication->reconciler)))
        return true;
    /* Waiting for the sweep's end makes for fewer and fuller rounds. */
    if (has_work && !replication->sweeping)
        return true;
    return gsi_task_reached(replication->task, replication->round_ended_ms + IDLE_ROUND_EVERY_MS);
}

static void end_round(struct gsi_replication *replication)
{
    replication->in_round = false;
    replication->round_ended_ms = gsi_task_now_ms(replication->task);
    replication->applied = replication->round;
    /* Changes that were only listed must be read again by the next run. */
    if (replication->round_position && replication->writes) {
        json_decref(replication->position);
        replication->position = replication->round_position;
        replication->round_position = NULL;
    }
}

void gsi_replication_hold(struct gsi_replication *replication, bool held)
{
    replication->held = held;
    gsi_task_wake(replication->task);
}

void gsi_replication_tend(struct gsi_replication *replication)
{
    if (!replication)
        return;
    tend_stream(replication);
    if (replication->in_round && gsi_reconciler_step(replication->reconciler))
        end_round(replication);
    if (replication->in_round || !round_is_due(replication) || replication->held)
        return;
    replication->in_round = true;
    replication->round = replication->read;
    gsi_json_replace(&replication->round_position,
                     replication->stream ? gsi_stream_position(replication->stream) : NULL);
    gsi_reconciler_begin_round(replication->reconciler);
}

static void repair_difference(void *replication, const struct gsi_key_difference *found)
{
    gsi_reconciler_add(gsi_replication_reconciler(replication), found->keys);
}

static bool has_room(void *replication)
{
    return gsi_reconciler_has_room(gsi_replication_reconciler(replication));
}

struct gsi_verifier *gsi_replication_repair(struct gsi_replication *replication,
                                            struct gsi_verifier_spec spec)
{
    spec.route = replication->mapping.route;
    spec.on_difference = repair_difference;
    spec.has_room = has_room;
    spec.user = replication;
    return gsi_verifier_new(&spec);
}

bool gsi_replication_between_rounds(const struct gsi_replication *replication)
{
    return !replication->in_round;
}

bool gsi_replication_drain(struct gsi_replication *replication)
{
    if (!replication->draining) {
        replication->drain++;
        gsi_task_wake(replication->task);
    }
    replication->draining = replication->applied.drain < replication->drain;
    return !replication->draining;
}

bool gsi_replication_await_end(struct gsi_replication *replication)
{
    replication->ending = true;
    return !replication->sweeping || gsi_replication_gap(replication);
}

const char *gsi_replication_gap(const struct gsi_replication *replication)
{
    return replication->stream ? gsi_stream_gap(replication->stream) : NULL;
}

json_t *gsi_replication_position(const struct gsi_replication *replication)
{
    return replication->position;
}

struct gsi_replication_totals gsi_replication_totals(const struct gsi_replication *replication)
{
    struct gsi_replication_totals totals = replication->totals;
    uint64_t swept_ms = replication->applied.swept_ms;
    totals.lag_s = swept_ms ? (double)(gsi_task_now_ms(replication->task) - swept_ms) / 1000 : -1;
    return totals;
}
