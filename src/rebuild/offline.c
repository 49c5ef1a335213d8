/* Nobody should write to either table, so a difference is first reported. Only the run after that repairs. */
#include "rebuild/offline.h"

#include "engine/item_report.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "rebuild/catch_up.h"
#include "rebuild/handover.h"
#include "rebuild/state_report.h"
#include "rebuild/target_check.h"
#include "rebuild/window.h"

static bool has_old_proof(const struct gsi_run *run)
{
    return gsi_rebuild_state_allows(gsi_state_of(run), GSI_ON_PROOF_LAPSED) && run->source.table &&
           !gsi_window_is_committed(run);
}

/* The application may have moved since the last run, so nothing is repaired unasked. */
static bool prove_again(struct gsi_run *run)
{
    if (run->request->verify == GSI_VERIFY_NONE) {
        gsi_report_set(run, "verification", NULL); /* apply has reported the last run's */
        return gsi_rebuild_note(run, GSI_ON_PROOF_WAIVED, NULL);
    }
    if (run->request->overwrite)
        return gsi_rebuild_note(run, GSI_ON_PROOF_LAPSED, NULL);
    if (!gsi_rebuild_compare(run, (struct gsi_verifier_spec){.mode = gsi_requested_mode(run, true)}))
        return false;
    const struct gsi_verification *found = gsi_rebuild_found(run);
    if (!gsi_verification_differences(found))
        return true;
    gsi_report_differences(run, found, true);
    return gsi_rebuild_refuse_foreign(run, gsi_state_of(run), NULL, false);
}

/* A run repairs after a reported difference, or with --overwrite. If the saved comparison only reports, it
 * was begun after that repair, which is therefore over. */
static bool repairs(const struct gsi_run *run)
{
    if (gsi_state_of(run)->differed && gsi_verifier_only_reported(gsi_state_of(run)->comparison))
        return false;
    return (!gsi_window_is_held(run) && gsi_state_of(run)->differed) ||
           (run->request->overwrite && !run->overwrite_spent);
}

static const struct gsi_phase repair_flow[] = {
    {.flow = gsi_target_check_flow},
    {.flow = gsi_repair_flow},
    {"verify", gsi_late_writes_await},
    {0},
};

static bool compares(const struct gsi_run *run)
{
    return run->request->verify != GSI_VERIFY_NONE || gsi_rebuild_of(run)->replication;
}

static bool compare(struct gsi_run *run)
{
    return gsi_rebuild_compare(run,
                               (struct gsi_verifier_spec){.mode = gsi_requested_mode(run, true),
                                                          .saved = &gsi_state_of(run)->comparison,
                                                          .pauses_are_covered = gsi_window_is_held(run)});
}

static const char *advice(const struct gsi_verification *found)
{
    return found->extra.count || found->different.count
               ? "One of them was written to. With all writers stopped, add --overwrite to make the target "
                 "match, which replaces and deletes those items"
               : "One of them was written to, or the target cannot take some items. With all writers "
                 "stopped, the same command adds what is missing";
}

static bool note_unequal(struct gsi_run *run)
{
    return gsi_rebuild_note(run, GSI_ON_COMPARED_UNEQUAL, NULL);
}

static bool judge(struct gsi_run *run)
{
    const struct gsi_verification *found = compares(run) ? gsi_rebuild_found(run) : NULL;
    if (!found)
        gsi_problem_list_load(&run->unwritten.rejected, gsi_state_of(run)->copy.rejected);
    if (!gsi_require_all_written(run) || (found && !gsi_require_equal(run, found, true, advice(found)))) {
        note_unequal(run);
        return false;
    }
    return !found || gsi_rebuild_note_equal(run);
}

static bool await_last_writes(struct gsi_run *run)
{
    return gsi_run_phase_has_lasted(run, gsi_client_service(run->source.client)->fence_edge_ms);
}

/* Items that the target has rejected can be corrected only while the source is open. */
static bool require_none_rejected(struct gsi_run *run)
{
    if (!gsi_rebuild_of(run)->replication && !gsi_state_of(run)->differed)
        gsi_problem_list_load(&run->unwritten.rejected, gsi_state_of(run)->copy.rejected);
    if (gsi_require_all_written(run))
        return true;
    note_unequal(run);
    return false;
}

static const struct gsi_phase fence_flow[] = {
    {NULL, require_none_rejected, gsi_window_is_not_held},
    {.flow = gsi_window_set_flow},
    {.flow = gsi_window_await_flow},
    {NULL, await_last_writes},
    {0},
};

static bool copy_lacked_consent(const struct gsi_run *run)
{
    return !gsi_state_of(run)->differed && gsi_copy_lacked_consent(run, &gsi_state_of(run)->copy);
}

static const struct gsi_phase verify_flow[] = {
    {NULL, gsi_late_writes_await},
    {NULL, note_unequal, copy_lacked_consent},
    {.flow = repair_flow, .applies = repairs},
    {.flow = gsi_handover_prepare_flow},
    {.flow = fence_flow, .applies = gsi_rebuild_is_fenced},
    {"verify", compare, compares},
    {"verify", gsi_tables_confirm},
    {"verify", judge},
    {.flow = gsi_window_proved_flow},
    {0},
};

static bool needs_proof(const struct gsi_run *run)
{
    return gsi_rebuild_is_verifying(run) && !gsi_window_is_proved(run);
}

static bool require_not_kept(struct gsi_run *run)
{
    return gsi_rebuild_require_not_kept(run, gsi_state_of(run));
}

const struct gsi_phase gsi_offline_flow[] = {
    {NULL, require_not_kept},
    {NULL, gsi_tables_read_ttl, gsi_rebuild_has_source},
    {NULL, prove_again, has_old_proof},
    {.flow = verify_flow, .applies = needs_proof},
    {"open target", gsi_handover_begin_proved},
    {.flow = gsi_handover_flow},
    {0},
};
