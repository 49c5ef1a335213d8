/* cutover: prepare all that can fail or take time, close the source, prove that the target has every change,
 * and hand over. Without fences, the source is closed by its writers stopping, which is checked to the end.
 */
#include "engine/item_report.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "plan/pause.h"
#include "rebuild/catch_up.h"
#include "rebuild/expiry.h"
#include "rebuild/handover.h"
#include "rebuild/hooks.h"
#include "rebuild/machines.h"
#include "rebuild/offline.h"
#include "rebuild/outside_proof.h"
#include "rebuild/pause.h"
#include "rebuild/proof.h"
#include "rebuild/reopen.h"
#include "rebuild/state_report.h"
#include "rebuild/take_over.h"
#include "rebuild/target_check.h"

struct cutover {
    struct gsi_rebuild rebuild;
    bool refuses_writes; /* a change to the source now means that its writers have not stopped */
    bool began_proof;
    bool repeats_proof; /* the last run that began it ran out of time */
    bool proves_again;  /* an earlier run was stopped between its proof and the end */
    uint64_t saved_rounds;
};

static struct cutover *cutover_of(const struct gsi_run *run)
{
    return run->data;
}

static bool admit(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    if (!gsi_reopen_require(run, state, true))
        return false;
    if (state->stage == GSI_STAGE_DONE && run->request->switch_command && state->switch_pending)
        return true;
    if (state->stage == GSI_STAGE_DONE && run->request->switch_command)
        gsi_task_note(&run->task, GSI_WARNING,
                      "the cutover has been finished already, so --switch is not run");
    if (state->stage == GSI_STAGE_DONE)
        return gsi_run_succeed(run);
    if (!gsi_rebuild_require_not_kept(run, state))
        return false;
    return state->fences.token || !(gsi_window_interrupts(run->request) || run->request->close_stream) ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "the rebuild of %s has no fences, which --switch, --at and --close-stream need. Stop the "
                    "writers, and run cutover without them",
                    state->source.label);
}

static bool peek(struct gsi_run *run)
{
    return gsi_reopen_peek(run, admit);
}

static bool acquire(struct gsi_run *run)
{
    return gsi_reopen_acquire(run, admit);
}

/* Once a cutover has been proved, its source may be gone. */
static bool find_tables(struct gsi_run *run)
{
    return gsi_rebuild_is_cut_over(gsi_state_of(run)) ? gsi_reopen_target(run) : gsi_reopen_tables(run);
}

/* A proof holds only for the run that made it, unless a fence has kept the source closed since. */
static bool has_old_proof(const struct gsi_run *run)
{
    return gsi_rebuild_state_allows(gsi_state_of(run), GSI_ON_PROOF_LAPSED) && run->source.table &&
           !gsi_window_is_committed(run);
}

static bool drop_old_proof(struct gsi_run *run)
{
    cutover_of(run)->proves_again = true;
    return gsi_rebuild_note(run, GSI_ON_PROOF_LAPSED, NULL);
}

static bool drain_to_quiet(struct gsi_run *run)
{
    if (gsi_run_phase_begins(run)) {
        gsi_replication_expect_quiet(gsi_rebuild_of(run)->replication);
        cutover_of(run)->refuses_writes = true;
    }
    return gsi_catch_up_drain(run);
}

static bool await_quiet(struct gsi_run *run)
{
    return gsi_run_phase_has_lasted(run, GSI_PAUSE_QUIET_MS);
}

/* With a fence, a writer that the quiet check missed is shut out, and its changes are carried over. */
static bool trust_fence(struct gsi_run *run)
{
    cutover_of(run)->refuses_writes = false;
    return true;
}

static const struct gsi_phase stopped_writers_flow[] = {
    {"catch up", drain_to_quiet},
    {"check for writers", await_quiet},
    {"check for writers", gsi_catch_up_drain},
    {NULL, trust_fence, gsi_rebuild_is_fenced},
    {0},
};

static bool expects_stopped_writers(const struct gsi_run *run)
{
    return !gsi_window_interrupts(run->request);
}

static bool needs_verification(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    if (gsi_rebuild_has_source_gap(run))
        return true;
    if (run->request->verify == GSI_VERIFY_NONE)
        return false;
    bool content_is_known =
        gsi_rebuild_target_is_ours(state) && gsi_json_is(state->verification, "mode", "content");
    return !state->compared || (run->request->verify == GSI_VERIFY_CONTENT && !content_is_known);
}

/* With the writers stopped, a whole comparison that had nothing to repair can serve as the proof. */
static bool note_quiet_repair(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    rebuild->compared_quiet = !gsi_verifier_was_resumed(rebuild->comparison) &&
                              !gsi_verification_differences(gsi_rebuild_found(run));
    return true;
}

static const struct gsi_phase verify_flow[] = {
    {.flow = gsi_repair_flow},
    {"verify", note_quiet_repair, gsi_rebuild_is_unfenced},
    {0},
};

static const struct gsi_phase prepare_flow[] = {
    {"check target", gsi_expiry_look_back, gsi_rebuild_is_fenced},
    {.flow = gsi_target_check_flow},
    {.flow = stopped_writers_flow, .applies = expects_stopped_writers},
    {NULL, gsi_late_changes_await, gsi_rebuild_is_unfenced},
    {NULL, gsi_proof_await_doubts, gsi_rebuild_is_unfenced},
    {NULL, gsi_catch_up_settle},
    {.flow = gsi_outside_proof_flow},
    {.flow = verify_flow, .applies = needs_verification},
    {NULL, gsi_require_all_written},
    {.flow = gsi_handover_prepare_flow},
    {0},
};

/* A run that takes a window over skips the preparation, since the application may be waiting already. */
static bool rejoin(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (!gsi_tables_read_ttl(run))
        return false;
    gsi_rebuild_start_replication(run, GSI_REPLICATE_EXPLAINED);
    gsi_replication_hold(rebuild->replication, false);
    if (!gsi_stream_is_current(&rebuild->state.stream, run->source.table))
        gsi_replication_await_end(rebuild->replication);
    return true;
}

static bool lacks_replication(const struct gsi_run *run)
{
    return !gsi_rebuild_of(run)->replication;
}

static bool will_set_window(const struct gsi_run *run)
{
    return gsi_rebuild_is_fenced(run) && !gsi_window_is_held(run);
}

static bool begin_proof(struct gsi_run *run)
{
    cutover_of(run)->began_proof = true;
    cutover_of(run)->repeats_proof = gsi_state_of(run)->proof_timed_out;
    return true;
}

static const struct gsi_phase prove_flow[] = {
    {"prepare", gsi_pause_check, will_set_window},
    {.flow = prepare_flow, .applies = gsi_window_is_not_held},
    {"prepare", rejoin, lacks_replication},
    {.flow = gsi_pause_approach_flow, .applies = will_set_window},
    {.flow = gsi_pause_begin_flow, .applies = gsi_rebuild_is_fenced},
    {NULL, begin_proof},
    {.flow = gsi_proof_flow},
    {.flow = gsi_window_proved_flow},
    {0},
};

static bool needs_proof(const struct gsi_run *run)
{
    return gsi_rebuild_is_before_cutover(run) && !gsi_window_is_proved(run);
}

static const struct gsi_phase live_flow[] = {
    {"prepare", drop_old_proof, has_old_proof},
    {.flow = prove_flow, .applies = needs_proof},
    {"open target", gsi_handover_begin_proved},
    {.flow = gsi_handover_flow},
    {0},
};

/* A cutover that is killed may leave the target open. The next run can tell that someone has deleted an item
 * there only if a checkpoint says that its insert was carried. */
static void save_each_round(struct gsi_run *run, const struct gsi_replication *replication)
{
    uint64_t rounds = gsi_replication_busy_rounds(replication);
    if (rounds != cutover_of(run)->saved_rounds)
        gsi_run_checkpoint_soon(run);
    cutover_of(run)->saved_rounds = rounds;
}

static void tend(struct gsi_run *run)
{
    gsi_rebuild_tend(run);
    const struct gsi_replication *replication = gsi_rebuild_of(run)->replication;
    if (replication && gsi_rebuild_is_fenced(run))
        save_each_round(run, replication);
    /* Before the commit the application can still be spared. */
    if (gsi_fences_of(run)->window_stage == GSI_WINDOW_STANDING && !gsi_task_failed(&run->task))
        gsi_require_all_written(run);
    if (replication && cutover_of(run)->refuses_writes && !gsi_task_failed(&run->task) &&
        gsi_replication_activity(replication)->still_written.count)
        gsi_pause_refuse_busy(run);
}

static bool is_done(const struct gsi_run *run)
{
    return gsi_state_of(run)->stage == GSI_STAGE_DONE;
}

/* For a cutover that was begun with --switch and then finished without: only that command is left to run. */
static const struct gsi_phase late_switch_flow[] = {
    {"run --switch", gsi_handover_switch},
    {NULL, gsi_run_save},
    {NULL, gsi_run_succeed},
    {0},
};

static const struct gsi_phase flow[] = {
    {"prepare", peek},
    {"prepare", gsi_pause_ask_consent},
    {"prepare", gsi_reopen_heed_pause},
    {"prepare", acquire},
    {"prepare", find_tables},
    {.flow = late_switch_flow, .applies = is_done},
    {.flow = gsi_take_over_flow, .applies = gsi_rebuild_is_fenced},
    {.flow = live_flow, .applies = gsi_rebuild_is_live},
    {.flow = gsi_offline_flow, .applies = gsi_rebuild_is_offline},
    {0},
};

static void checkpoint(struct gsi_run *run)
{
    if (cutover_of(run)->began_proof)
        gsi_state_of(run)->proof_timed_out = run->task.error.code == GSI_E_TIME_LIMIT;
    gsi_rebuild_checkpoint(run);
}

/* Without a fence, a proof cannot be resumed. A first run may have spent its time on catching up, but once
 * the stream is off, the next begins with a new stream and a comparison. */
static void conclude(struct gsi_run *run)
{
    if (gsi_rebuild_is_unfenced(run) && gsi_rebuild_is_before_cutover(run) &&
        (gsi_state_of(run)->stream.closing || cutover_of(run)->repeats_proof))
        gsi_run_fail_if_too_short(run, run->control.began_ms, "prove the cutover");
    if (gsi_rebuild_is_unfenced(run) && cutover_of(run)->proves_again &&
        gsi_state_of(run)->stage == GSI_STAGE_CUTTING_OVER)
        gsi_run_fail_if_too_short(run, run->control.began_ms, "prove the cutover and hand over");
    gsi_rebuild_conclude(run);
}

const struct gsi_machine gsi_cutover_machine = {
    .flow = flow,
    .data_size = sizeof(struct cutover),
    .tend = tend,
    .progress = gsi_rebuild_progress,
    .checkpoint = checkpoint,
    .conclude = conclude,
    .release = gsi_rebuild_release,
    .undo = gsi_window_undo,
    .pausing = gsi_rebuild_pausing,
};
