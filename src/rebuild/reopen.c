#include "rebuild/reopen.h"

#include "engine/steering.h"
#include "engine/tables.h"
#include "rebuild/move.h"
#include "rebuild/state_report.h"

bool gsi_reopen_peek(struct gsi_run *run, gsi_admit_fn *admit)
{
    struct gsi_rebuild_lookup *lookup = &gsi_rebuild_of(run)->lookup;
    if (!gsi_rebuild_look_up(lookup, run) || !gsi_rebuild_lookup_require_readable(lookup, run))
        return false;
    gsi_rebuild_report(run, lookup->as_target ? lookup->as_target : lookup->as_source);
    if (lookup->as_target)
        return gsi_fail(&run->task.error, GSI_E_REFUSED, "%s is the target of a rebuild. Name its source, %s",
                        gsi_run_table_name(run), lookup->as_target->source.name);
    const char *moving_from =
        gsi_rebuild_moving_from(lookup, lookup->as_source ? lookup->own.source.identity : NULL);
    if (moving_from)
        return gsi_rebuild_refuse_arriving(run, run->source.label, moving_from);
    bool admitted = gsi_move_require_directed(run, &lookup->own) && admit(run, &lookup->own);
    if (run->task.error.code == GSI_E_REFUSED)
        gsi_rebuild_report_refused(run, &lookup->own);
    return admitted;
}

static bool use_own_record(struct gsi_run *run)
{
    return gsi_run_use_record(run, GSI_DEFAULT_STATE, gsi_record_id(gsi_rebuild_of(run)->lookup.own_record));
}

bool gsi_reopen_heed_pause(struct gsi_run *run)
{
    const struct gsi_rebuild_lookup *lookup = &gsi_rebuild_of(run)->lookup;
    if (!lookup->running || gsi_rebuild_must_finish(&lookup->own))
        return true;
    if (!use_own_record(run))
        return false;
    gsi_steering_join(run, NULL);
    return gsi_steering_await_go(run);
}

void gsi_reopen_load(struct gsi_run *run)
{
    const struct gsi_rebuild_state *peeked = &gsi_rebuild_of(run)->lookup.own;
    struct gsi_rebuild_state *state = gsi_state_of(run);
    gsi_rebuild_state_load(state, gsi_run_document(run));
    /* A run that starts again is its own predecessor, but knows that it was not killed. */
    gsi_late_writes_expect(run, run->control.restarts ? gsi_late_writes_now(run, false) : state->late_writes);
    bool same_target =
        state->target.identity && gsi_text_equal(state->target.identity, peeked->target.identity);
    state->target_is_gone = same_target && peeked->target_is_gone;
    state->direction = same_target ? peeked->direction : gsi_move_direction(state, run, &run->target);
    gsi_steering_join(run, NULL);
}

bool gsi_reopen_acquire(struct gsi_run *run, gsi_admit_fn *admit)
{
    enum gsi_command command = run->request->command;
    bool ends_it = command == GSI_COMMAND_CUTOVER || command == GSI_COMMAND_ABORT;
    if (!use_own_record(run) ||
        !gsi_record_acquire(run->record, ends_it ? GSI_CONTEST_HANDOVER : GSI_CONTEST_REFUSE))
        return false;
    gsi_reopen_load(run);
    /* revert may find the record of an earlier table of its source's name, and checks the target itself. */
    return (command == GSI_COMMAND_REVERT || gsi_move_require_directed(run, gsi_state_of(run))) &&
           admit(run, gsi_state_of(run));
}

bool gsi_reopen_fail_absent(struct gsi_run *run)
{
    return gsi_fail(
        &run->task.error, GSI_E_STATE,
        "%s shows no rebuild of %s in %s. Give the --state and Region that it was started with, or "
        "start one with apply",
        gsi_store_name(gsi_rebuild_of(run)->lookup.store), run->source.label,
        gsi_client_region(run->source.client));
}

bool gsi_reopen_require(struct gsi_run *run, const struct gsi_rebuild_state *state, bool verified)
{
    const char *source = run->source.label;
    if (!gsi_rebuild_if_relevant(state))
        return gsi_reopen_fail_absent(run);
    if (state->stage == GSI_STAGE_ABORTING)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "the rebuild of %s has been called off. Finish that with abort, then start again",
                        source);
    return gsi_rebuild_is_cut_over(state) || state->stage == GSI_STAGE_IN_SYNC ||
           (state->stage == GSI_STAGE_VERIFYING && !verified) ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "the rebuild of %s has not been copied and verified yet. Finish it with the same %s "
                    "command",
                    source, state->reverts ? "revert" : "apply");
}

/* The target would take an item whose key for a deferred index is invalid, and the backfill would skip it.
 * So items are checked against those indexes from the start, as they are in a direct load. */
static void expect_indexes(struct gsi_table *target, const struct gsi_table *planned)
{
    for (size_t i = 0; i < planned->indexes.count; i++)
        if (!gsi_index_find(&target->indexes, planned->indexes.at[i].name))
            gsi_index_add(&target->indexes, &planned->indexes.at[i]);
}

bool gsi_reopen_route(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    state->allows_signed |= run->request->allow_signed;
    gsi_tables_route(run, gsi_rebuild_target_role(state));
    if (state->load.indexes_pending)
        expect_indexes(run->target.paced->table, state->load.planned);
    if (state->fences.token)
        gsi_client_set_token(run->target.client, state->fences.token);
    /* To the other commands, --overwrite is only about the target's items. */
    if (run->request->overwrite && run->request->command == GSI_COMMAND_APPLY)
        json_object_set_new(state->derivation, "overwrite", json_true());
    return gsi_rebuild_state_route(state, &run->route, &run->task.error);
}

bool gsi_reopen_target(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    if (!gsi_tables_describe(run, state->target.name, false))
        return false;
    if (gsi_table_is_namesake(&state->source, run->source.table))
        return gsi_rebuild_refuse_namesake(run, state);
    if (run->source.table && !gsi_table_check_own(run->source.table, "rebuild it", &run->task.error))
        return false;
    if (!gsi_table_is_tied(&state->target, run->target.table))
        return gsi_rebuild_refuse_lost(run, state, &state->target);
    if (gsi_table_is_tied(&state->source, run->source.table))
        return gsi_reopen_route(run);
    gsi_table_free(run->source.table);
    run->source.table = NULL;
    return true;
}

bool gsi_reopen_tables(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return gsi_reopen_target(run) &&
           (run->source.table || gsi_rebuild_refuse_lost(run, state, &state->source));
}
