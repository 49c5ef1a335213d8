#include "rebuild/target_check.h"

#include "engine/item_report.h"
#include "engine/tables.h"
#include "rebuild/catch_up.h"
#include "rebuild/expiry.h"
#include "rebuild/fences.h"
#include "rebuild/recheck.h"
#include "rebuild/state_report.h"
#include "rebuild/streams.h"
#include "rebuild/watch.h"
#include "rebuild/window.h"

static bool may_overwrite(const struct gsi_run *run)
{
    return run->request->overwrite && !run->overwrite_spent;
}

bool gsi_target_refuse(struct gsi_run *run, const struct gsi_problem_list *keys, bool certain)
{
    if (gsi_state_of(run)->load.import_unchecked) /* see gsi_import_fill_flow */
        gsi_rebuild_state_apply(gsi_state_of(run), GSI_ON_COMPARED_UNEQUAL, NULL);
    return gsi_rebuild_refuse_foreign(run, gsi_state_of(run), keys, certain);
}

bool gsi_target_require_no_foreign_writes(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    if (state->target_evidence != GSI_TARGET_FOREIGN)
        return true;
    if (may_overwrite(run))
        return gsi_rebuild_note(run, GSI_ON_OVERWRITE, NULL);
    struct gsi_problem_list keys = {0};
    gsi_problem_list_load(&keys, state->foreign_writes);
    gsi_target_refuse(run, &keys, true);
    gsi_problem_list_free(&keys);
    return false;
}

/* Abort may ignore items missing from the target, and so may the repair of a copy or an import that never
 * matched. Any other repair may not: the application may have deleted them. */
static bool ignores_missing(const struct gsi_run *run)
{
    return run->request->command == GSI_COMMAND_ABORT || !gsi_rebuild_is_live(run) ||
           gsi_state_of(run)->load.import_unchecked;
}

bool gsi_target_audit_for(struct gsi_run *run, struct gsi_replication *replication)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    struct gsi_rebuild_state *state = &rebuild->state;
    if (!gsi_tables_read_ttl(run))
        return false;
    if (!rebuild->audit) {
        gsi_task_note(
            &run->task, GSI_INFO,
            "comparing the tables, to see that %s holds nobody else's items; --overwrite skips this",
            state->target.label);
        gsi_run_checkpoint(run); /* for the position of a stream that has just been entered */
        rebuild->audit = gsi_audit_new(
            &(struct gsi_audit_spec){.route = &run->route,
                                     .stream = gsi_rebuild_source_stream(run),
                                     .doubts = state->doubts,
                                     .ahead = &state->ahead,
                                     .patience_ms = gsi_rebuild_record_patience_ms(run),
                                     .replication = replication,
                                     .saved = &state->comparison,
                                     .is_guarded = rebuild->watch || gsi_fence_guards_target(run),
                                     .ignores_missing = ignores_missing(run),
                                     .target_may_be_small = state->stage == GSI_STAGE_COPYING});
    }
    if (!gsi_audit_step(rebuild->audit))
        return false;
    gsi_json_replace(&state->comparison, NULL);
    if (gsi_audit_unexplained(rebuild->audit)->count) {
        const struct gsi_verification *found = gsi_verifier_result(gsi_audit_comparison(rebuild->audit));
        if (found->totals.source_items) /* an audit may scan only the target */
            gsi_report_verification(run, found, false);
        return gsi_target_refuse(run, gsi_audit_unexplained(rebuild->audit), false);
    }
    gsi_audit_free(rebuild->audit);
    rebuild->audit = NULL;
    /* An audit during the copy gives no lasting evidence, since the rest of the copy is written unwatched. */
    return state->stage == GSI_STAGE_COPYING || gsi_fence_note_target_cleared(run);
}

bool gsi_target_audit(struct gsi_run *run)
{
    return gsi_target_audit_for(run, NULL);
}

static bool lacks_replication(const struct gsi_run *run)
{
    return gsi_rebuild_is_live(run) && !gsi_rebuild_of(run)->replication;
}

/* A repair replaces items that no record explains. An open stream cannot show that they are ours, since any
 * number of empty pages may come before a record. */
static bool needs_proof_of_watch(const struct gsi_run *run)
{
    return gsi_rebuild_target_is_ours(gsi_state_of(run)) && gsi_rebuild_has_source_gap(run) &&
           !may_overwrite(run);
}

static const struct gsi_phase watch_flow[] = {
    {.flow = gsi_watch_open_flow},
    {.flow = gsi_watch_renew_flow, .applies = needs_proof_of_watch},
    {0},
};

static bool is_watched(const struct gsi_run *run)
{
    return gsi_rebuild_is_live(run) && gsi_rebuild_is_unfenced(run);
}

/* The application may have moved to the target, and a new fence would then shut it out. */
static bool looks_before_fencing(const struct gsi_run *run)
{
    return !may_overwrite(run) &&
           gsi_policy_editor_has(gsi_fences_of(run)->target, gsi_fence_of(run, GSI_FENCE_NONE));
}

static bool restore_fence(struct gsi_run *run)
{
    return gsi_fence_set(run, gsi_target_policy(run), GSI_FENCE_CLOSED);
}

static const struct gsi_phase fence_flow[] = {
    {NULL, gsi_target_audit, looks_before_fencing},
    {NULL, restore_fence},
    {NULL, gsi_run_save},
    {.flow = gsi_watch_stream_off_flow},
    {NULL, gsi_fence_await_target},
    {0},
};

static bool needs_fence(const struct gsi_run *run)
{
    return gsi_rebuild_is_fenced(run) && !gsi_window_is_held(run) && !gsi_fence_guards_target(run);
}

/* The first verification of a copy or an import needs no audit: it withholds what the stream does not
 * explain. An offline repair that is under way has had its audit, and only puts missing items. */
static bool needs_audit(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return !gsi_rebuild_target_is_ours(state) && !may_overwrite(run) && !gsi_rebuild_of(run)->watch_proved &&
           !state->load.import_unchecked &&
           (state->live ? (state->stage == GSI_STAGE_IN_SYNC || state->reverts) && !state->has_every_change
                        : !gsi_verifier_was_repairing(state->comparison));
}

static bool let_replication_go(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    enum gsi_replication_mode mode = gsi_fence_allowed_mode(run);
    if (may_overwrite(run) && !gsi_rebuild_target_is_ours(&rebuild->state) && rebuild->state.has_every_change)
        gsi_rebuild_note(run, GSI_ON_SOURCE_GAP, NULL);
    if (rebuild->watch_proved || (may_overwrite(run) && gsi_rebuild_has_source_gap(run)))
        mode = GSI_REPLICATE_ALL;
    if (!rebuild->replication)
        gsi_rebuild_start_replication(run, mode);
    gsi_replication_set_mode(rebuild->replication, mode);
    gsi_replication_hold(rebuild->replication, false);
    run->overwrite_spent = true;
    rebuild->watch_proved = false;
    return true;
}

const struct gsi_phase gsi_target_check_flow[] = {
    {"check target", gsi_target_require_no_foreign_writes},
    {"check target", gsi_recheck_target_replicas},
    {"check target", gsi_expiry_check},
    {.flow = gsi_enter_stream_flow, .applies = lacks_replication},
    {.flow = watch_flow, .applies = is_watched},
    {.flow = fence_flow, .applies = needs_fence},
    {"check target", gsi_target_audit, needs_audit},
    {"check target", gsi_run_save},
    {"check target", let_replication_go},
    {0},
};
