/* Reading and rounds of the reconciler overlap. A round notes where the stream stood when it took its
 * changes, and that becomes the saved position when the round is over.
 *
 * Drains are numbered. Each is asked for (`asked_drain`), gets a sweep (`sweep_drain`), has been read
 * (`read_drain`), and is complete once a round that took its changes is over (`applied.drain`). */
#include "replicate/replication.h"

#include <math.h>

#include "replicate/replication_state.h"

enum {
    ROUND_EVERY_MS = 100, /* for fuller batches */
    IDLE_ROUND_EVERY_MS = 1000,
    /* Every round sweeps the watch, even an empty one. */
    WATCHED_ROUND_EVERY_MS = 250,
    IDLE_WATCHED_ROUND_EVERY_MS = 5000,
    SHARDS_NOTED_PER_MS = 5, /* a position of many shards is taken only now and then */
    HURRY_BEFORE_MS = 3000,  /* before trust_ends_ms, after which each change costs two reads */
    FAR_BEHIND_S = 600,
};

static void queue_keys(void *user, const struct gsi_item_keys *keys)
{
    struct gsi_replication *replication = user;
    gsi_key_set_add(&replication->waiting.keys, keys);
    gsi_task_wake(replication->task);
}

static void queue_explained(void *user, const struct gsi_item_keys *keys, struct gsi_explanation explanation)
{
    struct gsi_replication *replication = user;
    if (!replication->writes_image)
        queue_keys(replication, keys);
    gsi_marks_add(&replication->waiting.marks, explanation);
    gsi_trial_explain(&replication->trial, explanation);
}

static void queue_image(void *user, const struct gsi_item_keys *keys, const struct gsi_item *item)
{
    struct gsi_replication *replication = user;
    if (!replication->writes_image)
        return;
    struct gsi_image image = {*keys, .mark = gsi_mark_of_version(keys, item)};
    if (item) {
        image.item = item->json;
        image.size = item->size;
    }
    /* The source may have corrected an item that the target cannot take. */
    if (!keys->target.json.size || (item && gsi_mapping_objection(&replication->reader.mapping, item)))
        queue_keys(replication, keys);
    else
        gsi_images_put(&replication->waiting.images, &image);
}

void gsi_replication_add_change(struct gsi_replication *replication, const struct gsi_item_keys *keys,
                                struct gsi_explanation explanation)
{
    queue_explained(replication, keys, explanation);
}

static void on_change(void *user, const struct gsi_change *change)
{
    struct gsi_replication *replication = user;
    gsi_activity_note(&replication->activity, change, replication->read_drain);
    bool may_delete = change->removed || (change->modified && !replication->reader.mapping.same_key);
    replication->writes_image = change->in_order && gsi_replication_trusts_images(replication) &&
                                gsi_change_reader_has_image(&replication->reader, change) &&
                                !(may_delete && gsi_ahead_may_undo(replication->spec.ahead, change));
    gsi_change_reader_visit(&replication->reader, change);
    replication->writes_image = false;
}

struct gsi_replication *gsi_replication_new(const struct gsi_replication_spec *spec)
{
    struct gsi_replication *replication = gsi_alloc(1, sizeof *replication);
    replication->spec = *spec;
    replication->task = spec->route->source->task;
    replication->client = spec->route->source->client;
    replication->activity = (struct gsi_activity){replication->client, gsi_client_time(replication->client)};
    replication->trust_ends_ms = UINT64_MAX;
    replication->reader = (struct gsi_change_reader){
        .ahead = spec->ahead, .visit = queue_explained, .leaves = queue_image, .user = replication};
    gsi_mapping_init(&replication->reader.mapping, spec->route, true);
    replication->reconciler = gsi_replication_new_reconciler(replication);
    gsi_doubts_load(&replication->doubts, spec->doubts, &replication->reader.mapping);
    return replication;
}

void gsi_replication_free(struct gsi_replication *replication)
{
    if (!replication)
        return;
    gsi_replication_follow(replication, (struct gsi_source_stream){0});
    gsi_reconciler_free(replication->reconciler);
    gsi_mapping_free(&replication->reader.mapping);
    gsi_backlog_free(&replication->waiting);
    gsi_backlog_free(&replication->taken);
    gsi_doubts_free(&replication->doubts);
    gsi_trial_free(&replication->trial);
    gsi_problem_list_free(&replication->withheld);
    gsi_problem_list_free(&replication->activity.still_written);
    free(replication);
}

/* How many keys a round should have at most, which may be INFINITY. */
static double round_size(struct gsi_replication *replication, bool reads)
{
    const struct gsi_route *route = replication->spec.route;
    double keys_per_s = fmin(reads ? gsi_pacer_rate(&route->source->reads) : INFINITY,
                             gsi_pacer_rate(&route->target->writes));
    return replication->spec.round_s > 0 ? keys_per_s * replication->spec.round_s : INFINITY;
}

static bool has_room(void *user)
{
    struct gsi_replication *replication = user;
    return gsi_backlog_has_room(&replication->waiting, round_size(replication, false),
                                round_size(replication, true));
}

void gsi_replication_follow(struct gsi_replication *replication, struct gsi_source_stream stream)
{
    gsi_stream_free(replication->stream);
    gsi_trial_forget_positions(&replication->trial);
    gsi_json_replace(&replication->round_position, NULL);
    gsi_json_replace(&replication->position, json_deep_copy(stream.position));
    replication->last_sweep_begun = false;
    replication->awaited_drain = replication->sweep_drain = 0;
    replication->reader.has_old_images = gsi_view_has_old_images(stream.view);
    replication->stream = NULL;
    if (!stream.arn)
        return;
    bool reads = !gsi_replication_trusts_images(replication) || !gsi_view_has_new_images(stream.view);
    replication->stream =
        gsi_stream_new(&(struct gsi_stream_spec){.client = replication->client,
                                                 .arn = stream.arn,
                                                 .resume = stream.position,
                                                 .start = GSI_START_NOW,
                                                 .follows = true,
                                                 .is_shared = stream.has_other_readers,
                                                 .most_records = round_size(replication, reads),
                                                 .on_change = on_change,
                                                 .user = replication});
    replication->applied.through_s = gsi_stream_read_through_s(replication->stream);
}

bool gsi_replication_has_stream(const struct gsi_replication *replication)
{
    return replication->stream != NULL;
}

static void begin_sweep(struct gsi_replication *replication)
{
    replication->sweep_drain = replication->asked_drain;
    replication->last_sweep_begun = replication->ending;
    gsi_stream_sweep(replication->stream, replication->ending ? GSI_SWEEP_TO_THE_END : GSI_SWEEP_UNTIL_QUIET);
}

static bool has_read_all(const struct gsi_replication *replication)
{
    return !replication->stream || (replication->last_sweep_begun && !replication->sweep_drain);
}

/* Whether the stream should be read as fast as it can be. */
static bool is_hurried(struct gsi_replication *replication)
{
    uint64_t ends_ms = replication->trust_ends_ms;
    return replication->trial.stage == GSI_TRIAL_AWAITING_RECORDS ||
           (ends_ms != UINT64_MAX && gsi_task_now_ms(replication->task) < ends_ms + HURRY_BEFORE_MS &&
            gsi_task_reached(replication->task, ends_ms - GSI_MIN(ends_ms, HURRY_BEFORE_MS)));
}

static void tend_stream(struct gsi_replication *replication)
{
    if (has_read_all(replication)) {
        replication->read_drain = replication->asked_drain;
        return;
    }
    /* Until a drain asks for its end, the stream may be on its way off, which a reader would take for a gap.
     */
    if (!replication->sweep_drain && replication->ending && !replication->awaited_drain)
        return;
    if (!replication->sweep_drain && replication->read_drain < replication->asked_drain)
        begin_sweep(replication);
    gsi_stream_hurry(replication->stream, is_hurried(replication));
    if (gsi_stream_step(replication->stream, has_room(replication)) && replication->sweep_drain) {
        replication->read_drain = replication->sweep_drain;
        replication->sweep_drain = 0;
        gsi_task_wake(replication->task);
    }
    /* A copy or a comparison begins after this, and covers all that came before. */
    if (!replication->position && replication->spec.mode != GSI_REPLICATE_NOTHING)
        replication->position = gsi_stream_position(replication->stream);
}

static uint64_t begin_drain(void *user)
{
    struct gsi_replication *replication = user;
    gsi_task_wake(replication->task);
    return ++replication->asked_drain;
}

/* Under a new primary key, an item may have waited for another to leave its place. The place is empty by now,
 * and the record that brought the item is used up, so it is given again. */
static void retry_keys(void *user, const struct gsi_unexplained_entry *entry)
{
    if (entry->has_arrived)
        queue_explained(user, &entry->keys,
                        (struct gsi_explanation){gsi_mark_of_version(&entry->keys, NULL)});
    else
        queue_keys(user, &entry->keys);
}

static void tend_trial(struct gsi_replication *replication)
{
    gsi_trial_tend(&replication->trial,
                   &(struct gsi_trial_context){replication->task, replication->spec.patience_ms,
                                               has_read_all(replication), replication->applied.drain,
                                               begin_drain, retry_keys, replication});
}

/* A doubtful write may have undone a later one. If the watch saw it land, that key's item is ours. */
static void add_doubtful_keys(struct gsi_replication *replication)
{
    struct gsi_key_set landed = {0};
    struct gsi_item_keys keys;
    if (replication->watch)
        gsi_target_watch_take_doubts(replication->watch, &landed);
    while (gsi_key_set_take(&landed, &keys))
        queue_explained(replication, &keys, (struct gsi_explanation){gsi_mark_of_any(&keys)});
    while (gsi_doubts_take(&replication->doubts, replication->task, &keys))
        queue_keys(replication, &keys);
    gsi_key_set_free(&landed);
}

static bool round_is_due(struct gsi_replication *replication)
{
    uint64_t busy_ms = replication->watch ? WATCHED_ROUND_EVERY_MS : ROUND_EVERY_MS;
    uint64_t idle_ms = replication->watch ? IDLE_WATCHED_ROUND_EVERY_MS : IDLE_ROUND_EVERY_MS;
    return replication->read_drain > replication->applied.drain ||
           (gsi_backlog_has_work(&replication->waiting) && !has_room(replication)) ||
           gsi_task_reached(replication->task,
                            replication->round_ms +
                                (gsi_backlog_has_work(&replication->waiting) ? busy_ms : idle_ms));
}

static void take_round(struct gsi_replication *replication)
{
    const struct gsi_stream *stream = replication->stream;
    uint64_t now_ms = gsi_task_now_ms(replication->task);
    replication->round_stage = ROUND_TAKEN;
    replication->round_ms = now_ms;
    replication->round_was_full = !has_room(replication);
    replication->round =
        (struct gsi_milestone){replication->read_drain, stream ? gsi_stream_read_through_s(stream) : 0};
    if (stream && (replication->read_drain > replication->applied.drain || replication->round_was_full ||
                   now_ms - replication->position_ms >= gsi_stream_shards(stream) / SHARDS_NOTED_PER_MS)) {
        replication->round_position = gsi_stream_position(stream);
        replication->position_ms = now_ms;
    }
    replication->round_has_work = gsi_backlog_has_work(&replication->waiting);
    replication->taken = replication->waiting;
    replication->waiting = (struct gsi_backlog){0};
    gsi_task_wake(replication->task);
}

static void end_round(struct gsi_replication *replication)
{
    replication->round_stage = NO_ROUND;
    replication->round_ms = gsi_task_now_ms(replication->task);
    replication->applied = replication->round;
    replication->busy_rounds += replication->round_has_work;
    /* Changes that were only listed must be read again by the next run. */
    if (replication->round_position && replication->spec.mode != GSI_REPLICATE_NOTHING) {
        gsi_json_replace(&replication->position, json_incref(replication->round_position));
        gsi_ahead_note_applied(replication->spec.ahead, replication->applied.through_s);
    }
    gsi_json_replace(&replication->round_position, NULL);
    gsi_backlog_free(&replication->taken);
    gsi_doubts_forget_due(&replication->doubts);
}

void gsi_replication_tend(struct gsi_replication *replication)
{
    if (!replication)
        return;
    const struct gsi_replication_spec *spec = &replication->spec;
    tend_stream(replication);
    if (replication->round_stage == ROUND_TAKEN &&
        (!gsi_backlog_has_work(&replication->taken) || !spec->may_begin ||
         spec->may_begin(spec->user, replication->round_ms))) {
        gsi_reconciler_begin_round(replication->reconciler, &replication->taken.images,
                                   &replication->taken.keys);
        replication->round_stage = ROUND_BEGUN;
    }
    if (replication->round_stage == ROUND_BEGUN && gsi_reconciler_step(replication->reconciler))
        end_round(replication);
    if (replication->round_stage != NO_ROUND || replication->held)
        return;
    tend_trial(replication);
    add_doubtful_keys(replication);
    if (round_is_due(replication))
        take_round(replication);
}

void gsi_replication_hold(struct gsi_replication *replication, bool held)
{
    replication->held = held;
    gsi_task_wake(replication->task);
}

bool gsi_replication_between_rounds(const struct gsi_replication *replication)
{
    return replication->round_stage == NO_ROUND;
}

uint64_t gsi_replication_busy_rounds(const struct gsi_replication *replication)
{
    return replication->busy_rounds;
}

void gsi_replication_set_watch(struct gsi_replication *replication, struct gsi_target_watch *watch)
{
    replication->watch = watch;
    gsi_reconciler_set_watch(replication->reconciler, watch);
}

static void repair_difference(void *replication, const struct gsi_key_difference *found)
{
    queue_keys(replication, found->keys);
}

/* Differences that are unexplained take room too, until their trial. */
static bool has_room_for_differences(void *user)
{
    const struct gsi_replication *replication = user;
    return has_room(user) && replication->trial.waiting.entries.size < GSI_BACKLOG_BYTES / 4;
}

static bool settle_differences(void *replication)
{
    return gsi_replication_settle(replication);
}

static bool has_withheld(void *replication)
{
    return gsi_replication_withheld(replication)->count != 0;
}

struct gsi_verifier *gsi_replication_repair(struct gsi_replication *replication,
                                            struct gsi_verifier_spec spec)
{
    spec.route = replication->spec.route;
    spec.on_difference = repair_difference;
    spec.has_room = has_room_for_differences;
    spec.settle = settle_differences;
    spec.holds_differences = has_withheld;
    spec.unwritten = replication->spec.unwritten;
    spec.user = replication;
    return gsi_verifier_new(&spec);
}

bool gsi_replication_has_doubts(const struct gsi_replication *replication)
{
    return gsi_doubts_remain(&replication->doubts) || replication->doubts.due.packed.size;
}

json_t *gsi_replication_doubts(const struct gsi_replication *replication)
{
    return gsi_doubts_save(&replication->doubts);
}

bool gsi_replication_drain(struct gsi_replication *replication)
{
    if (!replication->awaited_drain)
        replication->awaited_drain = begin_drain(replication);
    if (replication->applied.drain >= replication->awaited_drain)
        replication->awaited_drain = 0;
    return !replication->awaited_drain;
}

bool gsi_replication_flush_images(struct gsi_replication *replication)
{
    bool has_none = !replication->waiting.images.packed.size && replication->round_stage == NO_ROUND;
    return (has_none && !replication->awaited_drain) || gsi_replication_drain(replication);
}

bool gsi_replication_settle(struct gsi_replication *replication)
{
    const struct gsi_trial *trial = &replication->trial;
    if (!replication->awaited_trials) {
        if (!gsi_replication_drain(replication))
            return false;
        replication->awaited_trials = trial->finished + gsi_trial_open_batches(trial);
    }
    if (trial->finished >= replication->awaited_trials)
        replication->awaited_trials = 0;
    return !replication->awaited_trials;
}

bool gsi_replication_has_unexplained(const struct gsi_replication *replication)
{
    return gsi_trial_open_batches(&replication->trial) != 0;
}

const struct gsi_problem_list *gsi_replication_withheld(const struct gsi_replication *replication)
{
    return &replication->withheld;
}

bool gsi_replication_await_end(struct gsi_replication *replication)
{
    replication->ending = true;
    return !replication->sweep_drain || gsi_replication_gap(replication);
}

const char *gsi_replication_gap(const struct gsi_replication *replication)
{
    if (replication->overflowed)
        return "it explains too few of the differences";
    return replication->stream ? gsi_stream_gap(replication->stream) : NULL;
}

json_t *gsi_replication_position(const struct gsi_replication *replication)
{
    json_t *held_back = gsi_trial_position(&replication->trial);
    return held_back ? held_back : replication->position;
}

const struct gsi_activity *gsi_replication_activity(const struct gsi_replication *replication)
{
    return &replication->activity;
}

void gsi_replication_expect_quiet(struct gsi_replication *replication)
{
    gsi_activity_expect_quiet(&replication->activity, replication->asked_drain + 1);
}

double gsi_replication_lag_s(const struct gsi_replication *replication)
{
    bool is_idle = replication->stream && replication->round_stage == NO_ROUND &&
                   !gsi_backlog_has_work(&replication->waiting);
    double through_s =
        is_idle ? gsi_stream_read_through_s(replication->stream) : replication->applied.through_s;
    return through_s > 0 ? fmax(gsi_client_time(replication->client) - through_s, 0) : -1;
}

bool gsi_replication_is_far_behind(const struct gsi_replication *replication)
{
    return replication && replication->round_was_full && gsi_replication_lag_s(replication) > FAR_BEHIND_S;
}
