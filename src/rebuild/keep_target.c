/* cutover --keep-target: the application uses the target already. Names what it lacks, and hands over. */
#include "engine/report.h"
#include "rebuild/catch_up.h"
#include "rebuild/handover.h"
#include "rebuild/hooks.h"
#include "rebuild/machines.h"
#include "rebuild/reopen.h"

static bool admit(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    /* An abort that stopped short may have left a target that the application has since moved to. */
    if (state->stage == GSI_STAGE_ABORTING && state != gsi_state_of(run))
        return true;
    if (state->stage == GSI_STAGE_ABORTING)
        gsi_rebuild_note(run, GSI_ON_ABORT_WITHDRAWN, NULL);
    return gsi_reopen_require(run, state, !gsi_rebuild_state_allows(state, GSI_ON_TARGET_KEPT)) &&
           (state->stage != GSI_STAGE_DONE || gsi_run_succeed(run));
}

static bool peek(struct gsi_run *run)
{
    return gsi_reopen_peek(run, admit);
}

static bool ask_consent(struct gsi_run *run)
{
    return gsi_run_consent(run, "Retire %s and keep %s as it is, without the latest changes?",
                           run->source.label, run->target.label);
}

static bool acquire(struct gsi_run *run)
{
    return gsi_reopen_acquire(run, admit);
}

/* Whatever was proved before, the user now gives up the source's later changes. */
static bool drop_old_proof(struct gsi_run *run)
{
    return !gsi_rebuild_state_allows(gsi_state_of(run), GSI_ON_PROOF_LAPSED) ||
           gsi_rebuild_note(run, GSI_ON_PROOF_LAPSED, NULL);
}

static bool can_read_changes(const struct gsi_run *run)
{
    return gsi_rebuild_is_before_cutover(run) && gsi_rebuild_source_stream(run).arn;
}

static bool read_changes(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (!rebuild->replication) {
        gsi_rebuild_start_replication(run, GSI_REPLICATE_NOTHING);
        gsi_replication_hold(rebuild->replication, false);
        rebuild->tolerates_source_gap = true;
    }
    return gsi_replication_gap(rebuild->replication) || gsi_catch_up_drain(run);
}

static bool list_changes(struct gsi_run *run)
{
    const struct gsi_replication *replication = gsi_rebuild_of(run)->replication;
    const struct gsi_problem_list *changes = replication ? gsi_replication_withheld(replication) : NULL;
    if (changes && changes->count)
        gsi_report_finding(run, "warning", "not_applied", changes,
                           "these changes to %s were not applied to %s", run->source.label,
                           run->target.table->label);
    return true;
}

static const struct gsi_phase flow[] = {
    {"prepare", peek},
    {"prepare", ask_consent},
    {"prepare", gsi_reopen_heed_pause},
    {"prepare", acquire},
    {"prepare", gsi_reopen_target},
    {.flow = gsi_handover_gate_flow, .applies = gsi_rebuild_is_before_cutover},
    {"prepare", drop_old_proof},
    {"list unapplied changes", read_changes, can_read_changes},
    {"list unapplied changes", list_changes},
    {"open target", gsi_handover_begin_unproved},
    {.flow = gsi_handover_flow},
    {0},
};

const struct gsi_machine gsi_keep_target_machine =
    GSI_REBUILD_MACHINE(flow, struct gsi_rebuild, gsi_rebuild_tend, gsi_rebuild_release);
