/* How many items a plan has to see, and the key types that it takes from them. */
#include "commands/inspection.h"
#include "engine/turn.h"

/* Only a look at every item shows that a derivation has nothing left to do. */
static bool checks_derivation(const struct gsi_run *run)
{
    const struct gsi_plan *plan = run->plan;
    return run->request->check && plan->strategy == GSI_STRATEGY_IN_PLACE && !plan->additions.count &&
           !json_array_size(plan->drops);
}

static bool needs_sample(const struct gsi_run *run)
{
    if (run->plan->stats || run->request->iam_policy)
        return false;
    return gsi_plan_open_attribute(run->plan) || checks_derivation(run) ||
           (gsi_inspect_has_work(run) && run->request->preview) ||
           (gsi_inspect_is_fresh(run) && gsi_plan_doubts_template(run->plan)) ||
           gsi_plan_report_checks(run, gsi_inspection_of(run)->resume) != GSI_CHECK_NONE;
}

/* A plan looks at every item only if asked to; a new key makes apply do so in any case. */
static enum gsi_sample_depth sample_depth(const struct gsi_run *run)
{
    bool all = gsi_plan_report_checks(run, gsi_inspection_of(run)->resume) == GSI_CHECK_ALL &&
               (run->request->command == GSI_COMMAND_APPLY || run->request->check_items == GSI_CHECK_ALL);
    if (!all && !checks_derivation(run))
        return GSI_SAMPLE_SOME;
    return gsi_plan_may_collide(run->plan, run->source.table) ? GSI_SAMPLE_UNIQUE : GSI_SAMPLE_ALL;
}

static bool checks_all(const struct gsi_run *run)
{
    return needs_sample(run) && sample_depth(run) >= GSI_SAMPLE_ALL;
}

static bool take_check_turn(struct gsi_run *run)
{
    return gsi_turn_take(run->request->turn, &run->task, checks_all(run) ? GSI_TURN_WHOLE : GSI_TURN_SAMPLE);
}

static bool shares_check(const struct gsi_run *run)
{
    return run->request->turn && needs_sample(run);
}

static bool check_items(struct gsi_run *run)
{
    return gsi_item_check_step(&gsi_inspection_of(run)->check, run, sample_depth(run));
}

void gsi_inspect_items_checkpoint(struct gsi_run *run)
{
    gsi_item_check_checkpoint(&gsi_inspection_of(run)->check, run);
}

static bool infer_types(struct gsi_run *run)
{
    if (!run->request->allow_empty_index && !gsi_plan_check_templates(run->plan, &run->task.error))
        return false;
    if (!run->plan->stats || !gsi_plan_open_attribute(run->plan))
        return true;
    if (!gsi_plan_types_agree(run->plan, &run->task.error))
        return false;
    gsi_plan_adopt_types(run->plan, run->plan->stats->table);
    return gsi_inspect_check_allowed(run);
}

void gsi_inspect_items_progress(struct gsi_run *run, struct gsi_progress *progress)
{
    const struct gsi_item_stats *stats = gsi_inspection_of(run)->check.sampler ? run->plan->stats : NULL;
    if (!stats)
        return;
    progress->items = (double)stats->items;
    if (!stats->sampled)
        progress->total_items = stats->table_items;
}

const struct gsi_phase gsi_inspect_items_flow[] = {
    {GSI_TURN_PHASE, take_check_turn, shares_check},
    {"check items", gsi_item_check_open, checks_all},
    {"check items", check_items, needs_sample},
    {"plan", infer_types},
    {0},
};
