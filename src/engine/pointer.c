#include "engine/pointer.h"

struct gsi_record *gsi_record_of_table(struct gsi_store *store, const char *kind, const char *table)
{
    char *id = gsi_format("%s#%s", kind, table);
    struct gsi_record *record = gsi_record_new(store, id);
    free(id);
    return record;
}

static void replace_members(json_t *document, void *members)
{
    json_object_clear(document);
    json_object_update(document, members);
}

bool gsi_pointer_put(struct gsi_run *run, struct gsi_store *store, const char *kind, const char *table,
                     json_t *members)
{
    if (!run->pointer)
        run->pointer = gsi_record_of_table(store, kind, table);
    if (!gsi_record_edit(run->pointer, replace_members, members))
        return false;
    gsi_record_free(run->pointer);
    run->pointer = NULL;
    return true;
}

bool gsi_pointer_write(struct gsi_run *run, const char *kind, const char *table, const char *to)
{
    json_t *members = json_pack("{s:o}", "leads_to", gsi_json_format("%s", to));
    bool written = gsi_pointer_put(run, run->store, kind, table, members);
    json_decref(members);
    return written;
}

const char *gsi_pointer_leads_to(const struct gsi_record *pointer)
{
    return json_string_value(json_object_get(gsi_record_document(pointer), "leads_to"));
}
