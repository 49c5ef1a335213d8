/* The file store: runs disk.h in the background (base/job.h).
 *
 * If a record is freed while a job runs, the lock is kept until that job ends. */
#include "base/job.h"
#include "state/backend.h"
#include "state/disk.h"

enum { POLL_MS = 100 };

struct file_record {
    struct gsi_job job;
    void (*work)(void *file); /* the last one started; NULL once its result has been taken */

    /* What the job reads and writes. */
    struct gsi_disk disk;
    enum gsi_contest contest;
    struct gsi_buf sealed;
    json_t *records;
    bool other_holds;
    bool other_yields;

    bool locked;
    bool asked;
    bool told_of_wait;
    uint64_t poll_at_ms;
    uint64_t sent_revision;
};

static void read_job(void *owner)
{
    struct file_record *file = owner;
    file->other_holds = gsi_disk_is_locked(&file->disk, GSI_DISK_LEASE);
    file->records = gsi_disk_read(&file->disk);
}

static void acquire_job(void *owner)
{
    struct file_record *file = owner;
    struct gsi_disk *disk = &file->disk;
    if (disk->lock_fd < 0) {
        json_decref(gsi_disk_read(disk)); /* make no lock file beside a file that is not add-gsi's */
        if (disk->error->code || !gsi_disk_open_locks(disk))
            return;
    }
    /* Look at the offer first, or a holder that exits between the two would seem to refuse a handover. */
    file->other_yields = gsi_disk_is_locked(disk, GSI_DISK_OFFER);
    file->other_holds = !gsi_disk_lock(disk, GSI_DISK_LEASE);
    if (!file->other_holds) {
        gsi_disk_unlock(disk, GSI_DISK_REQUEST);
        file->records = gsi_disk_read(disk);
    } else if (file->other_yields && file->contest == GSI_CONTEST_HANDOVER) {
        gsi_disk_lock(disk, GSI_DISK_REQUEST);
    }
}

static void save_job(void *owner)
{
    struct file_record *file = owner;
    gsi_disk_write(&file->disk, gsi_buf_span(&file->sealed));
}

static void free_file(void *owner)
{
    struct file_record *file = owner;
    gsi_disk_free(&file->disk);
    gsi_buf_free(&file->sealed);
    json_decref(file->records);
    free(file);
}

static struct file_record *file_of(struct gsi_record *record)
{
    if (!record->data) {
        struct file_record *file = record->data = gsi_alloc(1, sizeof *file);
        gsi_disk_init(&file->disk, record->store->name, record->store->is_folder, record->id,
                      &file->job.error);
    }
    return record->data;
}

static void start(struct gsi_record *record, void (*work)(void *file))
{
    struct file_record *file = file_of(record);
    gsi_json_replace(&file->records, NULL);
    file->work = work;
    gsi_job_start(&file->job, record->task, work, file);
}

/* Takes the result of the job that has ended. */
static bool succeeded(struct file_record *file)
{
    file->work = NULL;
    return gsi_job_step(&file->job);
}

static void cancel(struct gsi_record *record)
{
    struct file_record *file = record->data;
    if (file)
        gsi_job_abandon(&file->job, free_file, file);
    record->data = NULL;
}

static bool read_record(struct gsi_record *record, bool optional)
{
    (void)optional; /* the user named this file, so not being able to read it is always an error */
    struct file_record *file = file_of(record);
    if (!file->work && !gsi_task_failed(record->task))
        start(record, read_job);
    if (file->job.running || file->work != read_job || !succeeded(file))
        return false;
    record->seems_held = file->other_holds;
    gsi_record_load(record, file->records);
    cancel(record);
    return true;
}

static void poll_later(struct gsi_record *record)
{
    struct file_record *file = record->data;
    file->poll_at_ms = gsi_task_now_ms(record->task) + POLL_MS;
    gsi_task_reached(record->task, file->poll_at_ms);
}

static void contend(struct gsi_record *record)
{
    struct file_record *file = record->data;
    if (file->contest == GSI_CONTEST_REFUSE ||
        (file->contest == GSI_CONTEST_HANDOVER && !file->other_yields)) {
        gsi_fail(
            &record->task->error, GSI_E_BUSY,
            "another run is working on this migration and holds the state file %s. Wait for it to end, or "
            "stop it, then run the same command",
            file->disk.path);
        return;
    }
    if (!file->told_of_wait)
        gsi_task_note(record->task, GSI_INFO, "waiting for the run that holds %s", file->disk.path);
    file->told_of_wait = true;
    poll_later(record);
}

static bool acquire(struct gsi_record *record, enum gsi_contest contest)
{
    struct file_record *file = file_of(record);
    if (file->job.running)
        return false;
    if (file->work != acquire_job) {
        file->contest = contest;
        if (gsi_task_reached(record->task, file->poll_at_ms))
            start(record, acquire_job);
        return false;
    }
    if (!succeeded(file))
        return false;
    if (file->other_holds) {
        contend(record);
        return false;
    }
    file->locked = record->held = true;
    file->sent_revision = record->revision;
    gsi_record_load(record, file->records);
    return true;
}

/* Each revision is tried once: a save that fails has failed the task. */
static void tend(struct gsi_record *record)
{
    struct file_record *file = record->data;
    if (file->job.running)
        return;
    if (file->work && succeeded(file))
        record->durable_revision = file->sent_revision;
    if (file->sent_revision != record->revision) {
        file->sent_revision = record->revision;
        file->sealed.size = 0;
        gsi_buf_add_span(&file->sealed, gsi_buf_span(&record->sealed));
        start(record, save_job);
    }
}

static bool offer(struct gsi_record *record)
{
    struct file_record *file = record->data;
    if (!file->asked && !file->job.running && gsi_task_reached(record->task, file->poll_at_ms)) {
        gsi_disk_lock(&file->disk, GSI_DISK_OFFER);
        file->asked = gsi_disk_is_locked(&file->disk, GSI_DISK_REQUEST);
        poll_later(record);
    }
    return file->asked;
}

static bool release(struct gsi_record *record)
{
    struct file_record *file = record->data;
    if (!file)
        return true;
    if (file->locked)
        tend(record);
    if (file->job.running && file->work != read_job)
        return false;
    bool unsaved = file->locked && gsi_record_is_dirty(record);
    cancel(record);
    if (unsaved)
        gsi_task_wake(record->task);
    return !unsaved;
}

const struct gsi_backend gsi_file_backend = {
    read_record, acquire, tend, offer, release, cancel,
};
