#include "engine/pointer.h"

static struct gsi_record *record_of(struct gsi_pointer *pointer, struct gsi_store *store, const char *kind,
                                    const char *table)
{
    if (!pointer->record) {
        char *id = gsi_format("%s#%s", kind, table);
        pointer->record = gsi_record_new(store, id);
        free(id);
    }
    return pointer->record;
}

bool gsi_pointer_write(struct gsi_pointer *pointer, struct gsi_run *run, const char *kind, const char *table,
                       const char *to)
{
    struct gsi_record *record = record_of(pointer, run->store, kind, table);
    if (!pointer->written) {
        if (!gsi_record_acquire(record, GSI_CONTEST_WAIT))
            return false;
        json_object_clear(gsi_record_document(record));
        if (to)
            json_object_set_new(gsi_record_document(record), "leads_to", gsi_json_format("%s", to));
        gsi_record_save(record);
        pointer->written = true;
    }
    if (!gsi_record_release(record) || gsi_task_failed(&run->task))
        return false;
    gsi_pointer_free(pointer);
    return true;
}

bool gsi_pointer_read(struct gsi_pointer *pointer, struct gsi_store *store, const char *kind,
                      const char *table)
{
    return gsi_record_read(record_of(pointer, store, kind, table), true);
}

const char *gsi_pointer_target(const struct gsi_pointer *pointer)
{
    return json_string_value(json_object_get(gsi_record_document(pointer->record), "leads_to"));
}

void gsi_pointer_free(struct gsi_pointer *pointer)
{
    gsi_record_free(pointer->record);
    *pointer = (struct gsi_pointer){0};
}
