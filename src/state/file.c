/* The file store: runs disk.h in the background (base/job.h).
 *
 * A record that is freed while a job runs leaves its worker behind, so the lock is kept until the job ends.
 */
#include "base/job.h"
#include "state/backend.h"
#include "state/disk.h"

enum { POLL_MS = 100 };

struct worker {
    struct gsi_job job;
    void (*work)(void *worker); /* the last one started; NULL once its result has been taken */
    struct gsi_disk disk;

    enum gsi_contest contest;
    struct gsi_buf sealed;

    json_t *records;
    bool other_holds;
    bool other_yields;
};

struct file_record {
    struct worker *worker;
    bool locked;
    bool asked;
    bool told_of_wait;
    uint64_t poll_at_ms;
    uint64_t sent_revision;
};

static void read_job(void *owner)
{
    struct worker *worker = owner;
    worker->other_holds = gsi_disk_is_locked(&worker->disk, GSI_DISK_LEASE);
    worker->records = gsi_disk_read(&worker->disk);
}

static void acquire_job(void *owner)
{
    struct worker *worker = owner;
    struct gsi_disk *disk = &worker->disk;
    if (disk->lock_fd < 0) {
        json_decref(gsi_disk_read(disk)); /* make nothing beside a file that is not ours */
        if (disk->error->code || !gsi_disk_open_locks(disk))
            return;
    }
    /* In this order, a holder that leaves in between is not taken for one that refuses. */
    worker->other_yields = gsi_disk_is_locked(disk, GSI_DISK_OFFER);
    worker->other_holds = !gsi_disk_lock(disk, GSI_DISK_LEASE);
    if (!worker->other_holds) {
        gsi_disk_unlock(disk, GSI_DISK_REQUEST);
        worker->records = gsi_disk_read(disk);
    } else if (worker->other_yields && worker->contest == GSI_CONTEST_HANDOVER) {
        gsi_disk_lock(disk, GSI_DISK_REQUEST);
    }
}

static void save_job(void *owner)
{
    struct worker *worker = owner;
    gsi_disk_write(&worker->disk, gsi_buf_span(&worker->sealed));
}

static void free_worker(void *owner)
{
    struct worker *worker = owner;
    gsi_disk_free(&worker->disk);
    gsi_buf_free(&worker->sealed);
    json_decref(worker->records);
    free(worker);
}

static struct worker *worker_of(struct gsi_record *record)
{
    struct file_record *file = record->data;
    if (!file->worker) {
        file->worker = gsi_alloc(1, sizeof *file->worker);
        gsi_disk_init(&file->worker->disk, record->store->name, record->store->is_folder, record->id,
                      &file->worker->job.error);
    }
    return file->worker;
}

static void start(struct gsi_record *record, void (*work)(void *worker))
{
    struct worker *worker = worker_of(record);
    json_decref(worker->records);
    worker->records = NULL;
    worker->work = work;
    gsi_job_start(&worker->job, record->task, work, worker);
}

/* Takes the result of the job that has ended. */
static bool succeeded(struct worker *worker)
{
    worker->work = NULL;
    return gsi_job_step(&worker->job);
}

static void cancel(struct gsi_record *record)
{
    struct file_record *file = record->data;
    if (file->worker)
        gsi_job_abandon(&file->worker->job, free_worker, file->worker);
    *file = (struct file_record){0};
}

static bool read_record(struct gsi_record *record, bool optional)
{
    (void)optional; /* the user named this file, so not being able to read it is always an error */
    struct worker *worker = worker_of(record);
    if (!worker->work && !gsi_task_failed(record->task))
        start(record, read_job);
    if (worker->job.running || worker->work != read_job || !succeeded(worker))
        return false;
    record->seems_held = worker->other_holds;
    gsi_record_load(record, worker->records);
    cancel(record);
    return true;
}

static void poll_later(struct gsi_record *record)
{
    struct file_record *file = record->data;
    file->poll_at_ms = gsi_task_now_ms(record->task) + POLL_MS;
    gsi_task_reached(record->task, file->poll_at_ms);
}

static void contend(struct gsi_record *record, const struct worker *worker)
{
    struct file_record *file = record->data;
    if (worker->contest == GSI_CONTEST_REFUSE ||
        (worker->contest == GSI_CONTEST_HANDOVER && !worker->other_yields)) {
        gsi_fail(
            &record->task->error, GSI_E_BUSY,
            "another run is working on this migration and holds the state file %s. Wait for it to end, or "
            "stop it, then run the same command",
            worker->disk.path);
        return;
    }
    if (!file->told_of_wait)
        gsi_task_note(record->task, GSI_INFO, "waiting for the run that holds %s", worker->disk.path);
    file->told_of_wait = true;
    poll_later(record);
}

static bool acquire(struct gsi_record *record, enum gsi_contest contest)
{
    struct file_record *file = record->data;
    struct worker *worker = worker_of(record);
    if (worker->job.running)
        return false;
    if (worker->work != acquire_job) {
        worker->contest = contest;
        if (gsi_task_reached(record->task, file->poll_at_ms))
            start(record, acquire_job);
        return false;
    }
    if (!succeeded(worker))
        return false;
    if (worker->other_holds) {
        contend(record, worker);
        return false;
    }
    file->locked = record->held = true;
    file->sent_revision = record->revision;
    gsi_record_load(record, worker->records);
    return true;
}

/* Each revision is tried once: a save that fails has failed the task. */
static void tend(struct gsi_record *record)
{
    struct file_record *file = record->data;
    struct worker *worker = file->worker;
    if (worker->job.running)
        return;
    if (worker->work && succeeded(worker))
        record->durable_revision = file->sent_revision;
    if (file->sent_revision != record->revision) {
        file->sent_revision = record->revision;
        worker->sealed.size = 0;
        gsi_buf_add_span(&worker->sealed, gsi_buf_span(&record->sealed));
        start(record, save_job);
    }
}

static bool offer(struct gsi_record *record)
{
    struct file_record *file = record->data;
    if (!file->asked && !file->worker->job.running && gsi_task_reached(record->task, file->poll_at_ms)) {
        gsi_disk_lock(&file->worker->disk, GSI_DISK_OFFER);
        file->asked = gsi_disk_is_locked(&file->worker->disk, GSI_DISK_REQUEST);
        poll_later(record);
    }
    return file->asked;
}

static bool release(struct gsi_record *record)
{
    struct file_record *file = record->data;
    if (file->locked)
        tend(record);
    if (file->worker && file->worker->job.running && file->worker->work != read_job)
        return false;
    bool unsaved = file->locked && gsi_record_is_dirty(record);
    cancel(record);
    if (unsaved)
        gsi_task_wake(record->task);
    return !unsaved;
}

const struct gsi_backend gsi_file_backend = {
    sizeof(struct file_record), read_record, acquire, tend, offer, release, cancel,
};
