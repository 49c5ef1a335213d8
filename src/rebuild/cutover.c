/* cutover: drain, see that the source is quiet, prove that the target has every change, and hand over.
 *
 * add-gsi's own stream is turned off and read to its end, which is proof. Anyone else's stays open and
 * proves nothing, so the tables are compared. A run that stops between turning the stream off and saving the
 * proof leaves a gap, which the next one closes by comparison. */
#include "engine/item_report.h"
#include "engine/tables.h"
#include "rebuild/catch_up.h"
#include "rebuild/handover.h"
#include "rebuild/machines.h"
#include "rebuild/reopen.h"
#include "rebuild/streams.h"
#include "rebuild/target_check.h"

enum { QUIET_MS = 3000 };

struct cutover {
    struct gsi_rebuild rebuild;
    bool proved; /* by the stream's end, or by a whole comparison made after the source went quiet */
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

static bool await_quiet(struct gsi_run *run)
{
    return gsi_run_pause(run, QUIET_MS);
}

/* Keys whose writes got no answer are reconciled again before anything is proved. */
static bool await_doubts(struct gsi_run *run)
{
    return !gsi_reconciler_has_doubts(gsi_replication_reconciler(gsi_rebuild_of(run)->replication));
}

static bool note_quiet_repair(struct gsi_run *run)
{
    cutover_of(run)->proved = !gsi_verifier_was_resumed(gsi_rebuild_of(run)->comparison) &&
                              !gsi_verification_differences(gsi_rebuild_found(run));
    return true;
}

static const struct gsi_phase close_gap_flow[] = {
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
    cutover_of(run)->proved = !gap;
    if (!gap)
        return gsi_replication_drain(replication);
    gsi_task_note(&run->task, GSI_INFO, "the stream gives no proof, since %s", gap);
    gsi_replication_follow(replication, NULL, NULL, false);
    return true;
}

static const struct gsi_phase close_stream_flow[] = {
    {"prove", finish_sweep},
    {.flow = gsi_source_stream_off_flow},
    {"prove", read_to_the_end},
    {0},
};

static bool lacks_proof(const struct gsi_run *run)
{
    return !cutover_of(run)->proved;
}

static bool prove_by_comparison(struct gsi_run *run)
{
    if (!gsi_rebuild_compare(run, (struct gsi_verifier_spec){0}))
        return false;
    if (!gsi_verification_differences(gsi_rebuild_found(run)))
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
    {"prepare", gsi_reopen_tables},
    {.flow = gsi_target_check_flow},
    {.flow = gsi_catch_up_flow},
    {"await quiet", await_quiet},
    {"await quiet", await_doubts},
    {"await quiet", gsi_catch_up_drain},
    {.flow = close_gap_flow, .applies = gsi_rebuild_has_source_gap},
    {"verify", gsi_require_all_written},
    {.flow = close_stream_flow, .applies = owns_stream},
    {"prove", prove_by_comparison, lacks_proof},
    {"prove", await_doubts},
    {"prove", gsi_catch_up_drain},
    {"prove", gsi_tables_confirm},
    {0},
};

static bool is_proved(const struct gsi_run *run)
{
    return gsi_rebuild_is_cut_over(gsi_state_of(run));
}

static bool is_unproved(const struct gsi_run *run)
{
    return !is_proved(run);
}

static void tend(struct gsi_run *run)
{
    gsi_rebuild_tend(run);
    const struct gsi_replication *replication = gsi_rebuild_of(run)->replication;
    if (replication && gsi_replication_totals(replication).late_changes)
        gsi_fail(
            &run->task.error, GSI_E_REFUSED,
            "%s is still being written to. Stop its writers and run this again; until then, sync --follow "
            "keeps %s current",
            run->source.table->name, run->target.table->name);
}

static const struct gsi_phase flow[] = {
    {"prepare", peek},
    {"prepare", ask_consent},
    {"prepare", acquire},
    {"prepare", gsi_reopen_target, is_proved},
    {.flow = prove_flow, .applies = is_unproved},
    {"hand over", gsi_handover_begin_proved},
    {.flow = gsi_handover_flow},
    {0},
};

const struct gsi_machine gsi_cutover_machine = GSI_REBUILD_MACHINE(flow, struct cutover, tend);
