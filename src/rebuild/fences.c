#include "rebuild/fences.h"

#include <math.h>

#include "plan/fences.h"
#include "table/refusal.h"

enum {
    POLL_EVERY_MS = 2000,
    STALE_AFTER_S = 30,
    PROBE_EVERY_MS = 50,
    WORTH_A_NOTE_S = 10,
    POLICY_BYTES = 20 * 1024,
};

struct gsi_fence gsi_fence_of(const struct gsi_run *run, enum gsi_fence_kind kind)
{
    const struct gsi_fence_state *fences = &gsi_state_of(run)->fences;
    int64_t skew_s = kind == GSI_FENCE_OPENING ? fences->window.target_skew_s : 0;
    return (struct gsi_fence){kind, fences->token, fences->window.falls_s + skew_s,
                              fences->window.lapses_s + skew_s};
}

/* The source's policy is its owner's to change, except while it holds a window. */
static void on_source_changed(void *user)
{
    struct gsi_run *run = user;
    gsi_fences_of(run)->disturbed |= gsi_state_of(run)->fences.window.falls_s != 0;
}

/* A change is no gap before the first fence is relied on, or once a cutover's proof has the target open. */
static void on_target_changed(void *user)
{
    struct gsi_run *run = user;
    struct gsi_rebuild_state *state = gsi_state_of(run);
    if (state->stage == GSI_STAGE_CREATING || gsi_fences_of(run)->window_stage == GSI_WINDOW_COMMITTED ||
        (state->fences.window.falls_s && state->stream.closing))
        return;
    gsi_fences_of(run)->disturbed = true;
    gsi_rebuild_state_apply(state, GSI_ON_TARGET_GAP, NULL);
}

static struct gsi_policy_editor *new_editor(struct gsi_run *run, const struct gsi_table_handle *handle,
                                            struct gsi_policy_revision *revision, void (*on_change)(void *))
{
    return gsi_policy_editor_new(
        &(struct gsi_policy_editor_spec){handle->client, gsi_table_arn(handle->table), revision,
                                         gsi_state_of(run)->fences.lead_ms, on_change, run});
}

struct gsi_policy_editor *gsi_source_policy(struct gsi_run *run)
{
    struct gsi_fences *fences = gsi_fences_of(run);
    if (!fences->source)
        fences->source = new_editor(run, &run->source, &gsi_state_of(run)->fences.source, on_source_changed);
    return fences->source;
}

struct gsi_policy_editor *gsi_target_policy(struct gsi_run *run)
{
    struct gsi_fences *fences = gsi_fences_of(run);
    if (!fences->target)
        fences->target = new_editor(run, &run->target, &gsi_state_of(run)->fences.target, on_target_changed);
    return fences->target;
}

bool gsi_fence_set(struct gsi_run *run, struct gsi_policy_editor *policy, enum gsi_fence_kind kind)
{
    gsi_policy_editor_want(policy, gsi_fence_of(run, kind), NULL);
    return gsi_policy_editor_step(policy);
}

bool gsi_fence_await_verdict(struct gsi_run *run, const struct gsi_table_handle *handle, unsigned verdicts,
                             uint64_t patience_ms)
{
    struct gsi_fences *fences = gsi_fences_of(run);
    while (gsi_task_reached(&run->task, fences->next_probe_ms) &&
           gsi_fence_probe_step(&fences->probe, handle->client, handle->table, &fences->verdict)) {
        if (fences->verdict & verdicts || gsi_run_phase_has_lasted(run, patience_ms))
            return true;
        uint64_t now_ms = gsi_task_now_ms(&run->task);
        fences->next_probe_ms = now_ms + PROBE_EVERY_MS + (now_ms - run->control.phase.began_ms) / 20;
    }
    return false;
}

bool gsi_fence_guards_target(const struct gsi_run *run)
{
    const struct gsi_policy_editor *policy = gsi_fences_of(run)->target;
    const struct gsi_fence_state *fences = &gsi_state_of(run)->fences;
    return fences->token && policy && !fences->window.falls_s &&
           gsi_policy_editor_has(policy, gsi_fence_of(run, GSI_FENCE_CLOSED)) && !fences->target.enforced_s;
}

bool gsi_fence_await_target(struct gsi_run *run)
{
    int64_t *enforced_s = &gsi_state_of(run)->fences.target.enforced_s;
    double left_s = (double)*enforced_s - gsi_client_time(run->target.client);
    if (gsi_run_phase_begins(run) && left_s > WORTH_A_NOTE_S)
        gsi_task_note(&run->task, GSI_INFO, "waiting %.0f s for DynamoDB to enforce the fence on %s", left_s,
                      run->target.table->label);
    if (!gsi_rebuild_time_reached(run, gsi_rebuild_now_s(run) + left_s))
        return false;
    *enforced_s = 0;
    return true;
}

enum gsi_replication_mode gsi_fence_allowed_mode(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    if (gsi_fence_guards_target(run) && gsi_rebuild_target_is_ours(state))
        return GSI_REPLICATE_ALL;
    return state->live ? GSI_REPLICATE_EXPLAINED : GSI_REPLICATE_MISSING;
}

bool gsi_fence_note_target_cleared(struct gsi_run *run)
{
    return (gsi_rebuild_is_fenced(run) && !gsi_fence_guards_target(run)) ||
           gsi_rebuild_note(run, GSI_ON_TARGET_CLEARED, NULL);
}

void gsi_fences_advise(struct gsi_run *run)
{
    struct gsi_error *error = &run->task.error;
    if (gsi_rebuild_is_unfenced(run) || !gsi_refusal_is_denial(error) ||
        !strstr(error->message, "ResourcePolicy"))
        return;
    error->code = GSI_E_REFUSED;
    gsi_error_advise(error, "A fence needs that permission. %s%s", GSI_WITHOUT_FENCES,
                     gsi_state_of(run)->stage == GSI_STAGE_CREATING ? "" : "; abort this one first");
}

static bool check_room(struct gsi_run *run)
{
    if (!gsi_policy_editor_step(gsi_source_policy(run)))
        return false;
    /* The target is given the same statements, and its fence is the larger. */
    struct gsi_fence fence = gsi_fence_of(run, GSI_FENCE_OPENING);
    fence.falls_s = fence.lapses_s = (int64_t)gsi_rebuild_now_s(run);
    return gsi_policy_editor_size_with(gsi_source_policy(run), fence) <= POLICY_BYTES ||
           gsi_fail(
               &run->task.error, GSI_E_REFUSED,
               "the resource policy of %s has no room for a fence within DynamoDB's 20 KB. Shorten it. %s",
               run->source.table->label, GSI_WITHOUT_FENCES);
}

static bool check_permissions(struct gsi_run *run, struct gsi_policy_editor *policy)
{
    bool allowed = gsi_policy_editor_check_permissions(policy);
    gsi_fences_advise(run);
    return allowed;
}

static bool check_source_permissions(struct gsi_run *run)
{
    return check_permissions(run, gsi_source_policy(run));
}

static bool check_target_permissions(struct gsi_run *run)
{
    return check_permissions(run, gsi_target_policy(run));
}

const struct gsi_phase gsi_fences_check_flow[] = {
    {NULL, check_room},
    {NULL, check_source_permissions},
    {NULL, check_target_permissions},
    {0},
};

bool gsi_fences_are_stale(const struct gsi_run *run)
{
    const struct gsi_fences *fences = gsi_fences_of(run);
    return fences->polls && !fences->window_stage && fences->read_s > 0 &&
           gsi_client_time(run->target.client) - fences->read_s > STALE_AFTER_S;
}

void gsi_fences_tend(struct gsi_run *run)
{
    struct gsi_fences *fences = gsi_fences_of(run);
    while (fences->polls && gsi_task_reached(&run->task, fences->next_poll_ms)) {
        if (fences->next_poll_ms)
            gsi_policy_editor_refresh(gsi_target_policy(run));
        if (fences->window_stage == GSI_WINDOW_STANDING)
            gsi_policy_editor_refresh(gsi_source_policy(run));
        fences->next_poll_ms = gsi_task_now_ms(&run->task) + POLL_EVERY_MS;
    }
    if (fences->source)
        gsi_policy_editor_step(fences->source);
    if (fences->target && gsi_policy_editor_step(fences->target) && !gsi_fences_are_stale(run))
        fences->read_s = fences->polls ? gsi_client_time(run->target.client) : 0;
}

void gsi_fences_free(struct gsi_run *run)
{
    struct gsi_fences *fences = gsi_fences_of(run);
    gsi_policy_editor_free(fences->source);
    gsi_policy_editor_free(fences->target);
    gsi_fence_probe_free(&fences->probe);
    gsi_task_set_write_deadline(&run->task, &fences->deadline, UINT64_MAX);
    *fences = (struct gsi_fences){0};
}
