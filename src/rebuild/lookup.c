#include "rebuild/lookup.h"

#include "engine/pointer.h"
#include "rebuild/move.h"
#include "table/refusal.h"

/* Reverts can make the records of deleted tables lead in a circle. */
enum { MOST_LATER_REBUILDS = 16 };

void gsi_rebuild_lookup_free(struct gsi_rebuild_lookup *lookup)
{
    if (lookup->later)
        gsi_rebuild_lookup_free(lookup->later);
    free(lookup->later);
    gsi_control_free(lookup->target_control);
    gsi_table_free(lookup->target);
    gsi_record_free(lookup->own_record);
    gsi_record_free(lookup->other_record);
    gsi_record_free(lookup->pointer);
    gsi_store_free(lookup->store);
    gsi_rebuild_state_free(&lookup->own);
    gsi_rebuild_state_free(&lookup->other);
    *lookup = (struct gsi_rebuild_lookup){0};
}

bool gsi_has_other_state(const struct gsi_run *run)
{
    return run->request->state && strcmp(run->request->state, GSI_DEFAULT_STATE) != 0;
}

static bool read_state(struct gsi_record *record, struct gsi_rebuild_state *state)
{
    if (!gsi_record_read(record, true))
        return false;
    if (state->stage == GSI_STAGE_NONE)
        gsi_rebuild_state_load(state, gsi_record_document(record));
    return true;
}

/* A step that returns true once. */
static bool find_target(struct gsi_rebuild_lookup *lookup, struct gsi_client *client)
{
    if (!lookup->target_control)
        lookup->target_control = gsi_control_new(client, lookup->own.target.name);
    lookup->target_sought = gsi_control_find(lookup->target_control, &lookup->target);
    return lookup->target_sought;
}

/* Finds out whether the target of the table's own rebuild is gone. */
static bool check_target(struct gsi_rebuild_lookup *lookup, struct gsi_client *client)
{
    struct gsi_rebuild_state *state = &lookup->own;
    bool has_target = state->target.identity || state->stage == GSI_STAGE_ABORTED;
    if (!has_target || state->stage == GSI_STAGE_ABORTING)
        return true;
    state->target_is_gone = find_target(lookup, client) && !gsi_table_is_tied(&state->target, lookup->target);
    return lookup->target_sought;
}

/* Any options will do that find the move's target. Not finding it shows little, since no call tells which
 * account a profile leads to. So it counts as gone only if another table has its ARN, or with abort
 * --overwrite. */
static void judge_move_target(struct gsi_rebuild_state *state, const struct gsi_request *request,
                              const struct gsi_table *found)
{
    bool is_given_up = request->command == GSI_COMMAND_ABORT && request->overwrite;
    if (gsi_table_is_tied(&state->target, found))
        state->direction = GSI_DIRECTED;
    else if (state->direction == GSI_MISDIRECTED || state->stage == GSI_STAGE_ABORTING)
        return;
    else if (found ? !gsi_table_is_namesake(&state->target, found) : is_given_up)
        state->target_is_gone = true;
    else
        state->direction = GSI_UNCONFIRMED;
}

static bool check_move_target(struct gsi_rebuild_lookup *lookup, struct gsi_run *run,
                              const struct gsi_table_handle *side)
{
    struct gsi_rebuild_state *state = &lookup->own;
    if (!state->target.identity || state->stage == GSI_STAGE_ABORTED ||
        !gsi_move_may_lead_there(state, run, side))
        return true;
    if (gsi_task_failed(&run->task))
        return false;
    if (find_target(lookup, side->client)) {
        judge_move_target(state, run->request, lookup->target);
    } else if (state->direction == GSI_MISDIRECTED && gsi_refusal_is_denial(&run->task.error)) {
        run->task.error = (struct gsi_error){0};
        lookup->target_sought = true;
    }
    return lookup->target_sought;
}

static bool read_as_source(struct gsi_rebuild_lookup *lookup, struct gsi_run *run,
                           const struct gsi_table_handle *handle)
{
    const struct gsi_table_handle *other = handle == &run->source ? &run->target : &run->source;
    if (!read_state(lookup->own_record, &lookup->own))
        return false;
    if (lookup->target_sought)
        return true;
    lookup->own.direction = gsi_move_direction(&lookup->own, run, other);
    return lookup->own.move ? check_move_target(lookup, run, other) : check_target(lookup, handle->client);
}

/* A target that was deleted may first have handed its writes on, by a rebuild of its own. */
static bool find_successor(struct gsi_rebuild_lookup *lookup, struct gsi_run *run,
                           const struct gsi_table_handle *handle)
{
    struct gsi_rebuild_state *own = &lookup->own;
    if (own->stage != GSI_STAGE_DONE || !own->target_is_gone || lookup->depth == MOST_LATER_REBUILDS)
        return true;
    if (own->move)
        handle = handle == &run->source ? &run->target : &run->source;
    if (!lookup->later) {
        lookup->later = gsi_alloc(1, sizeof *lookup->later);
        *lookup->later = (struct gsi_rebuild_lookup){.in_default_state = lookup->in_default_state,
                                                     .depth = lookup->depth + 1};
    }
    const struct gsi_rebuild_state *later = &lookup->later->own;
    while (gsi_rebuild_lookup_step(lookup->later, run, handle, own->target.name)) {
        bool is_next =
            gsi_rebuild_is_cut_over(later) && gsi_text_equal(later->source.identity, own->target.identity);
        /* A revert, or a rebuild under the old name, leaves no other table in service. */
        if (is_next && !later->target_is_gone &&
            !gsi_text_equal(later->target.identity, own->source.identity) &&
            strcmp(gsi_rebuild_successor(later), own->source.label) != 0) {
            own->successor = gsi_rebuild_successor(later);
            own->target_is_gone = false;
        }
        if (is_next || lookup->later->in_default_state || !gsi_has_other_state(run))
            return true;
        gsi_rebuild_lookup_free(lookup->later);
        *lookup->later = (struct gsi_rebuild_lookup){.in_default_state = true, .depth = lookup->depth + 1};
    }
    return false;
}

static bool read_as_target(struct gsi_rebuild_lookup *lookup)
{
    if (!gsi_record_read(lookup->pointer, true))
        return false;
    const char *source = gsi_pointer_leads_to(lookup->pointer);
    if (source && !lookup->other_record)
        lookup->other_record = gsi_record_of_table(lookup->store, GSI_REBUILD_RECORD, source);
    return !source || read_state(lookup->other_record, &lookup->other);
}

const struct gsi_rebuild_state *gsi_rebuild_if_relevant(const struct gsi_rebuild_state *state)
{
    bool is_void = gsi_rebuild_is_absent(state) || (state->stage == GSI_STAGE_DONE && state->target_is_gone);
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
    bool read = read_as_source(lookup, run, handle) && find_successor(lookup, run, handle);
    if (!read_as_target(lookup) || !read)
        return false;
    const struct gsi_rebuild_state *other = &lookup->other;
    bool is_open = gsi_rebuild_if_relevant(other) && other->stage != GSI_STAGE_DONE;
    lookup->as_source = gsi_rebuild_if_relevant(&lookup->own);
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

const char *gsi_rebuild_moving_from(const struct gsi_rebuild_lookup *lookup, const char *identity)
{
    const json_t *pointer = gsi_record_document(lookup->pointer);
    return !identity || gsi_json_is(pointer, "identity", identity)
               ? json_string_value(json_object_get(pointer, "moving_from"))
               : NULL;
}

const char *gsi_rebuild_moving_into(const struct gsi_rebuild_lookup *lookup, const struct gsi_table *table)
{
    if (!table || !lookup->pointer)
        return NULL;
    struct gsi_buf identity = {0};
    gsi_table_identity(table, &identity);
    const char *source = gsi_rebuild_moving_from(lookup, gsi_buf_text(&identity));
    gsi_buf_free(&identity);
    return source;
}

bool gsi_rebuild_refuse_arriving(struct gsi_run *run, const char *table, const char *source_arn)
{
    return gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%s is the target of an open move from %s. Finish or abort that first: name that table, "
                    "with --target-... options that lead here",
                    table, source_arn);
}
