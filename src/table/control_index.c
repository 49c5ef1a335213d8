/* Adding, awaiting and deleting one GSI of a live table. */
#include "schema/wire.h"
#include "table/control.h"
#include "table/converge.h"
#include "table/refusal.h"

/* How long an index that was described before may be missing from a stale description. */
enum { STALE_DESCRIPTION_MS = 3000 };

struct index_change {
    const char *name;
    const struct gsi_index *definition; /* NULL for a deletion */
    unsigned drop_flags;
    const char **unsupported;
    bool *full; /* may be NULL */
};

/* Whether the reply to the accepted request shows the change. */
static bool was_echoed(const struct gsi_control *control, const struct index_change *change)
{
    size_t i = 0;
    const json_t *index = NULL;
    json_array_foreach (gsi_json_at(control->update.json, "TableDescription.GlobalSecondaryIndexes"), i,
                        index)
        if (gsi_json_is(index, "IndexName", change->name))
            return change->definition || gsi_json_is(index, "IndexStatus", "DELETING");
    return !change->definition;
}

/* The request was accepted, and the description does not show it. */
static enum gsi_next judge_unseen(struct gsi_control *control, const struct gsi_table *table,
                                  const struct index_change *change)
{
    const struct gsi_service_traits *service = gsi_client_service(control->client);
    if (!gsi_converge_accepted_for(control, was_echoed(control, change) ? service->index_change_ms
                                                                        : service->ignored_change_ms))
        return GSI_NEXT_WAIT;
    if (service->may_lack_index_changes) {
        *change->unsupported = change->definition
                                   ? "the service accepts UpdateTable, but does not add the index"
                                   : "the service accepts UpdateTable, but does not delete the index";
        return GSI_NEXT_DONE;
    }
    gsi_fail(
        &control->task->error, GSI_E_SERVICE,
        "UpdateTable for index %s was accepted, but %s does not show the change. Someone may have undone "
        "it: check, then run this again",
        change->name, table->name);
    return GSI_NEXT_WAIT;
}

static enum gsi_next send_when_idle(struct gsi_control *control, const struct gsi_table *table)
{
    if (gsi_table_is_idle(table))
        return GSI_NEXT_SEND;
    const struct gsi_index *other = gsi_table_changing_index(table);
    if (other && !control->progress.told) {
        gsi_task_note(control->task, GSI_INFO,
                      "waiting for index %s, which is %s: a table takes one change at a time", other->name,
                      other->status);
        control->progress.told = true;
    }
    return GSI_NEXT_WAIT;
}

static enum gsi_next judge_definition(struct gsi_control *control, const struct gsi_index *found,
                                      const struct gsi_index *wanted)
{
    if (gsi_index_equal(found, wanted))
        return GSI_NEXT_DONE;
    struct gsi_buf both = {0};
    gsi_index_text(found, &both);
    gsi_buf_add_text(&both, "; wanted: ");
    gsi_index_text(wanted, &both);
    gsi_fail(&control->task->error, GSI_E_REFUSED,
             "index %s has appeared with another definition: %s. Choose another name, or replace it with "
             "--drop-gsi",
             found->name, gsi_buf_text(&both));
    gsi_buf_free(&both);
    return GSI_NEXT_WAIT;
}

static enum gsi_next judge_added(struct gsi_control *control, const struct gsi_table *table)
{
    const struct index_change *change = control->wanted;
    const struct gsi_index *found = gsi_index_find(&table->indexes, change->name);
    if (found && !gsi_index_is_deleting(found))
        return judge_definition(control, found, change->definition);
    return control->progress.accepted_ms ? judge_unseen(control, table, change)
                                         : send_when_idle(control, table);
}

static enum gsi_next judge_dropped(struct gsi_control *control, const struct gsi_table *table)
{
    const struct index_change *change = control->wanted;
    const struct gsi_index *found = gsi_index_find(&table->indexes, change->name);
    if (!found)
        return GSI_NEXT_DONE;
    if (gsi_index_is_deleting(found))
        return change->drop_flags & GSI_DROP_NO_WAIT ? GSI_NEXT_DONE : GSI_NEXT_WAIT;
    if (control->progress.accepted_ms)
        return judge_unseen(control, table, change);
    /* A build can be cancelled only after its allocation phase. */
    if (gsi_index_is_building(found))
        return found->backfilling ? GSI_NEXT_SEND : GSI_NEXT_WAIT;
    if ((change->drop_flags & GSI_DROP_ONLY_BUILDING) &&
        !gsi_index_check_cancellable(found, &control->task->error))
        return GSI_NEXT_WAIT;
    return send_when_idle(control, table);
}

static json_t *index_request(struct gsi_control *control, const struct gsi_table *table)
{
    const struct index_change *change = control->wanted;
    if (change->definition)
        return gsi_wire_create_index(table, change->definition);
    return json_pack("{s:[{s:{s:s}}]}", "GlobalSecondaryIndexUpdates", "Delete", "IndexName", change->name);
}

static enum gsi_next judge_refusal(struct gsi_control *control, const struct gsi_table *table,
                                   struct gsi_error *error)
{
    const struct index_change *change = control->wanted;
    bool may_lack = gsi_client_service(control->client)->may_lack_index_changes;
    json_t *request = index_request(control, table);
    json_object_set_new(request, "TableName", json_string(control->name));
    bool ruled_out = may_lack && gsi_refusal_rules_out_index_changes(error, request);
    json_decref(request);
    if (ruled_out)
        *change->unsupported = "the service says that it cannot change the indexes of a table";
    else if (may_lack && table->on_demand &&
             gsi_refusal_says(error, "ValidationException", "create.provisionedThroughput"))
        *change->unsupported = "the service cannot add an index to an on-demand table";
    bool full = gsi_refusal_says(error, "LimitExceededException", "per-table limit");
    if (full)
        gsi_error_advise(error, "Drop an index with --drop-gsi, or have the quota raised");
    if (change->full)
        *change->full = full;
    return *change->unsupported || (change->full && full) ? GSI_NEXT_DONE : GSI_NEXT_WAIT;
}

static bool change_index(struct gsi_control *control, struct index_change wanted, struct gsi_table **table)
{
    const struct gsi_table_change change = {GSI_OP_UPDATE_TABLE,
                                            .judge = wanted.definition ? judge_added : judge_dropped,
                                            .request = index_request, .on_refusal = judge_refusal};
    *wanted.unsupported = NULL;
    return gsi_converge(control, &change, &wanted, table);
}

bool gsi_control_add_index(struct gsi_control *control, const struct gsi_index *index,
                           struct gsi_table **table, const char **unsupported, bool *full)
{
    return change_index(control, (struct index_change){index->name, index, 0, unsupported, full}, table);
}

bool gsi_control_drop_index(struct gsi_control *control, const char *name, unsigned flags,
                            struct gsi_table **table, const char **unsupported)
{
    return change_index(control, (struct index_change){name, NULL, flags, unsupported, NULL}, table);
}

static enum gsi_next judge_built(struct gsi_control *control, const struct gsi_table *table)
{
    const char *name = control->wanted;
    const struct gsi_index *found = gsi_index_find(&table->indexes, name);
    struct gsi_converge_progress *progress = &control->progress;
    uint64_t now_ms = gsi_task_now_ms(control->task);
    if (found && !gsi_index_is_deleting(found)) {
        progress->index_seen_ms = now_ms;
        return strcmp(found->status, "ACTIVE") == 0 && !found->backfilling ? GSI_NEXT_DONE : GSI_NEXT_WAIT;
    }
    /* A new index may be missing for a while, from a stale description or in another Region. */
    uint64_t grace_ms = gsi_client_service(control->client)->index_change_ms;
    if (found || (progress->index_seen_ms ? now_ms - progress->index_seen_ms > STALE_DESCRIPTION_MS
                                          : now_ms - progress->since_ms > grace_ms))
        gsi_fail(&control->task->error, GSI_E_SERVICE,
                 "index %s of %s is %s in Region %s. Someone cancelled its build; the same command starts it "
                 "again",
                 name, table->name, found ? "being deleted" : "missing", gsi_client_region(control->client));
    return GSI_NEXT_WAIT;
}

bool gsi_control_await_index(struct gsi_control *control, const char *name, struct gsi_table **table)
{
    static const struct gsi_table_change change = {.judge = judge_built};
    return gsi_converge(control, &change, name, table);
}
