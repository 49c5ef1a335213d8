#include "replicate/reconciler.h"

#include <math.h>

#include "dataio/writer.h"
#include "replicate/origin.h"
#include "replicate/unexplained.h"

enum {
    WAVE_KEYS = 4000,
    WAVE_BYTES = 4 * 1024 * 1024,
    /* A slow table gets small waves, since the watch is read only before each. */
    WAVE_SECONDS = 1,
    WAVE_KEYS_MIN = 25,
    JOURNAL_WAIT_MS = 1000,
};

enum stage { IDLE, BEGINNING, MAKING_ROOM, EXAMINING, JOURNALLING, CHECKING, WRITING, CONFIRMING };

/* One write of a wave. Its packed keys and then its item follow it in memory. */
struct fix {
    struct gsi_write_job job;
    struct fix *older;
    uint64_t journal_id;
    struct gsi_digest mark;
    struct gsi_digest replaced_mark;
    enum gsi_difference difference;
    bool is_image; /* nothing was read for it */
    char text[];
};

struct gsi_reconciler {
    struct gsi_reconciler_spec spec;
    struct gsi_task *task;
    struct gsi_target_watch *watch;
    struct gsi_key_recheck *recheck;
    struct gsi_writer *writer;
    enum stage stage;

    struct gsi_origin origin;
    struct gsi_images images;
    struct gsi_key_set round;
    struct gsi_key_set deferred; /* the rest of the round */
    uint64_t rest_until_ms;

    struct gsi_idmap wave_keys;
    size_t wave_room;
    size_t wave_bytes;
    struct fix *fixes; /* the newest */
    struct gsi_write_queue unsent;
    size_t unsettled;
    struct gsi_buf packed;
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

static struct fix *add_fix(struct gsi_reconciler *reconciler, const struct gsi_item_keys *keys,
                           struct gsi_write write)
{
    struct gsi_buf *packed = &reconciler->packed;
    packed->size = 0;
    gsi_item_keys_pack(keys, packed);
    struct fix *fix = gsi_realloc(NULL, 1, sizeof *fix + packed->size + write.json.size);
    *fix = (struct fix){.job.write = write, .older = reconciler->fixes};
    memcpy(fix->text, packed->data, packed->size);
    fix->job.write.json.data = memcpy(fix->text + packed->size, write.json.data, write.json.size);
    reconciler->fixes = fix;
    reconciler->wave_bytes += write.json.size;
    reconciler->unsettled++;
    gsi_write_queue_push(&reconciler->unsent, &fix->job);
    return fix;
}

static void fix_difference(struct gsi_reconciler *reconciler, const struct gsi_key_difference *found)
{
    const struct gsi_item_keys *keys = found->keys;
    const struct gsi_item *item = found->wanted;
    enum gsi_write_kind put =
        reconciler->spec.inserts_only(reconciler->spec.user) ? GSI_WRITE_PUT_NEW : GSI_WRITE_PUT;
    struct fix *fix =
        add_fix(reconciler, keys,
                (struct gsi_write){item ? item->json : keys->target.json,
                                   gsi_write_units(item ? item->size : 0), item ? put : GSI_WRITE_DELETE});
    fix->journal_id = reconciler->watch ? gsi_target_watch_expect(reconciler->watch, &keys->target, item) : 0;
    fix->mark = gsi_mark_of_version(keys, item);
    fix->replaced_mark = gsi_mark_of(found);
    fix->difference = found->difference;
}

static void fix_by_image(struct gsi_reconciler *reconciler, const struct gsi_image *image)
{
    bool puts = image->item.size != 0;
    struct gsi_write write = {puts ? image->item : image->keys.target.json, gsi_write_units(image->size),
                              puts ? GSI_WRITE_PUT : GSI_WRITE_DELETE};
    gsi_origin_require(&reconciler->origin, &image->keys, &write);
    if (puts)
        reconciler->spec.on_put(reconciler->spec.user, &image->keys);
    struct fix *fix = add_fix(reconciler, &image->keys, write);
    fix->mark = image->mark;
    fix->is_image = true;
}

static bool trusts_images(const struct gsi_reconciler *reconciler)
{
    return reconciler->spec.trusts_images(reconciler->spec.user);
}

static void take_images(struct gsi_reconciler *reconciler)
{
    struct gsi_image image;
    bool trusted = trusts_images(reconciler);
    while (reconciler->wave_room && reconciler->wave_bytes < WAVE_BYTES &&
           gsi_images_take(&reconciler->images, &image)) {
        if (trusted && gsi_idmap_add(&reconciler->wave_keys, image.keys.target.id, 0)) {
            reconciler->wave_room--;
            fix_by_image(reconciler, &image);
        } else {
            defer(reconciler, &image.keys);
        }
    }
}

static void on_difference(void *user, const struct gsi_key_difference *found)
{
    struct gsi_reconciler *reconciler = user;
    const struct gsi_reconciler_spec *spec = &reconciler->spec;
    if (found->wanted)
        spec->on_put(spec->user, found->keys);
    if (!spec->may_write(spec->user, found))
        return;
    if (!found->objection) {
        fix_difference(reconciler, found);
        return;
    }
    gsi_problem_list_add(found->difference == GSI_COLLISION ? &spec->unwritten->collisions
                                                            : &spec->unwritten->rejected,
                         reconciler->task->spool, gsi_item_keys_name(found->keys), found->objection);
    if (found->difference != GSI_COLLISION)
        spec->on_kept(spec->user, gsi_mark_of(found));
}

static struct gsi_write_job *take_job(void *user)
{
    struct gsi_reconciler *reconciler = user;
    struct gsi_write_job *job = NULL;
    while ((job = gsi_write_queue_pop(&reconciler->unsent)) && ((struct fix *)job)->is_image &&
           !trusts_images(reconciler)) {
        struct gsi_item_keys keys = gsi_item_keys_unpack(((struct fix *)job)->text);
        defer(reconciler, &keys);
        reconciler->unsettled--;
    }
    return job;
}

static void settle(void *user, struct gsi_write_job *job, const struct gsi_write_outcome *outcome)
{
    struct gsi_reconciler *reconciler = user;
    const struct fix *fix = (const struct fix *)job;
    struct gsi_item_keys keys = gsi_item_keys_unpack(fix->text);
    if (outcome->doubtful) {
        enum gsi_write_kind kind = job->write.kind;
        reconciler->spec.on_doubt(reconciler->spec.user, &keys,
                                  kind == GSI_WRITE_DELETE_IF ? gsi_mark_of_own_absence(&keys) : fix->mark,
                                  kind == GSI_WRITE_PUT && gsi_reconciler_shares_places(reconciler));
        if (reconciler->watch)
            gsi_target_watch_doubt(reconciler->watch, fix->journal_id);
    }
    if (outcome->result == GSI_WRITE_REFUSED) {
        gsi_write_queue_push(&reconciler->unsent, job);
        return;
    }
    reconciler->unsettled--;
    if (outcome->result == GSI_WRITTEN) {
        reconciler->spec.on_fixed(reconciler->spec.user, &keys, fix->is_image ? NULL : &fix->difference);
        return;
    }
    /* Another item has taken the key. Or an image was rejected, which the source may have corrected since. */
    if (outcome->result == GSI_WRITE_CONDITION_FAILED || fix->is_image) {
        defer(reconciler, &keys);
    } else {
        gsi_problem_list_add(&reconciler->spec.unwritten->rejected, reconciler->task->spool,
                             gsi_item_keys_name(&keys), outcome->reason);
        reconciler->spec.on_kept(reconciler->spec.user, fix->replaced_mark);
    }
    if (reconciler->watch)
        gsi_target_watch_withdraw(reconciler->watch, fix->journal_id);
}

struct gsi_reconciler *gsi_reconciler_new(const struct gsi_reconciler_spec *spec)
{
    struct gsi_reconciler *reconciler = gsi_alloc(1, sizeof *reconciler);
    reconciler->spec = *spec;
    reconciler->task = spec->route->source->task;
    const struct gsi_key_schema *source = &spec->route->source->table->key;
    const struct gsi_key_schema *target = &spec->route->target->table->key;
    /* A target key that carries the source's (item/key_carrier.h) tells the origin by itself. */
    gsi_origin_init(&reconciler->origin,
                    gsi_derivation_changes_key(spec->route->derivation, source) ? target : source, target);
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
    gsi_origin_free(&reconciler->origin);
    gsi_images_free(&reconciler->images);
    gsi_key_set_free(&reconciler->round);
    gsi_key_set_free(&reconciler->deferred);
    gsi_buf_free(&reconciler->packed);
    free(reconciler);
}

bool gsi_reconciler_shares_places(const struct gsi_reconciler *reconciler)
{
    return reconciler->origin.skimmer != NULL;
}

void gsi_reconciler_set_watch(struct gsi_reconciler *reconciler, struct gsi_target_watch *watch)
{
    reconciler->watch = watch;
}

void gsi_reconciler_begin_round(struct gsi_reconciler *reconciler, struct gsi_images *images,
                                struct gsi_key_set *keys)
{
    gsi_images_move(&reconciler->images, images);
    gsi_key_set_move(&reconciler->round, keys);
    reconciler->stage = BEGINNING;
    gsi_task_wake(reconciler->task);
}

static enum stage begin_wave(struct gsi_reconciler *reconciler)
{
    clear_wave(reconciler);
    double keys = gsi_pacer_rate(&reconciler->spec.route->target->writes) * WAVE_SECONDS;
    reconciler->wave_room = (size_t)GSI_CLAMP(keys, WAVE_KEYS_MIN, WAVE_KEYS);
    take_images(reconciler);
    if (reconciler->fixes)
        return WRITING;
    gsi_images_free(&reconciler->images);
    if (gsi_key_set_all_taken(&reconciler->round))
        gsi_key_set_move(&reconciler->round, &reconciler->deferred);
    if (gsi_key_set_all_taken(&reconciler->round))
        return CONFIRMING;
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
    struct gsi_target_watch *watch = reconciler->watch;
    switch (reconciler->stage) {
    case BEGINNING:
        return begin_wave(reconciler);
    case MAKING_ROOM:
        if (!gsi_task_reached(reconciler->task, reconciler->rest_until_ms) || !gsi_target_watch_check(watch))
            break;
        return BEGINNING;
    case EXAMINING:
        if (!gsi_key_recheck_step(reconciler->recheck))
            break;
        return watch && reconciler->fixes ? JOURNALLING : WRITING;
    case JOURNALLING:
        return gsi_target_watch_save_journal(watch) ? CHECKING : JOURNALLING;
    case CHECKING:
        return gsi_target_watch_check(watch) ? WRITING : CHECKING;
    case WRITING:
        return write_wave(reconciler) ? BEGINNING : WRITING;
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
