#include "rebuild/admission.h"

#include <stdio.h>

#include "engine/tables.h"
#include "rebuild/state_report.h"

static bool is_same_change(const struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    const struct gsi_wanted *wanted = &run->request->wanted;
    return strcmp(state->fingerprint, run->plan->fingerprint) == 0 &&
           wanted->strategy != GSI_STRATEGY_IN_PLACE &&
           (!wanted->target || strcmp(state->target.name, wanted->target) == 0);
}

static bool refuse_other_change(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    const char *source = state->source.name;
    const char *target = state->target.name;
    gsi_rebuild_report(run, state);
    if (state->stage == GSI_STAGE_DONE)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "%s is retired: %s has replaced it. Make this change to %s", source, target, target);
    if (state->stage == GSI_STAGE_ABORTING)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "the rebuild of %s as %s is partly undone. Finish that with abort", source, target);
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "%s is being rebuilt as %s. Finish that with cutover and make this change to %s, or undo it "
        "with abort",
        source, target, target);
}

static bool resume(struct gsi_run *run, const struct gsi_rebuild_state *state, enum gsi_resume_status *status)
{
    struct gsi_plan *plan = run->plan;
    bool finished = state->stage == GSI_STAGE_DONE || state->stage == GSI_STAGE_IN_SYNC ||
                    (state->live && state->stage == GSI_STAGE_CUTTING_OVER);
    *status = finished ? GSI_RESUME_FINISHED : GSI_RESUME_BEGUN;
    if (plan->strategy != GSI_STRATEGY_REBUILD)
        plan->reason = "this change was begun as a rebuild";
    plan->strategy = GSI_STRATEGY_REBUILD;
    plan->offline = !state->live;
    (void)snprintf(plan->result->name, sizeof plan->result->name, "%s", state->target.name);
    gsi_rebuild_report(run, state);
    return gsi_rebuild_is_cut_over(state) || !state->promised_offline || run->request->offline ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "this rebuild was begun with --offline, so it has no record of writes to %s. Go on with "
                    "--offline, or abort it and start again",
                    run->source.table->name);
}

bool gsi_check_plan_allowed(struct gsi_run *run, const struct gsi_rebuild_state *as_source,
                            const struct gsi_rebuild_state *as_target, enum gsi_resume_status *status)
{
    const struct gsi_rebuild_state *state = as_source;
    *status = GSI_RESUME_FRESH;
    if (run->plan->strategy == GSI_STRATEGY_NONE)
        return true;
    if (as_target &&
        (as_target->stage == GSI_STAGE_CREATING || gsi_table_is_tied(&as_target->target, run->source.table)))
        return refuse_other_change(run, as_target);
    if (!state)
        return true;
    bool tied = gsi_table_is_tied(&state->source, run->source.table);
    if (!tied && (state->stage == GSI_STAGE_DONE || run->plan->strategy != GSI_STRATEGY_REBUILD))
        return true;
    if (!tied || state->target_is_gone) {
        gsi_rebuild_report(run, state);
        return gsi_rebuild_refuse_lost(run, state, tied ? &state->target : &state->source);
    }
    if (!is_same_change(run, state) || state->stage == GSI_STAGE_ABORTING)
        return refuse_other_change(run, state);
    return resume(run, state, status);
}

bool gsi_check_target_schema(struct gsi_run *run)
{
    static const char name_in_messages[] = "the plan";
    struct gsi_table wanted = *run->plan->result;
    struct gsi_buf why = {0};
    memcpy(wanted.name, name_in_messages, sizeof name_in_messages);
    bool same = gsi_table_same_shape(run->target.table, &wanted, &why);
    if (!same)
        gsi_fail(&run->task.error, GSI_E_REFUSED,
                 "%s exists, and does not have the wanted schema: %s. Name another table with --target",
                 run->target.table->name, gsi_buf_text(&why));
    gsi_buf_free(&why);
    return same;
}

bool gsi_check_target_empty(struct gsi_run *run)
{
    const char *target = run->target.table->name;
    bool empty = false;
    if (!gsi_tables_probe_target(run, &empty))
        return false;
    return empty ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%s already holds items that this rebuild did not put there. Name another table with "
                    "--target, or fill this one with the copy command",
                    target);
}
