#include "commands/pair.h"

#include "engine/tables.h"
#include "engine/worker_share.h"

bool gsi_pair_describe(struct gsi_run *run)
{
    return gsi_tables_describe(run, run->request->target, true) && gsi_tables_require_distinct(run);
}

bool gsi_pair_require_same_key(struct gsi_run *run)
{
    const struct gsi_table *source = run->source.table;
    const struct gsi_table *target = run->target.table;
    if (gsi_key_schema_match(&source->key, &target->key))
        return true;
    struct gsi_buf keys = {0};
    gsi_key_schema_text(&source->key, &keys);
    gsi_buf_add_text(&keys, " and ");
    gsi_key_schema_text(&target->key, &keys);
    gsi_fail(&run->task.error, GSI_E_USAGE,
             "%s and %s have different primary keys, %s. To give a table a new key, use apply --key",
             source->label, target->label, gsi_buf_text(&keys));
    gsi_buf_free(&keys);
    return false;
}

static char *record_id(const struct gsi_run *run)
{
    struct gsi_buf id = {0};
    gsi_buf_printf(&id, "%s#", gsi_command_name(run->request->command));
    gsi_table_identity(run->source.table, &id);
    gsi_buf_add_text(&id, "#");
    gsi_table_identity(run->target.table, &id);
    return gsi_buf_text(&id);
}

bool gsi_pair_peek_record(struct gsi_run *run, struct gsi_record **record)
{
    if (!*record && gsi_run_use_store(run, NULL)) {
        char *id = record_id(run);
        *record = gsi_record_new(run->store, id);
        free(id);
    }
    return *record && gsi_record_read(*record, true);
}

bool gsi_pair_open_record(struct gsi_run *run)
{
    char *id = record_id(run);
    bool opened = gsi_shares_open(run, NULL, id);
    free(id);
    return opened;
}
