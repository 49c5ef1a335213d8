#include "replicate/reconciler.h"

#include <math.h>

#include "compare/key_recheck.h"
#include "dataio/writer.h"

enum {
    WAITING_BYTES = 4 * 1024 * 1024,
    WAVE_KEYS = 4000,
    WAVE_BYTES = 8 * 1024 * 1024,
    /* A slow table gets small waves, since the watch is read only before each. */
    WAVE_SECONDS = 1,
    WAVE_KEYS_MIN = 25,
    DOUBT_MS = 3000, /* a key is added after one to two times this */
    JOURNAL_WAIT_MS = 1000,
};

enum stage { IDLE, AWAITING_COPY, MAKING_ROOM, EXAMINING, JOURNALLING, CHECKING, WRITING, CONFIRMING };

/* One write of a wave. Its packed subject and then its item follow it in memory. */
struct fix {
    struct gsi_job job;
    struct fix *older;
    uint64_t mark;
    char text[];
};

struct gsi_reconciler {
    struct gsi_reconciler_spec spec;
    struct gsi_task *task;
    struct gsi_target_watch *watch;
    struct gsi_key_recheck *recheck;
    struct gsi_writer *writer;
    enum stage stage;

    struct gsi_key_set waiting;
    struct gsi_key_set doubts[2]; /* the older and the newer */
    uint64_t doubts_due_ms;

    struct gsi_key_set round;
    struct gsi_key_set deferred; /* the rest of the round */
    uint64_t round_began_ms;
    uint64_t rest_until_ms;

    struct gsi_idmap wave_keys;
    size_t wave_room;
    size_t wave_bytes;
    struct fix *fixes; /* the newest */
    struct gsi_job_queue unsent;
    size_t unsettled;
    struct gsi_buf packed;
    struct gsi_problem_list withheld;
};

static bool take_keys(void *user, struct gsi_item_keys *keys)
{
    struct gsi_reconciler *reconciler = user;
    while (reconciler->wave_room && reconciler->wave_bytes < WAVE_BYTES &&
           gsi_key_set_take(&reconciler->round, keys)) {
        if (!keys->target.json.size || gsi_idmap_add(&reconciler->wave_keys, keys->target.id, 0)) {
            reconciler->wave_room--;
            return true;
        }
        gsi_key_set_add(&reconciler->deferred, keys);
    }
    return false;
}

static void defer(void *user, const struct gsi_item_keys *keys)
{
    gsi_key_set_add(&((struct gsi_reconciler *)user)->deferred, keys);
}

static void add_fix(struct gsi_reconciler *reconciler, const struct gsi_item_keys *keys,
                    const struct gsi_item *item)
{
    struct gsi_span json = item ? item->json : keys->target.json;
    struct gsi_buf *packed = &reconciler->packed;
    packed->size = 0;
    gsi_item_keys_pack(keys, packed);
    struct fix *fix = gsi_realloc(NULL, 1, sizeof *fix + packed->size + json.size);
    memcpy(fix->text, packed->data, packed->size);
    memcpy(fix->text + packed->size, json.data, json.size);
    fix->job.write = (struct gsi_write){{fix->text + packed->size, json.size},
                                        gsi_write_units(item ? item->size : 0),
                                        item ? GSI_WRITE_PUT : GSI_WRITE_DELETE};
    fix->mark = reconciler->watch ? gsi_target_watch_expect(reconciler->watch, &keys->target, item) : 0;
    fix->older = reconciler->fixes;
    reconciler->fixes = fix;
    reconciler->wave_bytes += json.size;
    reconciler->unsettled++;
    gsi_job_push(&reconciler->unsent, &fix->job);
}

static void on_difference(void *user, const struct gsi_key_difference *found)
{
    struct gsi_reconciler *reconciler = user;
    const struct gsi_reconciler_spec *spec = &reconciler->spec;
    struct gsi_span name = gsi_item_keys_name(found->keys);
    if (spec->mode == GSI_REPLICATE_NOTHING)
        gsi_problem_list_add(&reconciler->withheld, name,
                             found->wanted ? "changed in the source" : "deleted from the source");
    else if (found->objection)
        gsi_problem_list_add(found->difference == GSI_COLLISION ? &spec->unwritten->collisions
                                                                : &spec->unwritten->rejected,
                             name, found->objection);
    else
        add_fix(reconciler, found->keys, found->wanted);
}

static struct gsi_job *take_job(void *user)
{
    return gsi_job_pop(&((struct gsi_reconciler *)user)->unsent);
}

static void settle(void *user, struct gsi_job *job, const struct gsi_write_outcome *outcome)
{
    struct gsi_reconciler *reconciler = user;
    const struct fix *fix = (const struct fix *)job;
    struct gsi_item_keys keys = gsi_item_keys_unpack(fix->text);
    if (outcome->doubtful) {
        gsi_reconciler_add_later(reconciler, &keys);
        if (reconciler->watch)
            gsi_target_watch_doubt(reconciler->watch, fix->mark);
    }
    if (outcome->result == GSI_WRITE_REFUSED) {
        gsi_job_push(&reconciler->unsent, job);
        return;
    }
    reconciler->unsettled--;
    if (outcome->result == GSI_WRITTEN)
        return;
    gsi_problem_list_add(&reconciler->spec.unwritten->rejected, gsi_item_keys_name(&keys), outcome->reason);
    if (reconciler->watch)
        gsi_target_watch_withdraw(reconciler->watch, fix->mark);
}

struct gsi_reconciler *gsi_reconciler_new(const struct gsi_reconciler_spec *spec)
{
    struct gsi_reconciler *reconciler = gsi_alloc(1, sizeof *reconciler);
    reconciler->spec = *spec;
    reconciler->task = spec->route->source->task;
    reconciler->recheck = gsi_key_recheck_new(&(struct gsi_key_recheck_spec){.route = spec->route,
                                                                             .take = take_keys,
                                                                             .on_difference = on_difference,
                                                                             .on_moved = defer,
                                                                             .user = reconciler});
    reconciler->writer =
        gsi_writer_new(&(struct gsi_writer_spec){spec->route->target, take_job, settle, reconciler});
    return reconciler;
}

static void clear_wave(struct gsi_reconciler *reconciler)
{
    while (reconciler->fixes) {
        struct fix *fix = reconciler->fixes;
        reconciler->fixes = fix->older;
        free(fix);
    }
    gsi_idmap_free(&reconciler->wave_keys);
    reconciler->wave_bytes = 0;
}

void gsi_reconciler_free(struct gsi_reconciler *reconciler)
{
    if (!reconciler)
        return;
    gsi_writer_free(reconciler->writer);
    gsi_key_recheck_free(reconciler->recheck);
    clear_wave(reconciler);
    gsi_key_set_free(&reconciler->waiting);
    gsi_key_set_free(&reconciler->doubts[0]);
    gsi_key_set_free(&reconciler->doubts[1]);
    gsi_key_set_free(&reconciler->round);
    gsi_key_set_free(&reconciler->deferred);
    gsi_buf_free(&reconciler->packed);
    gsi_problem_list_free(&reconciler->withheld);
    free(reconciler);
}

void gsi_reconciler_set_watch(struct gsi_reconciler *reconciler, struct gsi_target_watch *watch)
{
    reconciler->watch = watch;
}

void gsi_reconciler_add(struct gsi_reconciler *reconciler, const struct gsi_item_keys *keys)
{
    if (reconciler->spec.on_key)
        reconciler->spec.on_key(reconciler->spec.user, keys);
    gsi_key_set_add(&reconciler->waiting, keys);
    gsi_task_wake(reconciler->task);
}

void gsi_reconciler_add_later(struct gsi_reconciler *reconciler, const struct gsi_item_keys *keys)
{
    if (!gsi_reconciler_has_doubts(reconciler))
        reconciler->doubts_due_ms = gsi_task_now_ms(reconciler->task);
    gsi_key_set_add(&reconciler->doubts[1], keys);
    gsi_task_wake(reconciler->task);
}

double gsi_reconciler_round_keys(const struct gsi_reconciler *reconciler)
{
    const struct gsi_route *route = reconciler->spec.route;
    double keys_per_s = fmin(gsi_pacer_rate(&route->source->reads), gsi_pacer_rate(&route->target->writes));
    return reconciler->spec.round_s > 0 ? keys_per_s * reconciler->spec.round_s : INFINITY;
}

bool gsi_reconciler_has_room(const struct gsi_reconciler *reconciler)
{
    return reconciler->waiting.packed.size < WAITING_BYTES &&
           (double)reconciler->waiting.seen.count < gsi_reconciler_round_keys(reconciler);
}

bool gsi_reconciler_has_doubts(const struct gsi_reconciler *reconciler)
{
    return reconciler->doubts[0].packed.size || reconciler->doubts[1].packed.size;
}

bool gsi_reconciler_has_work(struct gsi_reconciler *reconciler)
{
    while (gsi_reconciler_has_doubts(reconciler) &&
           gsi_task_reached(reconciler->task, reconciler->doubts_due_ms)) {
        struct gsi_item_keys keys;
        while (gsi_key_set_take(&reconciler->doubts[0], &keys))
            gsi_reconciler_add(reconciler, &keys);
        gsi_key_set_move(&reconciler->doubts[0], &reconciler->doubts[1]);
        reconciler->doubts_due_ms = gsi_task_now_ms(reconciler->task) + DOUBT_MS;
    }
    if (reconciler->watch)
        gsi_target_watch_take_doubts(reconciler->watch, &reconciler->waiting);
    return reconciler->waiting.packed.size != 0;
}

const struct gsi_problem_list *gsi_reconciler_withheld(const struct gsi_reconciler *reconciler)
{
    return &reconciler->withheld;
}

void gsi_reconciler_begin_round(struct gsi_reconciler *reconciler)
{
    gsi_key_set_move(&reconciler->round, &reconciler->waiting);
    reconciler->round_began_ms = gsi_task_now_ms(reconciler->task);
    reconciler->stage = AWAITING_COPY;
    gsi_task_wake(reconciler->task);
}

static enum stage begin_wave(struct gsi_reconciler *reconciler)
{
    clear_wave(reconciler);
    if (gsi_key_set_all_taken(&reconciler->round))
        gsi_key_set_move(&reconciler->round, &reconciler->deferred);
    if (gsi_key_set_all_taken(&reconciler->round))
        return CONFIRMING;
    double keys = gsi_pacer_rate(&reconciler->spec.route->target->writes) * WAVE_SECONDS;
    reconciler->wave_room = (size_t)GSI_CLAMP(keys, WAVE_KEYS_MIN, WAVE_KEYS);
    if (reconciler->watch)
        reconciler->wave_room = GSI_MIN(reconciler->wave_room, gsi_target_watch_room(reconciler->watch));
    reconciler->rest_until_ms = gsi_task_now_ms(reconciler->task) + JOURNAL_WAIT_MS;
    return reconciler->wave_room ? EXAMINING : MAKING_ROOM;
}

static bool write_wave(struct gsi_reconciler *reconciler)
{
    gsi_writer_collect(reconciler->writer);
    gsi_writer_send(reconciler->writer, false);
    return !reconciler->unsettled;
}

/* Returns the stage that comes next, which is the same one while it waits. */
static enum stage advance(struct gsi_reconciler *reconciler)
{
    const struct gsi_reconciler_spec *spec = &reconciler->spec;
    struct gsi_target_watch *watch = reconciler->watch;
    switch (reconciler->stage) {
    case AWAITING_COPY:
        /* Or a scanned item, older than the change, could land on top of it. */
        if (spec->copy_landed && !gsi_key_set_all_taken(&reconciler->round) &&
            !spec->copy_landed(spec->user, reconciler->round_began_ms))
            break;
        return begin_wave(reconciler);
    case MAKING_ROOM:
        if (!gsi_task_reached(reconciler->task, reconciler->rest_until_ms) || !gsi_target_watch_check(watch))
            break;
        return AWAITING_COPY;
    case EXAMINING:
        if (!gsi_key_recheck_step(reconciler->recheck))
            break;
        return watch && reconciler->fixes ? JOURNALLING : WRITING;
    case JOURNALLING:
        return spec->save_journal(spec->user) ? CHECKING : JOURNALLING;
    case CHECKING:
        return gsi_target_watch_check(watch) ? WRITING : CHECKING;
    case WRITING:
        return write_wave(reconciler) ? begin_wave(reconciler) : WRITING;
    case CONFIRMING:
        return !watch || gsi_target_watch_check(watch) ? IDLE : CONFIRMING;
    case IDLE:
        break;
    }
    return reconciler->stage;
}

bool gsi_reconciler_step(struct gsi_reconciler *reconciler)
{
    for (enum stage was = IDLE; was != reconciler->stage && !gsi_task_failed(reconciler->task);) {
        was = reconciler->stage;
        reconciler->stage = advance(reconciler);
    }
    return reconciler->stage == IDLE && !gsi_task_failed(reconciler->task);
}
