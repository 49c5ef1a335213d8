#include "commands/owed_counts.h"

static const char KIND[] = "uncounted";

static bool end_step(struct gsi_run *run, bool is_complete)
{
    if (!is_complete && !gsi_run_does_without_files(run))
        return false;
    gsi_run_drop_record(run);
    return true;
}

bool gsi_owed_counts_read(struct gsi_run *run)
{
    bool is_read = gsi_run_use_table_record(run, NULL, KIND) && gsi_record_read(run->record, true);
    if (is_read)
        gsi_json_replace(&run->plan->uncounted, json_deep_copy(json_object_get(gsi_run_document(run), KIND)));
    return end_step(run, is_read);
}

struct change {
    const struct gsi_index_list *indexes;
    bool owed;
};

static void update(json_t *document, void *with)
{
    const struct change *change = with;
    json_t *names = gsi_json_object_in(document, KIND);
    for (size_t i = 0; i < change->indexes->count; i++)
        if (change->owed)
            json_object_set_new(names, change->indexes->at[i].name, json_true());
        else
            json_object_del(names, change->indexes->at[i].name);
    if (!json_object_size(names))
        json_object_clear(document);
}

bool gsi_owed_counts_set(struct gsi_run *run, const struct gsi_index_list *indexes, bool owed)
{
    return end_step(run, gsi_run_use_table_record(run, NULL, KIND) &&
                             gsi_record_edit(run->record, update, &(struct change){indexes, owed}));
}
