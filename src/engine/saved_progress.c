#include "engine/saved_progress.h"

enum { SAVE_EVERY_MS = 10000 };

bool gsi_saved_progress_open(struct gsi_run *run, const char *location, const char *kind)
{
    return !run->request->time_limit_ms || (gsi_run_use_table_record(run, location, kind) &&
                                            gsi_record_acquire(run->record, GSI_CONTEST_REFUSE));
}

bool gsi_saved_progress_is_due(struct gsi_run *run, uint64_t *due_ms)
{
    uint64_t now_ms = gsi_task_now_ms(&run->task);
    enum gsi_code code = run->task.error.code;
    if (!run->record || (now_ms < *due_ms && code != GSI_E_TIME_LIMIT && code != GSI_E_CANCELLED))
        return false;
    *due_ms = now_ms + SAVE_EVERY_MS;
    return true;
}

bool gsi_saved_progress_close(struct gsi_run *run)
{
    if (!run->record)
        return true;
    if (json_object_size(gsi_run_document(run))) {
        json_object_clear(gsi_run_document(run));
        gsi_record_save(run->record);
    }
    return gsi_run_leave_record(run);
}
