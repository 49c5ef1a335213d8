#include "rebuild/lookup.h"

#include "engine/pointer.h"

void gsi_rebuild_lookup_free(struct gsi_rebuild_lookup *lookup)
{
    gsi_control_free(lookup->successor);
    gsi_record_free(lookup->own_record);
    gsi_record_free(lookup->other_record);
    gsi_record_free(lookup->pointer);
    gsi_store_free(lookup->store);
    gsi_rebuild_state_free(&lookup->own);
    gsi_rebuild_state_free(&lookup->other);
    *lookup = (struct gsi_rebuild_lookup){0};
}

static bool read_state(struct gsi_record *record, struct gsi_rebuild_state *state)
{
    if (!gsi_record_read(record, true))
        return false;
    if (state->stage == GSI_STAGE_NONE)
        gsi_rebuild_state_load(state, gsi_record_document(record));
    return true;
}

static bool read_as_source(struct gsi_rebuild_lookup *lookup, struct gsi_client *client)
{
    struct gsi_rebuild_state *state = &lookup->own;
    if (!read_state(lookup->own_record, state))
        return false;
    bool has_target = state->target.identity || state->stage == GSI_STAGE_ABORTED;
    if (!has_target || state->stage == GSI_STAGE_ABORTING || lookup->sought_successor)
        return true;
    struct gsi_table *table = NULL;
    if (!lookup->successor)
        lookup->successor = gsi_control_new(client, state->target.name);
    lookup->sought_successor = gsi_control_find(lookup->successor, &table);
    state->target_is_gone = lookup->sought_successor && !gsi_table_is_tied(&state->target, table);
    lookup->successor_exists = table != NULL;
    gsi_table_free(table);
    return lookup->sought_successor;
}

static bool read_as_target(struct gsi_rebuild_lookup *lookup)
{
    if (!gsi_record_read(lookup->pointer, true))
        return false;
    const char *source = gsi_pointer_target(lookup->pointer);
    if (source && !lookup->other_record)
        lookup->other_record = gsi_record_of_table(lookup->store, GSI_REBUILD_RECORD, source);
    return !source || read_state(lookup->other_record, &lookup->other);
}

const struct gsi_rebuild_state *gsi_rebuild_unless_void(const struct gsi_rebuild_state *state)
{
    bool is_void = state->stage == GSI_STAGE_NONE || state->stage == GSI_STAGE_ABORTED ||
                   (state->stage == GSI_STAGE_DONE && state->target_is_gone);
    return is_void ? NULL : state;
}

bool gsi_rebuild_lookup_step(struct gsi_rebuild_lookup *lookup, struct gsi_run *run,
                             const struct gsi_table_handle *handle, const char *table)
{
    if (!lookup->store) {
        const char *location = lookup->in_default_state ? NULL : run->request->state;
        lookup->store = gsi_store_new(handle->client, location ? location : GSI_DEFAULT_STATE);
        if (!lookup->store)
            return false;
        lookup->own_record = gsi_record_of_table(lookup->store, GSI_REBUILD_RECORD, table);
        lookup->pointer = gsi_record_of_table(lookup->store, GSI_TARGET_POINTER, table);
    }
    bool read = read_as_source(lookup, handle->client);
    if (!read_as_target(lookup) || !read)
        return false;
    const struct gsi_rebuild_state *other = &lookup->other;
    bool is_open = gsi_rebuild_unless_void(other) && other->stage != GSI_STAGE_DONE;
    lookup->as_source = gsi_rebuild_unless_void(&lookup->own);
    lookup->as_target = is_open && strcmp(other->target.name, table) == 0 ? other : NULL;
    lookup->denied = gsi_record_denied(lookup->own_record);
    lookup->running = gsi_record_seems_held(lookup->own_record) ||
                      (lookup->as_target && gsi_record_seems_held(lookup->other_record));
    return true;
}

bool gsi_rebuild_look_up(struct gsi_rebuild_lookup *lookup, struct gsi_run *run)
{
    return gsi_rebuild_lookup_step(lookup, run, &run->source, gsi_run_table_name(run));
}

bool gsi_rebuild_lookup_require_readable(const struct gsi_rebuild_lookup *lookup, struct gsi_run *run)
{
    return !lookup->denied ||
           gsi_fail(&run->task.error, GSI_E_STATE,
                    "GetItem on %s is denied, so there is no telling whether %s is being rebuilt. Allow "
                    "dynamodb:GetItem there, or give the --state that is in use",
                    gsi_store_name(lookup->store), run->source.label);
}
