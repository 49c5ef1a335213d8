#include "rebuild/first_fence.h"

#include "aws/arn.h"
#include "base/random.h"
#include "plan/fences.h"
#include "rebuild/admission.h"
#include "rebuild/fences.h"
#include "rebuild/through_s3.h"
#include "table/policy.h"

enum { READ_AGAIN_MS = 300 };

void gsi_first_fence_begin(struct gsi_fence_state *fences, uint64_t lead_ms)
{
    fences->token = gsi_format("%016llx", (unsigned long long)gsi_random());
    fences->lead_ms = lead_ms;
}

bool gsi_first_fence_choose(struct gsi_run *run)
{
    struct gsi_fence_choice choice =
        gsi_fences_choose(run->request, run->source.settings, gsi_client_service(run->source.client),
                          gsi_client_service(run->target.client));
    if (!gsi_fences_check(&choice, run->source.table->label, &run->task.error))
        return false;
    if (choice.fenced)
        gsi_first_fence_begin(&gsi_state_of(run)->fences, choice.lead_ms);
    return true;
}

void gsi_first_fence_add_to_create(const struct gsi_run *run, json_t *request)
{
    if (gsi_rebuild_is_unfenced(run) || run->request->no_fence)
        return;
    /* Under other credentials, the account is not known until the table exists. */
    const char *source = gsi_table_arn(run->source.table);
    const char *name = gsi_state_of(run)->target.name;
    char *arn = run->target.client == run->source.client
                    ? gsi_format("%.*stable/%s", (int)(gsi_arn_field(source, GSI_ARN_RESOURCE).data - source),
                                 source, name)
                    : gsi_format("arn:*:dynamodb:*:*:table/%s", name);
    struct gsi_fence fence = gsi_fence_of(run, GSI_FENCE_CLOSED);
    json_t *policy = gsi_fence_put(NULL, &fence, arn, NULL);
    json_object_set_new(request, "ResourcePolicy", gsi_policy_text(policy));
    json_decref(policy);
    free(arn);
}

static bool is_wanted(const struct gsi_run *run)
{
    return !run->request->no_fence;
}

/* Only CreateTable takes a policy. */
static bool stood_open(const struct gsi_run *run)
{
    return !gsi_state_of(run)->created_target || gsi_rebuild_imports(run);
}

static bool put_fence(struct gsi_run *run)
{
    bool is_set = gsi_fence_set(run, gsi_target_policy(run), GSI_FENCE_CLOSED);
    gsi_fences_advise(run);
    return is_set;
}

/* Going without fences, or refusing, should not rest on one answer that came a moment too early. */
static bool await_denial(struct gsi_run *run)
{
    return gsi_fence_await_verdict(run, &run->target, GSI_PROBED_FENCED,
                                   gsi_client_service(run->target.client)->fence_edge_ms);
}

static bool is_unclear(const struct gsi_run *run)
{
    return gsi_fences_of(run)->verdict == GSI_PROBED_UNCLEAR;
}

/* A new table may not be found at first. */
static bool await_clear_answer(struct gsi_run *run)
{
    return gsi_fence_await_verdict(run, &run->target, GSI_PROBED_FENCED | GSI_PROBED_OPEN,
                                   gsi_client_service(run->target.client)->new_table_ms);
}

/* A policy that CreateTable was given is enforced at once, but may take a moment to be readable. */
static bool read_created_policy(struct gsi_run *run)
{
    struct gsi_policy_editor *policy = gsi_target_policy(run);
    struct gsi_policy_revision *revision = &gsi_state_of(run)->fences.target;
    uint64_t *again_ms = &gsi_fences_of(run)->next_poll_ms;
    while (gsi_policy_editor_step(policy)) {
        revision->enforced_s = 0;
        if (gsi_fence_guards_target(run) || gsi_fences_of(run)->verdict != GSI_PROBED_FENCED ||
            gsi_run_phase_has_lasted(run, gsi_client_service(run->target.client)->policy_read_ms))
            return true;
        if (!gsi_task_reached(&run->task, *again_ms))
            return false;
        *again_ms = gsi_task_now_ms(&run->task) + READ_AGAIN_MS;
        free(revision->id);
        revision->id = NULL;
        gsi_policy_editor_refresh(policy);
    }
    return false;
}

static bool was_created_fenced(const struct gsi_run *run)
{
    return !stood_open(run);
}

static bool is_enforced(const struct gsi_run *run)
{
    return gsi_fences_of(run)->verdict == GSI_PROBED_FENCED && gsi_fence_guards_target(run);
}

static bool judge(struct gsi_run *run)
{
    return is_enforced(run) || gsi_client_service(run->target.client)->may_lack_fences ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "a probe does not show DynamoDB enforcing the fence on %s. If someone has changed its "
                    "policy, undo the rebuild with abort, then start again. %s",
                    run->target.table->label, GSI_WITHOUT_FENCES);
}

static const struct gsi_phase raise_flow[] = {
    {NULL, put_fence, stood_open},
    {NULL, gsi_fence_await_target, stood_open},
    {NULL, await_denial},
    {NULL, await_clear_answer, is_unclear},
    {NULL, read_created_policy, was_created_fenced},
    {NULL, judge},
    {0},
};

/* A table that existed already was open until its fence was enforced, so it must still be empty. An
 * imported one is full, and the first comparison has to show whose its items are. */
static bool rely_on_fence(struct gsi_run *run)
{
    bool cleared = gsi_rebuild_imports(run) || ((was_created_fenced(run) || gsi_check_target_empty(run)) &&
                                                gsi_fence_note_target_cleared(run));
    return cleared && (gsi_fences_of(run)->polls = true);
}

static bool is_not_enforced(const struct gsi_run *run)
{
    return !is_enforced(run);
}

static bool go_without_fences(struct gsi_run *run)
{
    if (!gsi_fence_set(run, gsi_target_policy(run), GSI_FENCE_NONE))
        return false;
    if (is_wanted(run))
        gsi_task_note(&run->task, GSI_INFO,
                      "this service enforces no fence, so writers must stop for the cutover");
    gsi_fences_free(run);
    gsi_fence_state_free(&gsi_state_of(run)->fences);
    return gsi_state_of(run)->target_evidence != GSI_TARGET_OURS ||
           gsi_rebuild_note(run, GSI_ON_TARGET_GAP, NULL);
}

const struct gsi_phase gsi_first_fence_flow[] = {
    {.flow = raise_flow, .applies = is_wanted},
    {.flow = gsi_fences_check_flow, .applies = is_enforced},
    {NULL, rely_on_fence, is_enforced},
    {NULL, go_without_fences, is_not_enforced},
    {0},
};
