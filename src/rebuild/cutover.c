/* cutover: drain, see that the source is quiet, prove that the target has every change, and hand over.
 *
 * The tool's own stream is turned off and read to its end, which is proof. Anyone else's stays open and
 * proves nothing, so the tables are compared. A run that stops between turning the stream off and saving the
 * proof leaves a gap, which the next one closes by comparison. */
#include "engine/report.h"
#include "rebuild/checking.h"
#include "rebuild/copying.h"
#include "rebuild/handover.h"
#include "rebuild/live.h"
#include "rebuild/lookout.h"
#include "rebuild/reopen.h"

enum { QUIET_MS = 3000 };

struct cutover {
    struct gsi_work work;

    bool paused;
    bool settling;
    bool proved;        /* by a whole comparison, made after the source went quiet */
    bool stream_failed; /* it could not be read to its end */
};

static struct cutover *cutover_of(const struct gsi_run *run)
{
    return run->data;
}

static bool is_open(const struct gsi_run *run)
{
    return gsi_run_stage(run) != GSI_STAGE_CUTTING_OVER;
}

static bool proves(const struct gsi_run *run)
{
    return is_open(run) && !run->request->keep_target;
}

static bool keeps_target(const struct gsi_run *run)
{
    return is_open(run) && run->request->keep_target;
}

static bool admit(struct gsi_run *run, const json_t *state)
{
    /* An abort that stopped short may have left a target that the application has since moved to. */
    if (run->request->keep_target && gsi_stage_of(state) == GSI_STAGE_ABORTING)
        return true;
    if (!gsi_reopen_require(run, state, run->request->keep_target ? GSI_STAGE_VERIFYING : GSI_STAGE_IN_SYNC))
        return false;
    return gsi_stage_of(state) != GSI_STAGE_DONE || gsi_run_succeed(run);
}

static bool peek(struct gsi_run *run)
{
    const json_t *state = NULL;
    return gsi_reopen_peek(run, false, &state) && admit(run, state);
}

static bool ask_consent(struct gsi_run *run)
{
    const char *source = gsi_run_table_name(run);
    const char *target = gsi_json_text(run->report, "target");
    if (run->request->keep_target)
        return gsi_run_consent(run, "Retire %s and keep %s as it is, without the latest changes?", source,
                               target);
    return gsi_run_consent(run, "Have all writers of %s stopped, so that %s can replace it?", source, target);
}

static bool acquire(struct gsi_run *run)
{
    return gsi_reopen_acquire(run) && admit(run, gsi_run_state(run));
}

/* Once nothing is left to prove, the source may be gone. */
static bool find_tables(struct gsi_run *run)
{
    return proves(run) ? gsi_reopen_tables(run) : gsi_reopen_target(run);
}

static bool has_source(const struct gsi_run *run)
{
    return run->source.table != NULL;
}

static bool saw_others(const struct gsi_run *run)
{
    return proves(run) && gsi_lookout_saw_others(run);
}

static bool is_unsure(const struct gsi_run *run)
{
    return proves(run) && gsi_lookout_is_unsure(run);
}

static bool refuse_busy_source(struct gsi_run *run)
{
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "%s is still being written to. Stop its writers and run this again; until then, sync --follow "
        "keeps %s current",
        run->source.table->name, run->target.table->name);
}

static bool has_stayed_quiet(struct gsi_run *run)
{
    return !gsi_catchup_totals(gsi_work_of(run)->catchup).late_changes || refuse_busy_source(run);
}

static bool drain(struct gsi_run *run)
{
    return has_stayed_quiet(run) && gsi_live_drain(run);
}

/* Keys whose writes got no answer are reconciled again before anything is proved. */
static bool settle(struct gsi_run *run)
{
    struct cutover *cutover = cutover_of(run);
    if (!has_stayed_quiet(run))
        return false;
    if (!cutover->settling && gsi_reconciler_has_doubts(gsi_catchup_reconciler(cutover->work.catchup)))
        return false;
    cutover->settling = !gsi_live_drain(run);
    return !cutover->settling && has_stayed_quiet(run);
}

static bool await_quiet(struct gsi_run *run)
{
    struct cutover *cutover = cutover_of(run);
    cutover->paused = cutover->paused || gsi_work_pause(run, QUIET_MS);
    return has_stayed_quiet(run) && cutover->paused && settle(run);
}

static bool owns_stream(const struct gsi_run *run)
{
    return gsi_json_flag(gsi_run_state(run), "stream.own");
}

static bool must_repair(const struct gsi_run *run)
{
    return proves(run) && gsi_live_needs_comparison(run);
}

static bool repair(struct gsi_run *run)
{
    const struct gsi_work *work = gsi_work_of(run);
    if (!has_stayed_quiet(run) || !gsi_live_compare(run))
        return false;
    cutover_of(run)->proved = !work->comparison_resumed && !gsi_verification_differences(&work->verification);
    return true;
}

static bool closes_stream(const struct gsi_run *run)
{
    return proves(run) && owns_stream(run);
}

static bool turn_stream_off(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    work->closing = true;
    return gsi_catchup_await_end(work->catchup) && gsi_handover_end_stream(run);
}

static bool read_to_the_end(struct gsi_run *run)
{
    struct gsi_catchup *catchup = gsi_work_of(run)->catchup;
    if (gsi_catchup_gap(catchup)) {
        gsi_task_note(&run->task, GSI_INFO, "the stream gives no proof, since %s", gsi_catchup_gap(catchup));
        gsi_catchup_follow(catchup, NULL, NULL, false);
        cutover_of(run)->stream_failed = true;
        return true;
    }
    return gsi_catchup_drain(catchup);
}

static bool compares(const struct gsi_run *run)
{
    const struct cutover *cutover = cutover_of(run);
    return proves(run) && (cutover->stream_failed || (!owns_stream(run) && !cutover->proved));
}

static bool compare(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    json_t *state = gsi_run_state(run);
    if (!has_stayed_quiet(run) || !gsi_checking_compare(run, (struct gsi_check){0}))
        return false;
    if (gsi_verification_differences(&work->verification)) {
        work->needs_comparison = true;
        json_object_set_new(state, "gap", json_true());
        gsi_checking_name_keys(run, true);
        return gsi_fail(
            &run->task.error, GSI_E_REFUSED,
            "%s has changes that its stream has not shown. See that its writers have stopped, and run "
            "this again to bring them over",
            run->source.table->name);
    }
    json_object_del(state, "unproved");
    json_object_set(state, "verification", json_object_get(run->report, "verification"));
    return true;
}

static bool can_read_changes(const struct gsi_run *run)
{
    return keeps_target(run) && gsi_live_has_stream(run, &run->source, "stream");
}

static bool read_changes(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    if (!work->catchup) {
        gsi_live_start(run, true);
        gsi_live_read_stream(run);
        work->closing = true;
    }
    return gsi_catchup_gap(work->catchup) || gsi_live_drain(run);
}

static bool list_withheld(struct gsi_run *run)
{
    const struct gsi_work *work = gsi_work_of(run);
    const char *source = gsi_run_table_name(run);
    const char *target = run->target.table->name;
    if (work->withheld.count)
        gsi_report_finding(run, "warning", "not_applied", &work->withheld,
                           "these changes to %s were not applied to %s", source, target);
    if (!work->catchup || work->needs_comparison || gsi_catchup_gap(work->catchup))
        gsi_report_finding(run, "warning", "not_applied_unknown", NULL,
                           "no stream shows all that %s lacks; add-gsi verify %s %s lists the differences",
                           target, source, target);
    json_object_set_new(gsi_run_state(run), "unproved", json_true());
    json_object_del(gsi_run_state(run), "verification");
    return true;
}

static const struct gsi_phase phases[] = {
    {"prepare", peek},
    {"prepare", ask_consent},
    {"prepare", acquire},
    {"prepare", find_tables},
    {"prepare", gsi_work_read_ttl, proves},
    {"check target", gsi_lookout_heed_others, saw_others},
    {"check target", gsi_lookout_stream_on, proves},
    {"check target", gsi_live_read_ahead, proves},
    {"check target", gsi_lookout_check, proves},
    {"check target", gsi_lookout_prove_untouched, is_unsure},
    {"drain", gsi_live_stream_on, proves},
    {"drain", gsi_live_follow, proves},
    {"drain", drain, proves},
    {"drain", read_changes, can_read_changes},
    {"drain", list_withheld, keeps_target},
    {"await quiet", await_quiet, proves},
    {"verify", repair, must_repair},
    {"verify", gsi_copying_verdict, proves},
    {"prove", turn_stream_off, closes_stream},
    {"prove", read_to_the_end, closes_stream},
    {"prove", compare, compares},
    {"prove", settle, proves},
    {"prove", gsi_work_confirm_tables, proves},
    {"hand over", gsi_handover_begin},
    {"hand over", gsi_handover_end_stream, has_source},
    {"hand over", gsi_handover_end_watch},
    {"hand over", gsi_copying_restore_capacity, gsi_copying_has_raised},
    {"hand over", gsi_handover_carry_settings},
    {"hand over", gsi_handover_free_target},
    {"hand over", gsi_handover_finish},
};

const struct gsi_machine gsi_cutover_machine = {
    .phases = phases,
    .phase_count = GSI_COUNT(phases),
    .data_size = sizeof(struct cutover),
    .tend = gsi_live_tend,
    .progress = gsi_work_progress,
    .checkpoint = gsi_work_checkpoint,
    .conclude = gsi_live_conclude,
    .release = gsi_work_release,
};
