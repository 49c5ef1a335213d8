/* sync: catch up once, or follow. verify --repair of an open rebuild is the same with a comparison. */
#include "engine/item_report.h"
#include "engine/tables.h"
#include "rebuild/catch_up.h"
#include "rebuild/hooks.h"
#include "rebuild/machines.h"
#include "rebuild/reopen.h"
#include "rebuild/take_over.h"
#include "rebuild/target_check.h"

enum { TTL_EVERY_MS = 5000 };

struct sync {
    struct gsi_rebuild rebuild;
    uint64_t warn_past;              /* a follower warns of rejected items again past this count */
    struct gsi_settings *target_ttl; /* while it is being read again */
    uint64_t ttl_read_ms;
};

static bool admit(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    if (!gsi_reopen_require(run, state, !run->request->repair))
        return false;
    if (!gsi_rebuild_is_cut_over(state))
        return true;
    return run->request->repair ? gsi_fail(&run->task.error, GSI_E_REFUSED,
                                           "%s has just been cut over. Run this again", run->source.label)
                                : gsi_run_succeed(run);
}

static bool peek(struct gsi_run *run)
{
    return gsi_reopen_peek(run, admit);
}

static bool acquire(struct gsi_run *run)
{
    return gsi_reopen_acquire(run, admit);
}

static bool compares(const struct gsi_run *run)
{
    return run->request->repair || gsi_rebuild_has_source_gap(run);
}

static bool follows(const struct gsi_run *run)
{
    return run->request->follow;
}

/* No fence keeps a time to live from deleting items. */
static bool target_has_gained_ttl(struct gsi_run *run)
{
    struct sync *sync = run->data;
    bool has_gained = false;
    while (gsi_task_reached(&run->task,
                            GSI_MAX(sync->ttl_read_ms, run->control.phase.began_ms) + TTL_EVERY_MS)) {
        if (!sync->target_ttl)
            sync->target_ttl = gsi_settings_new(run->target.client, run->target.table, GSI_SETTINGS_TTL);
        if (!gsi_settings_read(sync->target_ttl))
            break;
        has_gained = gsi_settings_ttl_attribute(sync->target_ttl) != NULL;
        gsi_settings_free(sync->target_ttl);
        sync->target_ttl = NULL;
        sync->ttl_read_ms = gsi_task_now_ms(&run->task);
    }
    return has_gained;
}

/* The replication runs behind this phase, which only waits for a reason to stop. */
static bool follow(struct gsi_run *run)
{
    struct sync *sync = run->data;
    const struct gsi_problem_list *rejected = &run->unwritten.rejected;
    if (rejected->count > sync->warn_past) {
        sync->warn_past = rejected->count * 10;
        gsi_task_note(&run->task, GSI_WARNING, "%s cannot take %llu of the changed items. The first: %s",
                      run->target.table->label, (unsigned long long)rejected->count,
                      gsi_json_text(json_array_get(rejected->named, 0), "reason"));
    }
    if (run->route.target_lacks_ttl && target_has_gained_ttl(run)) {
        gsi_rebuild_stop_jobs(run);
        gsi_tables_forget_ttl(run);
        gsi_run_restart(run, "someone has given the target a time to live");
        return false;
    }
    return run->unwritten.collisions.count != 0;
}

static void tend(struct gsi_run *run)
{
    if (follows(run) && run->record && gsi_record_offer_handover(run->record)) {
        gsi_task_note(&run->task, GSI_INFO, "handing over to cutover or abort");
        gsi_run_succeed(run);
        return;
    }
    gsi_rebuild_tend(run);
}

static void release(struct gsi_run *run)
{
    gsi_settings_free(((struct sync *)run->data)->target_ttl);
    gsi_rebuild_release(run);
}

static const struct gsi_phase flow[] = {
    {"prepare", peek},
    {"prepare", acquire},
    {"prepare", gsi_reopen_tables},
    {.flow = gsi_take_over_flow, .applies = gsi_rebuild_is_fenced},
    {.flow = gsi_target_check_flow},
    {"catch up", gsi_catch_up_settle},
    {.flow = gsi_repair_flow, .applies = compares},
    {.flow = gsi_cover_unlisted_flow},
    {"keep in sync", follow, follows},
    {"finish", gsi_require_all_written},
    {"finish", gsi_run_save},
    {0},
};

const struct gsi_machine gsi_sync_machine = GSI_REBUILD_MACHINE(flow, struct sync, tend, release);
