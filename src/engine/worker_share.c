#include "engine/worker_share.h"

#include "base/random.h"
#include "engine/report.h"

enum { READ_AT_ONCE = 16, SHARDS_MAX = 4096 };

static const char POINTER_KIND[] = "shards";

enum stage { OPENING, OPEN, POINTING, RELEASING, ACQUIRING, ENTERED, FINISHED };

struct gsi_sharing {
    enum stage stage;
    char *job_id;
    char *epoch; /* tells this job's shards from those of an earlier one with the same id */
    struct gsi_pointer pointer;
    struct gsi_record *job; /* for status */

    struct gsi_record *reading[READ_AT_ONCE];
    json_t *listed; /* for a report's "shards", as far as they have been read */
    unsigned unfinished;
};

static struct gsi_sharing *sharing_of(struct gsi_run *run)
{
    if (!run->sharing) {
        run->sharing = gsi_alloc(1, sizeof *run->sharing);
        run->sharing->listed = json_array();
    }
    return run->sharing;
}

void gsi_sharing_free(struct gsi_sharing *sharing)
{
    if (!sharing)
        return;
    for (size_t i = 0; i < READ_AT_ONCE; i++)
        gsi_record_free(sharing->reading[i]);
    gsi_record_free(sharing->job);
    gsi_pointer_free(&sharing->pointer);
    json_decref(sharing->listed);
    free(sharing->job_id);
    free(sharing->epoch);
    free(sharing);
}

static unsigned count_in(const json_t *job)
{
    int64_t count = gsi_json_integer(job, "shards.count");
    return (unsigned)GSI_CLAMP(count, 0, SHARDS_MAX);
}

static struct gsi_record *shard_record(struct gsi_store *store, const char *job_id, unsigned index)
{
    char *id = gsi_format("%s#shard-%u", job_id, index);
    struct gsi_record *record = gsi_record_new(store, id);
    free(id);
    return record;
}

bool gsi_shards_prepared(const struct gsi_run *run)
{
    return count_in(gsi_run_state(run)) != 0;
}

bool gsi_shards_open(struct gsi_run *run, const char *location, const char *id)
{
    unsigned count = run->request->share.count;
    if (!run->record) {
        gsi_sharing_free(run->sharing);
        run->sharing = NULL;
        sharing_of(run)->job_id = gsi_strdup(id);
    }
    if (!gsi_run_use_record(run, location, id))
        return false;
    if (!count)
        return gsi_record_acquire(run->record, GSI_CONTEST_REFUSE);
    if (run->sharing->stage != OPENING)
        return true;
    if (!gsi_store_is_shared(run->store))
        return gsi_fail(&run->task.error, GSI_E_USAGE,
                        "--shard needs state that all shards can see. Add --state dynamodb:TABLE");
    if (!gsi_record_read(run->record, false) ||
        (!gsi_shards_prepared(run) && !gsi_record_acquire(run->record, GSI_CONTEST_WAIT)))
        return false;
    unsigned begun_with = count_in(gsi_run_state(run));
    if (begun_with && begun_with != count)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "this job was begun with %u shards, not %u. Run each as --shard I/%u", begun_with,
                        count, begun_with);
    run->sharing->stage = OPEN;
    return true;
}

static void mark_prepared(struct gsi_run *run)
{
    json_object_set_new(gsi_run_state(run), "shards",
                        json_pack("{s:i,s:o}", "count", (int)run->request->share.count, "epoch",
                                  gsi_json_format("%016llx", (unsigned long long)gsi_random())));
    gsi_record_save(run->record);
}

bool gsi_shards_enter(struct gsi_run *run)
{
    struct gsi_sharing *sharing = run->sharing;
    if (sharing->stage == OPEN)
        sharing->stage = gsi_shards_prepared(run) ? RELEASING : POINTING;
    if (sharing->stage == POINTING &&
        gsi_pointer_write(&sharing->pointer, run, POINTER_KIND, gsi_run_table_name(run), sharing->job_id)) {
        mark_prepared(run);
        sharing->stage = RELEASING;
    }
    if (sharing->stage == RELEASING && gsi_record_release(run->record) && !gsi_task_failed(&run->task)) {
        sharing->epoch = gsi_strdup(gsi_json_text(gsi_run_state(run), "shards.epoch"));
        gsi_record_free(run->record);
        run->record = shard_record(run->store, sharing->job_id, run->request->share.index);
        sharing->stage = ACQUIRING;
    }
    if (sharing->stage == ACQUIRING && gsi_record_acquire(run->record, GSI_CONTEST_REFUSE)) {
        json_t *state = gsi_run_state(run);
        if (!gsi_json_is(state, "epoch", sharing->epoch))
            json_object_clear(state);
        json_object_set_new(state, "epoch", json_string(sharing->epoch));
        sharing->stage = ENTERED;
    }
    return sharing->stage >= ENTERED;
}

bool gsi_shards_entered(const struct gsi_run *run)
{
    return run->sharing && run->sharing->stage >= ACQUIRING;
}

bool gsi_shards_finished(const struct gsi_run *run)
{
    return gsi_json_flag(gsi_run_state(run), "finished");
}

void gsi_shards_count(struct gsi_run *run, uint64_t items)
{
    if (gsi_shards_entered(run))
        json_object_set_new(gsi_run_state(run), "items", json_integer((json_int_t)items));
}

bool gsi_shards_finish(struct gsi_run *run)
{
    const struct gsi_worker_share *share = &run->request->share;
    if (run->sharing->stage != FINISHED) {
        run->sharing->stage = FINISHED;
        json_object_set_new(gsi_run_state(run), "finished", json_true());
        gsi_record_save(run->record);
    }
    if (!gsi_record_saved(run->record))
        return false;
    gsi_report_state(
        run, "unverified",
        "Shard %u/%u has done its share, unverified. Once all have, the same command without --shard "
        "does the rest.",
        share->index, share->count);
    gsi_report_next(run, run->request->command, NULL);
    return true;
}

static void list_shard(struct gsi_run *run, const struct gsi_record *record, const json_t *job,
                       void (*on_shard)(struct gsi_run *run, const json_t *document))
{
    struct gsi_sharing *sharing = run->sharing;
    const json_t *document = gsi_record_document(record);
    if (!gsi_json_is(document, "epoch", gsi_json_text(job, "shards.epoch")))
        document = NULL;
    bool finished = gsi_json_flag(document, "finished");
    sharing->unfinished += !finished;
    json_array_append_new(sharing->listed, json_pack("{s:i,s:s,s:I,s:b}", "index",
                                                     (int)json_array_size(sharing->listed), "state",
                                                     finished   ? "finished"
                                                     : document ? "started"
                                                                : "not_started",
                                                     "items", (json_int_t)gsi_json_integer(document, "items"),
                                                     "running", gsi_record_seems_held(record)));
    if (finished && on_shard)
        on_shard(run, document);
}

static bool list_shards(struct gsi_run *run, struct gsi_store *store, const json_t *job,
                        void (*on_shard)(struct gsi_run *run, const json_t *document))
{
    struct gsi_sharing *sharing = run->sharing;
    for (unsigned first = 0; (first = (unsigned)json_array_size(sharing->listed)) < count_in(job);) {
        unsigned count = GSI_MIN(count_in(job) - first, READ_AT_ONCE);
        bool all_read = true;
        for (unsigned i = 0; i < count; i++) {
            if (!sharing->reading[i])
                sharing->reading[i] = shard_record(store, sharing->job_id, first + i);
            all_read = gsi_record_read(sharing->reading[i], false) && all_read;
        }
        if (!all_read)
            return false;
        for (unsigned i = 0; i < count; i++) {
            list_shard(run, sharing->reading[i], job, on_shard);
            gsi_record_free(sharing->reading[i]);
            sharing->reading[i] = NULL;
        }
    }
    if (count_in(job))
        gsi_report_set(run, "shards", json_incref(sharing->listed));
    return true;
}

bool gsi_shards_gather(struct gsi_run *run, void (*on_shard)(struct gsi_run *run, const json_t *document))
{
    const json_t *job = gsi_run_state(run);
    if (!list_shards(run, run->store, job, on_shard))
        return false;
    return !run->sharing->unfinished || gsi_fail(&run->task.error, GSI_E_REFUSED,
                                                 "%u of this job's %u shards have not finished. Run each of "
                                                 "them with --shard I/%u, then this again",
                                                 run->sharing->unfinished, count_in(job), count_in(job));
}

bool gsi_shards_report(struct gsi_run *run, struct gsi_store *store)
{
    struct gsi_sharing *sharing = sharing_of(run);
    if (!gsi_pointer_read(&sharing->pointer, store, POINTER_KIND, gsi_run_table_name(run)))
        return false;
    if (!gsi_pointer_target(&sharing->pointer))
        return true;
    if (!sharing->job) {
        sharing->job_id = gsi_strdup(gsi_pointer_target(&sharing->pointer));
        sharing->job = gsi_record_new(store, sharing->job_id);
    }
    return gsi_record_read(sharing->job, false) &&
           list_shards(run, store, gsi_record_document(sharing->job), NULL);
}
