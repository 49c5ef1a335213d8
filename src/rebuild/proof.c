#include "rebuild/proof.h"

#include <math.h>

#include "engine/item_report.h"
#include "engine/tables.h"
#include "plan/pause.h"
#include "rebuild/catch_up.h"
#include "rebuild/fences.h"
#include "rebuild/streams.h"
#include "rebuild/target_check.h"
#include "rebuild/watch.h"
#include "rebuild/window.h"

bool gsi_proof_await_doubts(struct gsi_run *run)
{
    return gsi_late_writes_await(run) && !gsi_replication_has_doubts(gsi_rebuild_of(run)->replication);
}

static bool closes_owners_stream(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return !state->stream.own && (run->request->close_stream || state->closed_view);
}

bool gsi_proof_closes_stream(const struct gsi_run *run)
{
    return gsi_state_of(run)->stream.own || closes_owners_stream(run);
}

/* DescribeTable's figures are up to six hours old, so the last comparison's count may be the better one. */
double gsi_proof_comparison_s(const struct gsi_run *run)
{
    const struct gsi_paced_table *source = run->route.source, *target = run->route.target;
    double items = fmax(source->items, gsi_json_number(gsi_state_of(run)->verification, "source_items"));
    double item_bytes = source->items > 0 ? source->bytes / source->items : GSI_PAUSE_USUAL_ITEM_BYTES;
    return gsi_pause_comparison_s(items, items * item_bytes,
                                  fmin(gsi_pacer_rate(&source->reads), gsi_pacer_rate(&target->reads)));
}

/* A reader learns only every few seconds that its stream has been turned off. */
static bool confirm_stream(struct gsi_run *run)
{
    const struct gsi_stream_state *stream = &gsi_state_of(run)->stream;
    if (!gsi_control_confirm_stream(run->source.control, &run->source.table))
        return false;
    if (gsi_stream_is_current(stream, run->source.table))
        return true;
    gsi_rebuild_stop_jobs(run);
    gsi_rebuild_note(run, GSI_ON_SOURCE_GAP, NULL);
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "someone has turned off the stream of %s, which may have missed the last writes. Run this again",
        run->source.table->label);
}

static bool commits_first(const struct gsi_run *run)
{
    return gsi_rebuild_is_fenced(run) && gsi_proof_closes_stream(run);
}

/* A stream that is marked as closing was confirmed by the run that marked it. */
static bool relies_on_open_stream(const struct gsi_run *run)
{
    return commits_first(run) && !gsi_state_of(run)->stream.closing;
}

static bool mark_closing(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    gsi_fences_of(run)->stream_untouched |= !state->stream.closing;
    state->stream.closing = true;
    if (!state->stream.own && !state->closed_view)
        state->closed_view = gsi_strdup(gsi_table_stream_view(run->source.table));
    return gsi_run_save(run);
}

static bool has_unexplained(const struct gsi_run *run)
{
    return gsi_replication_has_unexplained(gsi_rebuild_of(run)->replication);
}

/* The commit comes before the stream goes off. Otherwise the fence could lapse with no stream on, and writes
 * would then be missed by the owner's consumers, and look foreign to the next run. */
static const struct gsi_phase commit_first_flow[] = {
    {"final check", gsi_catch_up_settle, has_unexplained},
    {"final check", gsi_require_all_written},
    {"final check", mark_closing},
    {.flow = gsi_window_commit_flow},
    {0},
};

static bool finish_sweep(struct gsi_run *run)
{
    gsi_rebuild_of(run)->tolerates_source_gap = true;
    return gsi_replication_await_end(gsi_rebuild_of(run)->replication);
}

static bool read_to_the_end(struct gsi_run *run)
{
    struct gsi_replication *replication = gsi_rebuild_of(run)->replication;
    const char *gap = gsi_replication_has_stream(replication) ? gsi_replication_gap(replication)
                                                              : "the table's description did not show it";
    gsi_rebuild_of(run)->stream_proved = !gap;
    if (!gap)
        return gsi_replication_drain(replication);
    gsi_task_note(&run->task, GSI_INFO, "the stream gives no proof, since %s", gap);
    gsi_replication_follow(replication, (struct gsi_source_stream){0});
    return true;
}

static bool is_recorded_stream(const struct gsi_run *run)
{
    return gsi_stream_is_current(&gsi_state_of(run)->stream, run->source.table);
}

static bool turn_stream_off(struct gsi_run *run)
{
    gsi_fences_of(run)->stream_untouched = false;
    bool is_off = gsi_source_stream_off(run);
    gsi_fences_of(run)->stream_stays_on =
        gsi_task_failed(&run->task) && gsi_control_was_refused(run->source.control);
    return is_off;
}

static const struct gsi_phase close_stream_flow[] = {
    {"final check", finish_sweep},
    {"final check", turn_stream_off, is_recorded_stream},
    {"final check", read_to_the_end},
    {0},
};

static bool source_lacks_proof(const struct gsi_run *run)
{
    return !gsi_rebuild_of(run)->stream_proved && !gsi_rebuild_of(run)->compared_quiet;
}

static bool target_lacks_proof(const struct gsi_run *run)
{
    return !gsi_rebuild_of(run)->watch_proved && !gsi_rebuild_of(run)->compared_quiet;
}

/* After the commit, no lapse bounds the pause. */
static bool may_compare_too_long(const struct gsi_run *run)
{
    return source_lacks_proof(run) && gsi_window_is_committed(run) && !gsi_fences_of(run)->inherited_commit &&
           gsi_window_interrupts(run->request) && run->request->verify != GSI_VERIFY_NONE;
}

static bool check_comparison_fits(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    double seconds = gsi_proof_comparison_s(run);
    if (seconds <= gsi_window_max_pause_s(run->request, state) + gsi_window_notice_s(state))
        return true;
    gsi_rebuild_note(run, GSI_ON_SOURCE_GAP, NULL);
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "the stream gave no proof, and a comparison in its place would take about %s. Run this again",
        gsi_duration_text(seconds).text);
}

static bool prove_by_comparison(struct gsi_run *run)
{
    if (run->request->verify == GSI_VERIFY_NONE)
        return gsi_rebuild_note(run, GSI_ON_PROOF_WAIVED, NULL);
    if (!gsi_rebuild_compare(run, (struct gsi_verifier_spec){.mode = gsi_requested_mode(run, false)}))
        return false;
    gsi_rebuild_of(run)->compared_quiet = !gsi_verification_differences(gsi_rebuild_found(run));
    if (gsi_rebuild_of(run)->compared_quiet)
        return gsi_rebuild_note_equal(run);
    gsi_rebuild_note(run, GSI_ON_SOURCE_GAP, NULL);
    gsi_report_differences(run, gsi_rebuild_found(run), true);
    return gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%s has changes that its stream has not shown, or someone has written to %s. Run this "
                    "again to find out which",
                    run->source.table->label, run->target.table->label);
}

/* Expiry goes on while the tables are compared, and excuses only the items of a table that has it. */
static bool expiry_needs_explaining(const struct gsi_run *run)
{
    return source_lacks_proof(run) && run->route.source_ttl && !run->route.target_ttl &&
           run->request->verify != GSI_VERIFY_NONE && gsi_rebuild_source_stream(run).arn &&
           !gsi_state_of(run)->stream.closing;
}

static bool prove_by_audit(struct gsi_run *run)
{
    bool proved = gsi_target_audit_for(run, gsi_rebuild_of(run)->replication);
    if (run->task.error.code == GSI_E_REFUSED)
        gsi_rebuild_note(run, GSI_ON_TARGET_GAP, NULL);
    return gsi_rebuild_of(run)->compared_quiet = proved;
}

static const struct gsi_phase audit_flow[] = {
    {"final check", prove_by_audit},
    {"final check", gsi_catch_up_settle},
    {0},
};

/* With the stream off, only the fence shows that no write was missed. */
static bool confirm_commit(struct gsi_run *run)
{
    struct gsi_policy_editor *policy = gsi_source_policy(run);
    if (gsi_run_phase_begins(run))
        gsi_policy_editor_refresh(policy);
    if (!gsi_policy_editor_step(policy))
        return false;
    if (gsi_policy_editor_has(policy, gsi_fence_of(run, GSI_FENCE_RETIRED)))
        return true;
    gsi_rebuild_note(run, GSI_ON_SOURCE_GAP, NULL);
    return gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "someone else has changed the fence on %s during the proof. Run this again",
                    run->source.table->label);
}

static const struct gsi_phase close_watch_flow[] = {
    {.flow = gsi_watch_close_flow},
    {"final check", prove_by_comparison, target_lacks_proof},
    {0},
};

const struct gsi_phase gsi_proof_flow[] = {
    {"final check", confirm_stream, relies_on_open_stream},
    {.flow = commit_first_flow, .applies = commits_first},
    {.flow = close_stream_flow, .applies = gsi_proof_closes_stream},
    {"final check", gsi_proof_await_doubts},
    {"final check", gsi_catch_up_settle},
    {"final check", check_comparison_fits, may_compare_too_long},
    {.flow = audit_flow, .applies = expiry_needs_explaining},
    {"final check", prove_by_comparison, source_lacks_proof},
    {.flow = close_watch_flow, .applies = gsi_rebuild_is_unfenced},
    {"final check", gsi_require_all_written},
    {"final check", gsi_tables_confirm},
    {"final check", confirm_commit, gsi_window_is_committed},
    {0},
};
