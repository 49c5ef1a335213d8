#include "engine/worker_share.h"

#include "base/random.h"
#include "engine/pointer.h"
#include "engine/report.h"

enum { SHARES_MAX = 4096 };

enum stage { OPENING, OPEN, POINTING, RELEASING, ACQUIRING, CONFIRMING, ENTERED };

struct gsi_shares {
    enum stage stage;
    char *job_id;
    char *epoch;                /* tells this job's shares from those of an earlier one with the same id */
    json_t *job_stage;          /* the job's stage, as the worker read it */
    struct gsi_record *pointer; /* for status */
    struct gsi_record *job;     /* read without its lease */

    struct gsi_share_walk walk;
    json_t *listed; /* for a report's "shards", as far as they have been read */
    unsigned unfinished;
    unsigned idle; /* shares that have been found idle */
    bool taken[GSI_SHARES_AT_ONCE];
};

static struct gsi_shares *shares_of(struct gsi_run *run)
{
    if (!run->shares) {
        run->shares = gsi_alloc(1, sizeof *run->shares);
        run->shares->listed = json_array();
    }
    return run->shares;
}

void gsi_share_walk_free(struct gsi_share_walk *walk)
{
    for (size_t i = 0; i < GSI_SHARES_AT_ONCE; i++) {
        gsi_record_free(walk->reading[i]);
        walk->reading[i] = NULL;
    }
}

void gsi_shares_free(struct gsi_shares *shares)
{
    if (!shares)
        return;
    gsi_share_walk_free(&shares->walk);
    gsi_record_free(shares->job);
    gsi_record_free(shares->pointer);
    json_decref(shares->listed);
    json_decref(shares->job_stage);
    free(shares->job_id);
    free(shares->epoch);
    free(shares);
}

static unsigned count_in(const json_t *job)
{
    int64_t count = gsi_json_flag(job, "shards.closed") ? 0 : gsi_json_integer(job, "shards.count");
    return (unsigned)GSI_CLAMP(count, 0, SHARES_MAX);
}

static struct gsi_record *share_record(struct gsi_store *store, const char *job_id, unsigned index)
{
    char *id = gsi_format("%s#shard-%u", job_id, index);
    struct gsi_record *record = gsi_record_new(store, id);
    free(id);
    return record;
}

bool gsi_shares_are_in(const json_t *job)
{
    return count_in(job) != 0;
}

bool gsi_shares_prepared(const struct gsi_run *run)
{
    return gsi_shares_are_in(gsi_run_document(run));
}

void gsi_shares_clear_job(json_t *document)
{
    json_t *shares = json_incref(json_object_get(document, "shards"));
    json_object_clear(document);
    json_object_set_new(document, "shards", shares);
}

void gsi_shares_close_job(json_t *document)
{
    gsi_shares_clear_job(document);
    json_object_set_new(json_object_get(document, "shards"), "closed", json_true());
}

static bool is_closed(const struct gsi_run *run)
{
    const json_t *job = gsi_run_document(run);
    return gsi_json_flag(job, "shards.closed") && !run->request->refill &&
           gsi_json_integer(job, "shards.count") == run->request->share.count;
}

/* Another run has waited for the workers to stop. None starts again without the job's lease. */
static bool is_held_back(const json_t *job)
{
    return gsi_json_flag(job, "shards.held_back");
}

/* A finished job's items may have been changed in the target since, so a worker must not write them again. */
static bool end_late_worker(struct gsi_run *run)
{
    gsi_report_state(
        run, "unverified",
        "The job of %u shards has been finished already, so shard %u did nothing. To run it afresh, "
        "%s.",
        run->request->share.count, run->request->share.index,
        run->request->command == GSI_COMMAND_COPY ? "add --refill" : "give another --state table");
    gsi_run_succeed(run);
    return false;
}

/* A comparison writes nothing, so it can be left unfinished. */
static const char *way_out(const struct gsi_run *run)
{
    return run->request->command == GSI_COMMAND_VERIFY ? "; or start afresh with another --state table" : "";
}

bool gsi_shares_open(struct gsi_run *run, const char *location, const char *id)
{
    unsigned count = run->request->share.count;
    if (!run->record) {
        gsi_shares_free(run->shares);
        run->shares = NULL;
        shares_of(run)->job_id = gsi_strdup(id);
    }
    if (!gsi_run_use_record(run, location, id))
        return false;
    if (!count)
        return gsi_record_acquire(run->record, GSI_CONTEST_REFUSE);
    if (run->shares->stage != OPENING)
        return true;
    if (!gsi_store_is_shared(run->store))
        return gsi_fail(&run->task.error, GSI_E_USAGE,
                        "--shard needs state that all shards can see. Add --state dynamodb:TABLE");
    if (!gsi_record_read(run->record, false))
        return false;
    bool needs_lease = gsi_shares_prepared(run) ? is_held_back(gsi_run_document(run)) : !is_closed(run);
    if (needs_lease && !gsi_record_acquire(run->record, GSI_CONTEST_WAIT))
        return false;
    if (is_closed(run))
        return end_late_worker(run);
    unsigned begun_with = count_in(gsi_run_document(run));
    if (begun_with && begun_with != count)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "this job was begun with %u shards, not %u. Run each as --shard I/%u%s", begun_with,
                        count, begun_with, way_out(run));
    run->shares->stage = OPEN;
    return true;
}

static void mark_prepared(struct gsi_run *run)
{
    json_object_set_new(gsi_run_document(run), "shards",
                        json_pack("{s:i,s:o}", "count", (int)run->request->share.count, "epoch",
                                  gsi_json_format("%016llx", (unsigned long long)gsi_random())));
    gsi_record_save(run->record);
}

/* Until the worker held a lease, an abort could not see it. */
static bool confirm_job(struct gsi_run *run)
{
    const struct gsi_shares *shares = run->shares;
    if (!gsi_record_read(shares->job, false))
        return false;
    const json_t *job = gsi_record_document(shares->job);
    return (gsi_json_is(job, "shards.epoch", shares->epoch) && !is_held_back(job) &&
            (!shares->job_stage || json_equal(shares->job_stage, json_object_get(job, "stage")))) ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "the job was finished or called off just as this shard began. See where it stands with "
                    "status");
}

bool gsi_shares_enter(struct gsi_run *run)
{
    struct gsi_shares *shares = run->shares;
    if (shares->stage == OPEN && is_held_back(gsi_run_document(run))) {
        json_object_del(json_object_get(gsi_run_document(run), "shards"), "held_back");
        gsi_record_save(run->record);
    }
    if (shares->stage == OPEN)
        shares->stage = gsi_shares_prepared(run) ? RELEASING : POINTING;
    if (shares->stage == POINTING &&
        gsi_pointer_write(run, GSI_SHARES_POINTER, gsi_run_table_name(run), shares->job_id)) {
        mark_prepared(run);
        shares->stage = RELEASING;
    }
    if (shares->stage == RELEASING && gsi_record_release(run->record) && !gsi_task_failed(&run->task)) {
        shares->epoch = gsi_strdup(gsi_json_text(gsi_run_document(run), "shards.epoch"));
        shares->job_stage = json_incref(json_object_get(gsi_run_document(run), "stage"));
        gsi_record_free(run->record);
        run->record = share_record(run->store, shares->job_id, run->request->share.index);
        shares->stage = ACQUIRING;
    }
    if (shares->stage == ACQUIRING && gsi_record_acquire(run->record, GSI_CONTEST_REFUSE)) {
        json_t *state = gsi_run_document(run);
        if (!gsi_json_is(state, "epoch", shares->epoch))
            json_object_clear(state);
        json_object_set_new(state, "epoch", json_string(shares->epoch));
        shares->job = gsi_record_new(run->store, shares->job_id);
        shares->stage = CONFIRMING;
    }
    if (shares->stage == CONFIRMING && confirm_job(run))
        shares->stage = ENTERED;
    return shares->stage == ENTERED;
}

bool gsi_shares_entered(const struct gsi_run *run)
{
    return run->shares && run->shares->stage >= ACQUIRING;
}

bool gsi_shares_finished(const struct gsi_run *run)
{
    return gsi_json_flag(gsi_run_document(run), "finished");
}

void gsi_shares_count(struct gsi_run *run, uint64_t items)
{
    if (gsi_shares_entered(run))
        json_object_set_new(gsi_run_document(run), "items", json_integer((json_int_t)items));
}

bool gsi_shares_finish(struct gsi_run *run)
{
    const struct gsi_worker_share *share = &run->request->share;
    json_object_set_new(gsi_run_document(run), "finished", json_true());
    if (!gsi_run_save(run))
        return false;
    gsi_report_state(
        run, "unverified",
        "Shard %u/%u has done its share, unverified. Once all have, the same command without --shard "
        "does the rest.",
        share->index, share->count);
    gsi_report_next(run, run->request->command, NULL);
    return true;
}

bool gsi_shares_walk(struct gsi_share_walk *walk, struct gsi_store *store, const char *job_id,
                     const json_t *job, void (*visit)(void *user, const struct gsi_record *share), void *user)
{
    while (walk->done < count_in(job)) {
        unsigned count = GSI_MIN(count_in(job) - walk->done, GSI_SHARES_AT_ONCE);
        bool all_read = true;
        for (unsigned i = 0; i < count; i++) {
            if (!walk->reading[i])
                walk->reading[i] = share_record(store, job_id, walk->done + i);
            all_read = gsi_record_read(walk->reading[i], false) && all_read;
        }
        if (!all_read)
            return false;
        for (unsigned i = 0; i < count; i++)
            visit(user, walk->reading[i]);
        gsi_share_walk_free(walk);
        walk->done += count;
    }
    return true;
}

struct listing {
    struct gsi_run *run;
    const json_t *job;
    gsi_share_fn *on_share;
    void *user;
};

static void list_share(void *user, const struct gsi_record *record)
{
    const struct listing *listing = user;
    struct gsi_shares *shares = listing->run->shares;
    const json_t *document = gsi_record_document(record);
    if (!gsi_json_is(document, "epoch", gsi_json_text(listing->job, "shards.epoch")))
        document = NULL;
    bool finished = gsi_json_flag(document, "finished");
    shares->unfinished += !finished;
    json_array_append_new(shares->listed, json_pack("{s:i,s:s,s:I,s:b}", "index",
                                                    (int)json_array_size(shares->listed), "state",
                                                    finished   ? "finished"
                                                    : document ? "started"
                                                               : "not_started",
                                                    "items", (json_int_t)gsi_json_integer(document, "items"),
                                                    "running", gsi_record_seems_held(record)));
    if (finished && listing->on_share)
        listing->on_share(listing->run, document, listing->user);
}

static bool list_shares(struct gsi_run *run, struct gsi_store *store, const json_t *job,
                        gsi_share_fn *on_share, void *user)
{
    struct gsi_shares *shares = run->shares;
    if (!gsi_shares_walk(&shares->walk, store, shares->job_id, job, list_share,
                         &(struct listing){run, job, on_share, user}))
        return false;
    if (count_in(job))
        gsi_report_set(run, "shards", json_incref(shares->listed));
    return true;
}

bool gsi_shares_gather(struct gsi_run *run, gsi_share_fn *on_share, void *user)
{
    const json_t *job = gsi_run_document(run);
    if (!list_shares(run, run->store, job, on_share, user))
        return false;
    return !run->shares->unfinished ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%u of this job's %u shards have not finished. Run each of "
                    "them with --shard I/%u, then this again%s",
                    run->shares->unfinished, count_in(job), count_in(job), way_out(run));
}

bool gsi_shares_await_idle(struct gsi_run *run, const char *job_id)
{
    struct gsi_shares *shares = shares_of(run);
    struct gsi_record **reading = shares->walk.reading;
    json_object_set_new(json_object_get(gsi_run_document(run), "shards"), "held_back", json_true());
    if (!gsi_run_save(run))
        return false;
    for (unsigned total = count_in(gsi_run_document(run)); shares->idle < total;) {
        unsigned count = GSI_MIN(total - shares->idle, GSI_SHARES_AT_ONCE);
        bool all_free = true;
        for (unsigned i = 0; i < count && !gsi_task_failed(&run->task); i++) {
            if (!reading[i])
                reading[i] = share_record(run->store, job_id, shares->idle + i);
            shares->taken[i] = shares->taken[i] || gsi_record_acquire(reading[i], GSI_CONTEST_REFUSE);
            all_free = shares->taken[i] && gsi_record_release(reading[i]) && all_free;
        }
        if (!all_free || gsi_task_failed(&run->task))
            return false;
        gsi_share_walk_free(&shares->walk);
        memset(shares->taken, 0, sizeof shares->taken);
        shares->idle += count;
    }
    shares->idle = 0;
    return true;
}

bool gsi_shares_report(struct gsi_run *run, struct gsi_store *store)
{
    struct gsi_shares *shares = shares_of(run);
    if (!shares->pointer)
        shares->pointer = gsi_record_of_table(store, GSI_SHARES_POINTER, gsi_run_table_name(run));
    if (!gsi_record_read(shares->pointer, true))
        return false;
    if (!gsi_pointer_leads_to(shares->pointer))
        return true;
    if (!shares->job) {
        shares->job_id = gsi_strdup(gsi_pointer_leads_to(shares->pointer));
        shares->job = gsi_record_new(store, shares->job_id);
    }
    return gsi_record_read(shares->job, false) &&
           list_shares(run, store, gsi_record_document(shares->job), NULL, NULL);
}
