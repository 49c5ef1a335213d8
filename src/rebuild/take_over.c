#include "rebuild/take_over.h"

#include "engine/late_writes.h"
#include "rebuild/fences.h"
#include "rebuild/streams.h"
#include "rebuild/target_check.h"
#include "rebuild/window.h"

static bool has_window(const struct gsi_run *run)
{
    return gsi_state_of(run)->fences.window.falls_s && run->source.table;
}

static bool read_source(struct gsi_run *run)
{
    struct gsi_policy_editor *policy = gsi_source_policy(run);
    if (!gsi_policy_editor_step(policy))
        return false;
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    gsi_fences_of(run)->inherited_commit =
        gsi_policy_editor_has(policy, gsi_fence_of(run, GSI_FENCE_RETIRED));
    if (gsi_fences_of(run)->inherited_commit &&
        (gsi_rebuild_is_cut_over(state) || gsi_window_can_be_proved(state)))
        gsi_window_enter(run, GSI_WINDOW_COMMITTED);
    return true;
}

static bool read_target(struct gsi_run *run)
{
    return gsi_policy_editor_step(gsi_target_policy(run));
}

static bool can_finish(const struct gsi_run *run)
{
    enum gsi_command command = run->request->command;
    return command == GSI_COMMAND_CUTOVER || (command == GSI_COMMAND_APPLY && gsi_rebuild_is_offline(run));
}

/* An earlier run may have got half way through withdrawing the window, or through its commit. */
static bool has_both_fences(struct gsi_run *run)
{
    const struct gsi_policy_editor *target = gsi_target_policy(run);
    return gsi_policy_editor_has(gsi_source_policy(run), gsi_fence_of(run, GSI_FENCE_CLOSING)) &&
           (gsi_policy_editor_has(target, gsi_fence_of(run, GSI_FENCE_OPENING)) ||
            gsi_policy_editor_has(target, gsi_fence_of(run, GSI_FENCE_NONE)));
}

static bool still_stands(struct gsi_run *run)
{
    return !gsi_fences_of(run)->disturbed && has_both_fences(run) &&
           gsi_state_of(run)->fences.window.enforced_s &&
           gsi_rebuild_now_s(run) + 1 < gsi_window_last_change_s(run) &&
           gsi_window_can_be_proved(gsi_state_of(run));
}

static bool take_over(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    if (gsi_window_is_committed(run))
        return can_finish(run) || run->request->command == GSI_COMMAND_ABORT ||
               gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "a cutover has closed %s to writes. Finish it with cutover, or reopen %s with abort",
                        state->source.label, state->source.label);
    if (state->kept_target)
        return true;
    /* The other half of an earlier run's commit may be on its way. */
    gsi_fences_of(run)->may_be_committed =
        gsi_policy_editor_has(gsi_target_policy(run), gsi_fence_of(run, GSI_FENCE_NONE));
    if (gsi_rebuild_is_cut_over(state)) /* someone has removed the fence that covered its proof */
        gsi_rebuild_note(run, GSI_ON_PROOF_LAPSED, NULL);
    else if (can_finish(run) && still_stands(run))
        gsi_window_enter(run, GSI_WINDOW_STANDING);
    return true;
}

static bool is_left_over(const struct gsi_run *run)
{
    return has_window(run) && !gsi_window_is_held(run) && !gsi_state_of(run)->kept_target;
}

static bool withdraw_left_over(struct gsi_run *run)
{
    if (gsi_run_phase_begins(run))
        gsi_task_note(&run->task, GSI_INFO, "removing the fences of a cutover that did not finish");
    return gsi_window_withdraw(run, false);
}

/* An earlier run's change of policy may have landed after the first withdrawal. */
static bool withdraw_again(struct gsi_run *run)
{
    if (gsi_run_phase_begins(run)) {
        gsi_policy_editor_refresh(gsi_source_policy(run));
        gsi_policy_editor_refresh(gsi_target_policy(run));
    }
    return gsi_window_withdraw(run, false) && gsi_rebuild_note(run, GSI_ON_WINDOW_WITHDRAWN, NULL);
}

static bool may_have_committed(const struct gsi_run *run)
{
    return !gsi_policy_editor_has(gsi_fences_of(run)->source, gsi_fence_of(run, GSI_FENCE_CLOSING));
}

/* The application has been waiting since that commit, so someone may have moved it by hand. */
static bool looks_before_reopening(const struct gsi_run *run)
{
    return gsi_fences_of(run)->inherited_commit && !run->request->overwrite;
}

static bool forget_commit(struct gsi_run *run)
{
    gsi_fences_of(run)->inherited_commit = false;
    return true;
}

static const struct gsi_phase left_over_flow[] = {
    {"check target", gsi_target_require_no_foreign_writes, looks_before_reopening},
    {"check target", gsi_target_audit, looks_before_reopening},
    {NULL, forget_commit},
    {.flow = gsi_source_stream_restore_flow, .applies = may_have_committed},
    {NULL, withdraw_left_over},
    {NULL, gsi_late_changes_await},
    {NULL, withdraw_again},
    {0},
};

static bool begin_polling(struct gsi_run *run)
{
    struct gsi_fences *fences = gsi_fences_of(run);
    fences->disturbed = false;
    fences->polls = !gsi_window_is_committed(run) && !gsi_rebuild_is_cut_over(gsi_state_of(run));
    return true;
}

const struct gsi_phase gsi_take_over_flow[] = {
    {NULL, read_source, has_window}, {NULL, read_target},
    {NULL, take_over, has_window},   {.flow = left_over_flow, .applies = is_left_over},
    {NULL, begin_polling},           {0},
};
