#include "commands/item_check.h"

#include "compare/sieve.h"
#include "engine/saved_progress.h"
#include "engine/steering.h"
#include "engine/tables.h"
#include "plan/identity.h"
#include "rebuild/lookup.h"

enum {
    CHECK_LIFE_S = 24 * 3600,
    AFTER_CHECK_MS = 10000, /* enough to get from the item check to the route's first checkpoint */
};

/* The progress is kept where the route keeps its own. Each worker checks for itself. */
bool gsi_item_check_open(struct gsi_run *run)
{
    const struct gsi_request *request = run->request;
    bool rebuilds = run->plan->strategy == GSI_STRATEGY_REBUILD && request->command == GSI_COMMAND_APPLY;
    if (request->command == GSI_COMMAND_APPLY && gsi_run_phase_begins(run) &&
        request->check_items == GSI_CHECK_ALL)
        gsi_steering_join(run, "apply");
    char fingerprint[33];
    gsi_fingerprint(run->plan->result, run->plan->derivation, fingerprint);
    char *kind = gsi_format("check#%s#%s%u", fingerprint, request->overwrite ? "overwrite-" : "",
                            request->share.index);
    bool opened = gsi_saved_progress_open(run, rebuilds ? GSI_DEFAULT_STATE : NULL, kind);
    free(kind);
    return opened;
}

/* Only --check makes a verdict of it. Otherwise the route looks at every item again. */
static const json_t *saved_check(const struct gsi_run *run)
{
    const json_t *saved = gsi_run_document(run);
    double age_s = gsi_client_time(run->source.client) - gsi_json_number(saved, "saved_at");
    return age_s <= (run->request->check ? GSI_COMPARE_PAUSE_S : CHECK_LIFE_S)
               ? json_object_get(saved, "check")
               : NULL;
}

void gsi_item_check_checkpoint(struct gsi_item_check *check, struct gsi_run *run)
{
    if (!check->sampler || check->done || !gsi_saved_progress_is_due(run, &check->due_ms))
        return;
    json_t *saved = gsi_item_sampler_checkpoint(check->sampler);
    if (saved)
        json_object_update_new(gsi_run_document(run),
                               json_pack("{s:o,s:I}", "check", saved, "saved_at",
                                         (json_int_t)gsi_client_time(run->source.client)));
    else if (run->plan->stats->items)
        gsi_run_fail_if_too_short(run, run->control.phase.began_ms,
                                  "check items whose keys are too long to save");
}

/* A check that has taken most of the run is left for the next to find complete, or it might be made for ever.
 */
static bool leaves_time(struct gsi_run *run)
{
    uint64_t limit_ms = run->request->time_limit_ms, now_ms = gsi_task_now_ms(&run->task);
    return !run->record || now_ms + GSI_MIN(limit_ms / 4, AFTER_CHECK_MS) < run->control.stop_ms ||
           now_ms - run->control.phase.began_ms < limit_ms / 4;
}

bool gsi_item_check_step(struct gsi_item_check *check, struct gsi_run *run, enum gsi_sample_depth depth)
{
    struct gsi_plan *plan = run->plan;
    if (!check->sampler) {
        plan->stats =
            gsi_item_stats_new(run->source.table, plan->result, plan->derivation, run->request->overwrite);
        if (run->request->preview)
            gsi_item_stats_preview(plan->stats, (size_t)run->request->preview);
        check->sampler =
            gsi_item_sampler_new(gsi_tables_pace(run, &run->source, GSI_ROLE_SOURCE), plan->stats, depth);
        gsi_item_sampler_limit(check->sampler, run->request->time_limit_ms, saved_check(run));
    }
    check->done = check->done || (gsi_item_sampler_step(check->sampler) && leaves_time(run));
    return check->done && gsi_saved_progress_close(run);
}
