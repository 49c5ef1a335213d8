#include "table/policy_editor.h"

#include <math.h>

#include "table/policy.h"
#include "table/refusal.h"

enum {
    RETRY_MS = 300,
    PATIENCE_MS = 60000, /* a policy takes no change for 15 s after the last */
};

static const char no_policy[] = "NO_POLICY";

struct gsi_policy_editor {
    struct gsi_policy_editor_spec spec;
    struct gsi_task *task;
    char *table_arn;
    json_t *policy; /* at spec.revision */
    bool stale;

    bool wants;
    struct gsi_fence wanted;
    json_t *carried;
    json_t *revoked;
    double send_by_s;

    struct gsi_call permission_checks[2];
    bool checking;

    struct gsi_call call;
    bool writing;
    double asked_s; /* when the call was sent */
    json_t *sent;
    struct gsi_fence sent_fence;
    bool unresolved; /* that write got no answer */
    bool given_up;   /* and its time to be sent has passed, so the caller takes it for not made */
    bool may_apply;  /* it or an earlier one expected the revision that is still the latest */
    uint64_t lands_by_ms;
    uint64_t next_call_ms;
    uint64_t refused_since_ms; /* or 0 */
};

struct gsi_policy_editor *gsi_policy_editor_new(const struct gsi_policy_editor_spec *spec)
{
    struct gsi_policy_editor *editor = gsi_alloc(1, sizeof *editor);
    editor->spec = *spec;
    editor->task = gsi_client_task(spec->client);
    editor->table_arn = gsi_strdup(spec->table_arn);
    editor->stale = true;
    return editor;
}

void gsi_policy_editor_free(struct gsi_policy_editor *editor)
{
    if (!editor)
        return;
    gsi_call_free(&editor->call);
    json_decref(editor->policy);
    json_decref(editor->carried);
    json_decref(editor->revoked);
    for (size_t i = 0; i < GSI_COUNT(editor->permission_checks); i++)
        gsi_call_free(&editor->permission_checks[i]);
    json_decref(editor->sent);
    free(editor->table_arn);
    free(editor);
}

void gsi_policy_editor_refresh(struct gsi_policy_editor *editor)
{
    editor->stale = true;
}

void gsi_policy_editor_want(struct gsi_policy_editor *editor, struct gsi_fence fence, json_t *carried)
{
    editor->wants = true;
    editor->wanted = fence;
    editor->send_by_s = INFINITY;
    gsi_json_replace(&editor->carried, json_incref(carried));
    gsi_json_replace(&editor->revoked, NULL);
}

void gsi_policy_editor_revoke(struct gsi_policy_editor *editor, json_t *revoked)
{
    gsi_json_replace(&editor->revoked, json_incref(revoked));
}

void gsi_policy_editor_send_by(struct gsi_policy_editor *editor, double at_s)
{
    editor->send_by_s = at_s;
}

static uint64_t read_lag_ms(const struct gsi_policy_editor *editor)
{
    return gsi_client_service(editor->spec.client)->policy_read_ms;
}

static void note_unanswered(struct gsi_policy_editor *editor)
{
    editor->unresolved = editor->may_apply = true;
    editor->lands_by_ms =
        gsi_task_now_ms(editor->task) + gsi_client_service(editor->spec.client)->late_write_ms;
}

/* "No policy" is the one revision that can come again. */
bool gsi_policy_editor_may_change(const struct gsi_policy_editor *editor)
{
    return gsi_task_now_ms(editor->task) < editor->lands_by_ms && (editor->may_apply || !editor->policy);
}

void gsi_policy_editor_cancel(struct gsi_policy_editor *editor)
{
    if (editor->call.busy && editor->writing)
        note_unanswered(editor);
    editor->stale |= editor->call.busy || editor->unresolved;
    if (editor->unresolved)
        editor->next_call_ms = gsi_task_now_ms(editor->task) + read_lag_ms(editor);
    editor->wants = false;
    editor->refused_since_ms = 0;
    gsi_call_free(&editor->call);
}

static void set_revision(struct gsi_policy_editor *editor, const char *id)
{
    struct gsi_policy_revision *revision = editor->spec.revision;
    double now_s = gsi_client_time(editor->spec.client);
    editor->may_apply &= gsi_text_equal(id, revision->id);
    free(revision->id);
    *revision = (struct gsi_policy_revision){gsi_strdup(id), (int64_t)ceil(now_s),
                                             (int64_t)ceil(now_s + (double)editor->spec.lead_ms / 1000)};
}

/* Has the call sent again after a pause, or fails the task with its error if that has gone on too long. */
static void try_again(struct gsi_policy_editor *editor)
{
    uint64_t now_ms = gsi_task_now_ms(editor->task);
    if (!editor->refused_since_ms)
        editor->refused_since_ms = now_ms;
    editor->next_call_ms = now_ms + RETRY_MS + (now_ms - editor->refused_since_ms) / 10;
    if (now_ms > editor->refused_since_ms + PATIENCE_MS)
        gsi_call_ok(&editor->call);
}

static bool says_no_policy(const struct gsi_call *call)
{
    return gsi_error_is(&call->error, "PolicyNotFoundException");
}

/* Returns whether someone else has changed the policy. */
static bool take_reading(struct gsi_policy_editor *editor)
{
    const struct gsi_policy_revision *revision = editor->spec.revision;
    struct gsi_call *call = &editor->call;
    const char *id = call->error.code ? no_policy : gsi_json_text(call->json, "RevisionId");
    bool changed = revision->id && strcmp(id, revision->id) != 0;
    /* For a moment after a change, a read may still give the version before it. */
    if (changed && editor->asked_s < (double)revision->seen_s + (double)read_lag_ms(editor) / 1000) {
        editor->next_call_ms = gsi_task_now_ms(editor->task) + RETRY_MS;
        return false;
    }
    gsi_json_replace(&editor->policy, gsi_json_parse(gsi_span_of(gsi_json_text(call->json, "Policy"))));
    editor->stale = false;
    bool was_ours =
        editor->unresolved && !editor->given_up && gsi_policy_editor_has(editor, editor->sent_fence);
    editor->unresolved &= !changed;
    if (changed || !revision->id)
        set_revision(editor, id);
    return changed && !was_ours;
}

static bool on_read(struct gsi_policy_editor *editor)
{
    struct gsi_call *call = &editor->call;
    bool may_be_new = !editor->spec.revision->id && gsi_error_is(&call->error, "ResourceNotFoundException");
    if (may_be_new)
        try_again(editor);
    return !may_be_new && (says_no_policy(call) || gsi_call_ok(call)) && take_reading(editor);
}

static void on_written(struct gsi_policy_editor *editor)
{
    struct gsi_call *call = &editor->call;
    if (call->unanswered)
        note_unanswered(editor);
    if (!call->error.code) {
        set_revision(editor, editor->sent ? gsi_json_text(call->json, "RevisionId") : no_policy);
        gsi_json_replace(&editor->policy, json_incref(editor->sent));
        editor->stale = editor->unresolved = false;
        editor->refused_since_ms = 0;
        return;
    }
    /* A revision that does not match is answered as a missing policy. */
    editor->stale |= says_no_policy(call) || editor->unresolved;
    if (says_no_policy(call) || call->throttle || gsi_error_is(&call->error, "ResourceInUseException"))
        try_again(editor);
    else
        gsi_call_ok(call);
}

static void start_call(struct gsi_policy_editor *editor)
{
    json_t *request = json_pack("{s:s}", "ResourceArn", editor->table_arn);
    editor->writing = !editor->stale;
    editor->asked_s = gsi_client_time(editor->spec.client);
    if (!editor->writing) {
        gsi_call_start_json(&editor->call, editor->spec.client, GSI_OP_GET_RESOURCE_POLICY, 0, request);
        return;
    }
    editor->sent_fence = editor->wanted;
    editor->given_up = false;
    json_t *kept = gsi_policy_minus(editor->policy, editor->revoked);
    gsi_json_replace(&editor->sent, gsi_fence_put(kept, &editor->wanted, editor->table_arn, editor->carried));
    json_decref(kept);
    json_object_set_new(request, "ExpectedRevisionId", json_string(editor->spec.revision->id));
    if (editor->sent)
        json_object_set_new(request, "Policy", gsi_policy_text(editor->sent));
    gsi_call_start_json(&editor->call, editor->spec.client,
                        editor->sent ? GSI_OP_PUT_RESOURCE_POLICY : GSI_OP_DELETE_RESOURCE_POLICY,
                        GSI_CALL_PACED, request);
}

static bool is_as_wanted(const struct gsi_policy_editor *editor)
{
    json_t *gone = gsi_policy_minus(editor->revoked, editor->policy);
    bool all_gone = !editor->revoked || gsi_policy_covers(gone, editor->revoked);
    json_decref(gone);
    return all_gone && gsi_policy_editor_has(editor, editor->wanted) &&
           (!editor->carried || gsi_policy_covers(editor->policy, editor->carried));
}

bool gsi_policy_editor_step(struct gsi_policy_editor *editor)
{
    if (gsi_call_poll(&editor->call)) {
        if (editor->writing) {
            on_written(editor);
        } else if (on_read(editor)) {
            editor->wants = false;
            editor->spec.on_foreign_change(editor->spec.user);
            gsi_task_wake(editor->task);
            return false;
        }
    }
    if (editor->call.busy || gsi_task_failed(editor->task))
        return false;
    editor->wants = editor->wants && (editor->stale || !is_as_wanted(editor));
    if (!editor->stale && !editor->wants) {
        editor->refused_since_ms = 0;
        return true;
    }
    if (!editor->stale && gsi_client_time(editor->spec.client) > editor->send_by_s) {
        editor->wants = false;
        editor->given_up = true;
        return true;
    }
    if (gsi_task_reached(editor->task, editor->next_call_ms))
        start_call(editor);
    return false;
}

bool gsi_policy_editor_check_permissions(struct gsi_policy_editor *editor)
{
    static const enum gsi_op ops[] = {GSI_OP_PUT_RESOURCE_POLICY, GSI_OP_DELETE_RESOURCE_POLICY};
    static const struct gsi_fence long_lapsed = {GSI_FENCE_CLOSING, "0", 1, 2};
    bool busy = false;
    for (size_t i = 0; i < GSI_COUNT(ops); i++) {
        if (!editor->checking) {
            json_t *policy = gsi_fence_put(editor->policy, &long_lapsed, editor->table_arn, NULL);
            gsi_call_start_json(
                &editor->permission_checks[i], editor->spec.client, ops[i], GSI_CALL_PACED | GSI_CALL_PROBE,
                json_pack("{s:s,s:s,s:o*}", "ResourceArn", editor->table_arn, "ExpectedRevisionId", "0",
                          "Policy", i ? NULL : gsi_policy_text(policy)));
            json_decref(policy);
        }
        gsi_call_poll(&editor->permission_checks[i]);
        busy |= editor->permission_checks[i].busy;
    }
    editor->checking = busy;
    for (size_t i = 0; !busy && i < GSI_COUNT(ops); i++)
        if (gsi_refusal_is_denial(&editor->permission_checks[i].error))
            return gsi_call_ok(&editor->permission_checks[i]);
    return !busy;
}

size_t gsi_policy_editor_size_with(const struct gsi_policy_editor *editor, struct gsi_fence fence)
{
    json_t *policy = gsi_fence_put(editor->policy, &fence, editor->table_arn, NULL);
    size_t size = json_dumpb(policy, NULL, 0, JSON_COMPACT);
    json_decref(policy);
    return size;
}

bool gsi_policy_editor_shows_retired(const struct gsi_policy_editor *editor, const char *own_token)
{
    return gsi_fence_shows_retired(editor->policy, own_token);
}

bool gsi_policy_editor_has(const struct gsi_policy_editor *editor, struct gsi_fence fence)
{
    return gsi_fence_is_in(editor->policy, &fence, editor->table_arn);
}
