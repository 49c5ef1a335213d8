/* cutover: drain, see that the source is quiet, prove that the target has every change, and hand over.
 *
 * A stream that add-gsi turned on is turned off and read to its end: the source's proves that no change was
 * missed, and the target's that nobody else wrote there. Anyone else's stream stays open and proves nothing,
 * so the tables are compared. A proof holds only for the run that made it. */
#include "engine/item_report.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "rebuild/catch_up.h"
#include "rebuild/handover.h"
#include "rebuild/machines.h"
#include "rebuild/offline.h"
#include "rebuild/reopen.h"
#include "rebuild/streams.h"
#include "rebuild/target_check.h"
#include "rebuild/watch.h"

enum { QUIET_MS = 3000 };

struct cutover {
    struct gsi_rebuild rebuild;
    bool stream_proved;  /* the source's was read to its end */
    bool compared_quiet; /* a whole comparison, made after the source went quiet, found no difference */
};

static struct cutover *cutover_of(const struct gsi_run *run)
{
    return run->data;
}

static bool admit(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    return gsi_reopen_require(run, state, true) && (state->stage != GSI_STAGE_DONE || gsi_run_succeed(run));
}

static bool peek(struct gsi_run *run)
{
    return gsi_reopen_peek(run, admit);
}

static bool ask_consent(struct gsi_run *run)
{
    return gsi_run_consent(run, "Have all writers of %s stopped, so that %s can replace it?",
                           gsi_run_table_name(run), gsi_json_text(run->report, "target"));
}

static bool acquire(struct gsi_run *run)
{
    return gsi_reopen_acquire(run, admit);
}

/* Once a cutover has been proved, its source may be gone. Otherwise it may have been written to since. */
static bool find_tables(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    if (!gsi_rebuild_is_cut_over(state))
        return gsi_reopen_tables(run);
    return gsi_reopen_target(run) && (!run->source.table || !state->live || state->kept_target ||
                                      gsi_rebuild_note(run, GSI_ON_PROOF_LAPSED, NULL));
}

static bool drain(struct gsi_run *run)
{
    if (gsi_run_phase_begins(run))
        gsi_replication_expect_quiet(gsi_rebuild_of(run)->replication);
    return gsi_catch_up_drain(run);
}

static bool await_quiet(struct gsi_run *run)
{
    return gsi_run_pause(run, QUIET_MS);
}

/* Keys whose writes got no answer are reconciled again before anything is proved. */
static bool await_doubts(struct gsi_run *run)
{
    return !gsi_replication_has_doubts(gsi_rebuild_of(run)->replication);
}

static bool needs_verification(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    if (gsi_rebuild_has_source_gap(run) || run->request->verify == GSI_VERIFY_NONE)
        return gsi_rebuild_has_source_gap(run);
    return !state->compared ||
           (run->request->verify == GSI_VERIFY_CONTENT && !gsi_rebuild_target_is_ours(state));
}

static bool note_quiet_repair(struct gsi_run *run)
{
    cutover_of(run)->compared_quiet = !gsi_verifier_was_resumed(gsi_rebuild_of(run)->comparison) &&
                                      !gsi_verification_differences(gsi_rebuild_found(run));
    return true;
}

static const struct gsi_phase verify_flow[] = {
    {.flow = gsi_repair_flow},
    {"verify", note_quiet_repair},
    {0},
};

static bool owns_stream(const struct gsi_run *run)
{
    return gsi_state_of(run)->stream.own;
}

static bool finish_sweep(struct gsi_run *run)
{
    gsi_rebuild_of(run)->tolerates_source_gap = true;
    return gsi_replication_await_end(gsi_rebuild_of(run)->replication);
}

static bool read_to_the_end(struct gsi_run *run)
{
    struct gsi_replication *replication = gsi_rebuild_of(run)->replication;
    const char *gap = gsi_replication_gap(replication);
    cutover_of(run)->stream_proved = !gap;
    if (!gap)
        return gsi_replication_drain(replication);
    gsi_task_note(&run->task, GSI_INFO, "the stream gives no proof, since %s", gap);
    gsi_replication_follow(replication, (struct gsi_source_stream){0});
    return true;
}

static const struct gsi_phase close_stream_flow[] = {
    {"prove", finish_sweep},
    {.flow = gsi_source_stream_off_flow},
    {"prove", read_to_the_end},
    {0},
};

static bool source_lacks_proof(const struct gsi_run *run)
{
    return !cutover_of(run)->stream_proved && !cutover_of(run)->compared_quiet;
}

static bool target_lacks_proof(const struct gsi_run *run)
{
    return !gsi_rebuild_of(run)->watch_proved && !cutover_of(run)->compared_quiet;
}

static bool prove_by_comparison(struct gsi_run *run)
{
    if (run->request->verify == GSI_VERIFY_NONE)
        return gsi_rebuild_note(run, GSI_ON_PROOF_WAIVED, NULL);
    if (!gsi_rebuild_compare(run, (struct gsi_verifier_spec){.mode = gsi_requested_mode(run, false)}))
        return false;
    cutover_of(run)->compared_quiet = !gsi_verification_differences(gsi_rebuild_found(run));
    if (cutover_of(run)->compared_quiet)
        return gsi_rebuild_note(run, GSI_ON_COMPARED_EQUAL,
                                json_incref(json_object_get(run->report, "verification")));
    gsi_rebuild_note(run, GSI_ON_SOURCE_GAP, NULL);
    gsi_report_differences(run, gsi_rebuild_found(run), true);
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "%s has changes that its stream has not shown. See that its writers have stopped, and run "
        "this again to bring them over",
        run->source.table->name);
}

static const struct gsi_phase prove_flow[] = {
    {.flow = gsi_target_check_flow},
    {"drain", drain},
    {"await quiet", await_quiet},
    {"await quiet", await_doubts},
    {"await quiet", gsi_catch_up_settle},
    {.flow = verify_flow, .applies = needs_verification},
    {"prove", gsi_require_all_written},
    {.flow = gsi_handover_prepare_flow},
    {.flow = close_stream_flow, .applies = owns_stream},
    {"prove", prove_by_comparison, source_lacks_proof},
    {"prove", await_doubts},
    {"prove", gsi_catch_up_settle},
    {.flow = gsi_watch_close_flow},
    {"prove", prove_by_comparison, target_lacks_proof},
    {"prove", gsi_require_all_written},
    {"prove", gsi_tables_confirm},
    {0},
};

static bool is_open(const struct gsi_run *run)
{
    return !gsi_rebuild_is_cut_over(gsi_state_of(run));
}

static const struct gsi_phase live_flow[] = {
    {.flow = prove_flow, .applies = is_open},
    {"hand over", gsi_handover_begin_proved},
    {.flow = gsi_handover_flow},
    {0},
};

static void tend(struct gsi_run *run)
{
    gsi_rebuild_tend(run);
    const struct gsi_replication *replication = gsi_rebuild_of(run)->replication;
    const struct gsi_problem_list *late = replication ? gsi_replication_late_changes(replication) : NULL;
    if (!late || !late->count || gsi_task_failed(&run->task))
        return;
    gsi_report_finding(run, "error", "still_written", late,
                       "these keys of %s were written during the cutover", run->source.table->name);
    gsi_fail(&run->task.error, GSI_E_REFUSED,
             "%s is still being written to. Stop its writers and run this again; until then, sync --follow "
             "keeps %s current",
             run->source.table->name, run->target.table->name);
}

static const struct gsi_phase flow[] = {
    {"prepare", peek},
    {"prepare", ask_consent},
    {"prepare", acquire},
    {"prepare", find_tables},
    {.flow = live_flow, .applies = gsi_rebuild_is_live},
    {.flow = gsi_offline_flow, .applies = gsi_rebuild_is_offline},
    {0},
};

const struct gsi_machine gsi_cutover_machine = GSI_REBUILD_MACHINE(flow, struct cutover, tend);
