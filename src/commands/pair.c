#include "commands/pair.h"

#include "engine/late_writes.h"
#include "engine/tables.h"

/* How long a run may have gone on writing after its last checkpoint. */
enum { UNSAVED_S = 30 };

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

static char *record_id(const struct gsi_run *run, enum gsi_command command)
{
    struct gsi_buf id = {0};
    gsi_buf_printf(&id, "%s#", gsi_command_name(command));
    gsi_table_identity(run->source.table, &id);
    gsi_buf_add_text(&id, "#");
    gsi_table_identity(run->target.table, &id);
    return gsi_buf_text(&id);
}

bool gsi_pair_open_record(struct gsi_run *run)
{
    char *id = record_id(run, run->request->command);
    bool opened = gsi_shares_open(run, NULL, id);
    free(id);
    return opened;
}

static bool read_record(struct gsi_run *run, struct gsi_store *store, enum gsi_command command,
                        struct gsi_record **record)
{
    if (!*record) {
        char *id = record_id(run, command);
        *record = gsi_record_new(store, id);
        free(id);
    }
    return gsi_record_read(*record, true);
}

/* A killed run's record says that it is running until its own command is repeated. */
static void expect_writes(void *user, const struct gsi_record *record)
{
    struct gsi_run *run = user;
    const json_t *saved = gsi_record_document(record);
    struct gsi_late_writes late = gsi_late_writes_load(saved);
    int64_t late_s = (int64_t)gsi_client_service(run->target.client)->late_write_ms / 1000;
    if (late.running)
        late =
            (struct gsi_late_writes){.land_by_s = gsi_json_integer(saved, "saved_at") + UNSAVED_S + late_s};
    gsi_late_writes_expect(run, late);
}

bool gsi_pair_read_history(struct gsi_run *run, struct gsi_pair_history *history)
{
    if (!history->store)
        history->store = gsi_store_new(run->source.client, run->request->state);
    if (!history->store)
        return false;
    bool is_read = read_record(run, history->store, GSI_COMMAND_COPY, &history->of_copy);
    if (!read_record(run, history->store, GSI_COMMAND_VERIFY, &history->of_verify) || !is_read)
        return false;
    /* A copy's own shards are gathered before it compares. */
    if (run->request->command != GSI_COMMAND_COPY &&
        !gsi_shares_walk(&history->shares, history->store, gsi_record_id(history->of_copy),
                         gsi_record_document(history->of_copy), expect_writes, run))
        return false;
    if (!gsi_shares_are_in(gsi_record_document(history->of_copy)))
        expect_writes(run, history->of_copy);
    expect_writes(run, history->of_verify);
    return true;
}

const json_t *gsi_pair_own_history(const struct gsi_run *run, const struct gsi_pair_history *history)
{
    const struct gsi_record *own =
        run->request->command == GSI_COMMAND_COPY ? history->of_copy : history->of_verify;
    return own ? gsi_record_document(own) : NULL;
}

void gsi_pair_history_free(struct gsi_pair_history *history)
{
    gsi_share_walk_free(&history->shares);
    gsi_record_free(history->of_copy);
    gsi_record_free(history->of_verify);
    gsi_store_free(history->store);
}
