/* What a new rebuild would go into: whether the target exists and fits, and whether both sides have streams.
 */
#include "commands/inspection.h"
#include "engine/tables.h"
#include "rebuild/machines.h"
#include "rebuild/streams.h"
#include "table/refusal.h"

static bool probe_streams(struct gsi_run *run)
{
    struct gsi_inspection *inspection = gsi_inspection_of(run);
    if (inspection->probed || run->plan->offline)
        return true;
    inspection->probed = gsi_control_probe_streams(run->source.control, &inspection->has_streams);
    run->plan->offline = inspection->probed && !inspection->has_streams;
    return inspection->probed;
}

/* A service without streams has no fences either, so nothing could guard the target. */
static bool probe_target_streams(struct gsi_run *run)
{
    bool available = true;
    if (!gsi_run_has_two_places(run) || run->plan->offline)
        return true;
    if (!gsi_control_probe_streams(run->target.control, &available))
        return false;
    run->plan->offline = gsi_inspection_of(run)->target_lacks_streams = !available;
    return true;
}

/* Whoever asks for the IAM policy may lack its permissions. A new target's covers an existing one too. */
static bool ignore_denial(struct gsi_run *run)
{
    if (!run->request->iam_policy || !gsi_refusal_is_denial(&run->task.error))
        return false;
    run->task.error = (struct gsi_error){0};
    gsi_task_note(&run->task, GSI_INFO, "%s may not be described, so the policy is for creating it",
                  run->plan->result->label);
    return true;
}

static bool find_target(struct gsi_run *run)
{
    struct gsi_inspection *inspection = gsi_inspection_of(run);
    if (!inspection->target_described && !gsi_task_failed(&run->task))
        inspection->target_described =
            gsi_target_search_step(&inspection->search, run, inspection->lookup.store) || ignore_denial(run);
    return inspection->target_described;
}

/* A target that an earlier run made gives the key types that the request leaves open. */
static bool inspect_target(struct gsi_run *run)
{
    gsi_inspect_read_settings(run);
    if (!gsi_inspect_rebuilds(run) || !gsi_inspect_is_fresh(run))
        return true;
    bool probed = probe_streams(run);
    if (!find_target(run) || !probed || !probe_target_streams(run) || !gsi_tables_require_distinct(run))
        return false;
    if (run->target.table)
        gsi_plan_adopt_types(run->plan, run->target.table);
    return gsi_inspect_check_allowed(run);
}

static bool would_adopt(const struct gsi_run *run)
{
    return run->target.table && !run->request->iam_policy;
}

/* Workers that start together would find each other's items, so they check the target under the lease. */
static bool checks_target_empty(const struct gsi_run *run)
{
    return would_adopt(run) && !run->request->share.count &&
           !gsi_json_is(run->target.table->description, "TableStatus", "CREATING");
}

const struct gsi_phase gsi_inspect_target_flow[] = {
    {"inspect", inspect_target, gsi_inspect_has_work},
    {"inspect", gsi_check_target_schema, would_adopt},
    {"inspect", gsi_check_target_empty, checks_target_empty},
    {0},
};
