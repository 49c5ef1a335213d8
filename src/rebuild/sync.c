/* sync: catch up once, or follow. verify --repair of an open rebuild is the same with a comparison. */
#include "rebuild/checking.h"
#include "rebuild/copying.h"
#include "rebuild/live.h"
#include "rebuild/lookout.h"
#include "rebuild/reopen.h"

static bool repairs(const struct gsi_run *run)
{
    return run->request->repair;
}

static bool admit(struct gsi_run *run, const json_t *state)
{
    if (!gsi_reopen_require(run, state, repairs(run) ? GSI_STAGE_VERIFYING : GSI_STAGE_IN_SYNC))
        return false;
    if (gsi_stage_of(state) <= GSI_STAGE_IN_SYNC)
        return true;
    return repairs(run) ? gsi_fail(&run->task.error, GSI_E_REFUSED,
                                   "%s has just been cut over. Run this again", gsi_run_table_name(run))
                        : gsi_run_succeed(run);
}

static bool peek(struct gsi_run *run)
{
    const json_t *state = NULL;
    return gsi_reopen_peek(run, false, &state) && admit(run, state);
}

static bool acquire(struct gsi_run *run)
{
    if (!gsi_reopen_acquire(run) || !admit(run, gsi_run_state(run)))
        return false;
    if (repairs(run) && !gsi_state_is_live(gsi_run_state(run)))
        json_object_set_new(gsi_run_state(run), "unsure", json_true());
    return true;
}

static bool compares(const struct gsi_run *run)
{
    return repairs(run) || gsi_live_needs_comparison(run);
}

static bool compare(struct gsi_run *run)
{
    if (!gsi_work_of(run)->catchup)
        gsi_live_start(run, false);
    return gsi_live_compare(run);
}

static bool follows(const struct gsi_run *run)
{
    return run->request->follow;
}

/* The catch-up runs behind this phase, which only waits for a reason to stop. */
static bool follow(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    if (work->collisions.count)
        return true;
    if (work->rejected.count > work->rejected_told) {
        work->rejected_told = work->rejected.count * 10;
        gsi_task_note(&run->task, GSI_WARNING, "%s cannot take %llu changed items, such as %s",
                      run->target.table->name, (unsigned long long)work->rejected.count,
                      gsi_json_text(json_array_get(work->rejected.named, 0), "reason"));
    }
    return false;
}

static void tend(struct gsi_run *run)
{
    if (follows(run) && run->record && gsi_record_offer_handover(run->record)) {
        gsi_task_note(&run->task, GSI_INFO, "handing over to cutover or abort");
        gsi_run_succeed(run);
        return;
    }
    gsi_live_tend(run);
}

static const struct gsi_phase phases[] = {
    {"prepare", peek},
    {"prepare", acquire},
    {"prepare", gsi_reopen_tables},
    {"prepare", gsi_work_read_ttl},
    {"check target", gsi_lookout_heed_others, gsi_lookout_saw_others},
    {"check target", gsi_lookout_stream_on, gsi_live_applies},
    {"check target", gsi_live_read_ahead, gsi_live_applies},
    {"check target", gsi_lookout_check, gsi_live_applies},
    {"check target", gsi_lookout_prove_untouched, gsi_lookout_is_unsure},
    {"catch up", gsi_live_stream_on, gsi_live_applies},
    {"catch up", gsi_live_follow, gsi_live_applies},
    {"catch up", gsi_live_drain, gsi_live_applies},
    {"verify", compare, compares},
    {"follow", follow, follows},
    {"finish", gsi_copying_verdict},
    {"finish", gsi_work_save},
};

const struct gsi_machine gsi_sync_machine = {
    .phases = phases,
    .phase_count = GSI_COUNT(phases),
    .data_size = sizeof(struct gsi_work),
    .tend = tend,
    .progress = gsi_work_progress,
    .checkpoint = gsi_work_checkpoint,
    .conclude = gsi_live_conclude,
    .release = gsi_work_release,
};
