#include "commands/owed_counts.h"

static const char KIND[] = "uncounted";

static bool does_without(struct gsi_run *run)
{
    if (run->request->state || run->task.error.code != GSI_E_STATE)
        return false;
    gsi_task_note(&run->task, GSI_DEBUG, "a later run will not know of this run's count: %s",
                  run->task.error.message);
    run->task.error = (struct gsi_error){0};
    gsi_run_drop_record(run);
    return true;
}

bool gsi_owed_counts_read(struct gsi_run *run)
{
    if (!gsi_run_use_table_record(run, NULL, KIND) || !gsi_record_read(run->record, true))
        return does_without(run);
    gsi_json_replace(&run->plan->uncounted, json_deep_copy(json_object_get(gsi_run_document(run), KIND)));
    gsi_run_drop_record(run);
    return true;
}

static void update(json_t *document, const struct gsi_index_list *indexes, bool owed)
{
    json_t *names = gsi_json_object_in(document, KIND);
    for (size_t i = 0; i < indexes->count; i++)
        if (owed)
            json_object_set_new(names, indexes->at[i].name, json_true());
        else
            json_object_del(names, indexes->at[i].name);
    if (!json_object_size(names))
        json_object_clear(document);
}

bool gsi_owed_counts_set(struct gsi_run *run, const struct gsi_index_list *indexes, bool owed)
{
    uint64_t *revision = &run->control.phase.awaited_revision;
    if (!*revision) {
        if (!gsi_run_use_table_record(run, NULL, KIND) || !gsi_record_acquire(run->record, GSI_CONTEST_WAIT))
            return does_without(run);
        update(gsi_run_document(run), indexes, owed);
        *revision = gsi_record_save(run->record);
    }
    bool left = gsi_run_leave_record(run);
    return does_without(run) || left;
}
