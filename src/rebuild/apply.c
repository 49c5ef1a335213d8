/* apply, as a rebuild: set up, copy, verify. A live rebuild then stands in sync, and an offline one goes on
 * to hand over. The saved stage says which of these a rerun has left to do. */
#include "engine/item_report.h"
#include "engine/share_copy.h"
#include "engine/worker_share.h"
#include "rebuild/admission.h"
#include "rebuild/deferred_indexes.h"
#include "rebuild/fences.h"
#include "rebuild/handover.h"
#include "rebuild/hooks.h"
#include "rebuild/machines.h"
#include "rebuild/offline.h"
#include "rebuild/provision.h"
#include "rebuild/reach_sync.h"
#include "rebuild/reopen.h"
#include "rebuild/set_up.h"
#include "rebuild/through_s3.h"

static bool is_setting_up(const struct gsi_run *run)
{
    return gsi_state_of(run)->stage == GSI_STAGE_NONE || gsi_state_of(run)->stage == GSI_STAGE_CREATING;
}

static bool is_set_up(const struct gsi_run *run)
{
    return !is_setting_up(run);
}

/* The plan was checked against the state before the lease was taken, so it is checked again. */
static bool open_record(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    enum gsi_resume_status status;
    if (!gsi_rebuild_look_up(&rebuild->lookup, run) ||
        !gsi_shares_open(run, GSI_DEFAULT_STATE, gsi_record_id(rebuild->lookup.own_record)))
        return false;
    gsi_reopen_load(run);
    if (!gsi_check_plan_allowed(run, &rebuild->state, NULL, &status))
        return false;
    if (status == GSI_RESUME_FRESH)
        gsi_rebuild_state_reset(&rebuild->state);
    bool late_worker = gsi_run_is_worker(run) && is_set_up(run) && !gsi_rebuild_is_copying(run);
    return (status != GSI_RESUME_FINISHED && !late_worker) || gsi_run_succeed(run);
}

static bool copy_share(struct gsi_run *run)
{
    gsi_run_checkpoint(run);
    gsi_provision_conclude(run);
    return gsi_run_switch(run, &gsi_share_copy_machine);
}

static void on_doubt(void *run, struct gsi_span source_item)
{
    struct gsi_replication *replication = gsi_rebuild_of(run)->replication;
    if (replication)
        gsi_replication_doubt(replication, source_item);
}

/* The replication writes beside the copy, and no earlier: until the state says that the copy has begun, a
 * rerun would take any item for someone else's. After the copy it is held until the target is checked. */
static bool copy(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    run->route.copy_replaces = gsi_fence_allowed_mode(run) == GSI_REPLICATE_ALL;
    if (!rebuild->copier)
        rebuild->copier =
            gsi_copier_new(&(struct gsi_copier_spec){.route = &run->route,
                                                     .progress = &rebuild->state.copy,
                                                     .rejected = &run->unwritten.rejected,
                                                     .shares_memory = rebuild->replication != NULL,
                                                     .on_doubt = on_doubt,
                                                     .user = run});
    /* The stream forgets after a day, and the source does not, so catch-up comes first. */
    gsi_copier_hold(rebuild->copier, gsi_replication_is_far_behind(rebuild->replication));
    bool copied = gsi_copier_step(rebuild->copier);
    if (rebuild->replication && (copied || gsi_run_phase_begins(run)))
        gsi_replication_hold(rebuild->replication, copied);
    if (copied)
        gsi_report_copy(run, &rebuild->state.copy);
    return gsi_provision_keep_raised(run, copied) && copied;
}

static bool is_unshared(const struct gsi_run *run)
{
    return !gsi_shares_prepared(run);
}

static bool end_copy(struct gsi_run *run)
{
    if (gsi_run_phase_begins(run) && gsi_rebuild_is_live(run))
        gsi_ahead_add_unlisted(&gsi_state_of(run)->ahead, run->source.client);
    gsi_json_replace(&gsi_state_of(run)->copy.rejected, gsi_problem_list_save(&run->unwritten.rejected));
    return gsi_rebuild_advance(run, GSI_ON_COPIED);
}

static const struct gsi_phase copy_flow[] = {
    {"copy", copy_share, gsi_run_is_worker},
    {"copy", copy, is_unshared},
    {"copy", gsi_share_copy_gather, gsi_shares_prepared},
    {"copy", end_copy},
    {0},
};

static bool has_unchecked_import(const struct gsi_run *run)
{
    return gsi_rebuild_is_verifying(run) && gsi_state_of(run)->load.import_unchecked;
}

static bool has_disputed_import(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return has_unchecked_import(run) && (state->differed || state->target_evidence == GSI_TARGET_FOREIGN) &&
           !run->request->overwrite;
}

static bool lacks_indexes(const struct gsi_run *run)
{
    return gsi_rebuild_is_verifying(run) && gsi_rebuild_has_pending_indexes(run);
}

static const struct gsi_phase offline_flow[] = {
    {.flow = gsi_import_repair_flow, .applies = has_unchecked_import},
    {.flow = gsi_deferred_indexes_flow, .applies = lacks_indexes},
    {.flow = gsi_offline_flow},
    {0},
};

static const struct gsi_phase flow[] = {
    {"prepare", open_record},
    {.flow = gsi_import_fill_flow, .applies = has_disputed_import},
    {.flow = gsi_resume_flow, .applies = is_set_up},
    {.flow = gsi_set_up_flow, .applies = is_setting_up},
    {.flow = copy_flow, .applies = gsi_rebuild_is_copying},
    {.flow = gsi_provision_end_flow},
    {.flow = gsi_reach_sync_flow, .applies = gsi_rebuild_is_live},
    {.flow = offline_flow, .applies = gsi_rebuild_is_offline},
    {0},
};

const struct gsi_machine gsi_apply_machine =
    GSI_REBUILD_MACHINE(flow, struct gsi_rebuild, gsi_rebuild_tend, gsi_rebuild_release);
