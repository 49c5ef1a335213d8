#include "table/converge.h"

#include "table/refusal.h"

enum {
    /* A request that is still being retried after this long may have been applied: describe meanwhile. */
    SLOW_CHANGE_MS = 1000,
    /* How long "not found" may be a stale answer, for a table that was seen before and for a new one. */
    KNOWN_TABLE_GRACE_MS = 3000,
    NEW_TABLE_GRACE_MS = 30000,
    /* How long a description may take to show a request that failed after an unanswered attempt. */
    UNANSWERED_MS = 3000,
};

static bool has_lasted(const struct gsi_control *control, uint64_t since_ms, uint64_t duration_ms)
{
    return since_ms && gsi_task_now_ms(control->task) - since_ms >= duration_ms;
}

bool gsi_converge_accepted_for(const struct gsi_control *control, uint64_t duration_ms)
{
    return has_lasted(control, control->progress.accepted_ms, duration_ms);
}

bool gsi_converge_may_be_changing(const struct gsi_control *control)
{
    return control->progress.accepted_ms || control->progress.unanswered || control->update.busy;
}

/* Another Region's index build, or pre-warming, blocks changes without showing in a status. */
static bool may_be_busy(const struct gsi_table *table)
{
    return table &&
           (!gsi_table_is_idle(table) || json_array_size(gsi_json_at(table->description, "Replicas")) ||
            gsi_table_is_warming(table));
}

static bool call_describe(struct gsi_control *control, const char *name)
{
    if (!control->describe.busy)
        gsi_call_start_json(&control->describe, control->client, GSI_OP_DESCRIBE_TABLE, 0,
                            json_pack("{s:s}", "TableName", name));
    return gsi_call_poll(&control->describe);
}

/* A bare name always means the caller's own account. So an ARN is the caller's only if its bare name
 * describes the same table. A denial shows that it is not, since the ARN was just allowed. */
static bool find_owner(struct gsi_control *control)
{
    struct gsi_call *call = &control->describe;
    const struct gsi_table *table = control->described;
    if (control->owner != GSI_OWNER_UNKNOWN)
        return true;
    if (!call_describe(control, table->name))
        return false;
    if (!gsi_error_is(&call->error, "ResourceNotFoundException") && !gsi_refusal_is_denial(&call->error) &&
        !gsi_call_ok(call))
        return false;
    bool same = !call->error.code && gsi_json_is(call->json, "Table.TableArn", gsi_table_arn(table));
    control->owner = same ? GSI_OWNER_CALLER : GSI_OWNER_OTHER;
    return true;
}

/* Leaves `described` NULL if there is no such table. */
static bool read_description(struct gsi_control *control)
{
    struct gsi_call *call = &control->describe;
    if (!call_describe(control, control->name))
        return false;
    if (gsi_error_is(&call->error, "ResourceNotFoundException"))
        return true;
    if (!gsi_call_ok(call))
        return false;
    control->described =
        gsi_table_from_description(json_object_get(call->json, "Table"), &control->task->error);
    if (control->described)
        return true;
    control->task->error.code = GSI_E_NETWORK;
    return gsi_error_wrap(&control->task->error, "DescribeTable of %s at %s", control->name,
                          gsi_client_endpoint(control->client));
}

bool gsi_converge_describe(struct gsi_control *control, struct gsi_table **table)
{
    if (gsi_task_failed(control->task) || (!control->described && !read_description(control)))
        return false;
    if (control->described) {
        if (!find_owner(control))
            return false;
        control->described->in_other_account = control->owner == GSI_OWNER_OTHER;
        gsi_table_set_place(control->described, gsi_client_place(control->client));
    }
    gsi_table_free(*table);
    *table = control->described;
    control->described = NULL;
    return true;
}

static bool check_usable(struct gsi_control *control, const struct gsi_table *table)
{
    static const struct {
        const char *status;
        const char *advice;
    } unusable[] = {
        {"DELETING", "Someone is deleting it"},
        {"INACCESSIBLE_ENCRYPTION_CREDENTIALS",
         "Restore DynamoDB's access to its KMS key, then run this again"},
        {"ARCHIVING", "Restore it from the backup that DynamoDB is making"},
        {"ARCHIVED", "Restore it from the backup that DynamoDB made"},
        {"REPLICATION_NOT_AUTHORIZED", "Restore the replication role's permissions, then run this again"},
    };
    for (size_t i = 0; i < GSI_COUNT(unusable); i++)
        if (gsi_json_is(table->description, "TableStatus", unusable[i].status))
            return gsi_fail(&control->task->error, GSI_E_SERVICE, "table %s is %s. %s", table->label,
                            unusable[i].status, unusable[i].advice);
    return true;
}

/* Stores a fresh description, which is NULL for a missing table. False if there is nothing to judge. */
static bool take_description(struct gsi_control *control, const struct gsi_table_change *change,
                             struct gsi_table *fresh, struct gsi_table **table)
{
    struct gsi_converge_progress *progress = &control->progress;
    if (!fresh) {
        if (!progress->missing_ms)
            progress->missing_ms = gsi_task_now_ms(control->task);
        if (has_lasted(control, progress->missing_ms, *table ? KNOWN_TABLE_GRACE_MS : NEW_TABLE_GRACE_MS) &&
            (!change->table_may_be_gone || (change->op == GSI_OP_CREATE_TABLE && progress->accepted_ms)))
            return gsi_fail(&control->task->error, GSI_E_SERVICE,
                            "table %s is no longer there. Someone deleted it during this run", control->name);
        return change->table_may_be_gone;
    }
    progress->missing_ms = 0;
    bool same =
        change->table_may_be_gone || !*table || gsi_table_check_same(*table, fresh, &control->task->error);
    gsi_table_free(*table);
    *table = fresh;
    bool leaving = change->table_may_be_gone && gsi_json_is(fresh->description, "TableStatus", "DELETING");
    return same && (leaving || change->op == GSI_OP_DELETE_TABLE || check_usable(control, fresh));
}

static void send_change(struct gsi_control *control, const struct gsi_table_change *change,
                        const struct gsi_table *table)
{
    struct gsi_converge_progress *progress = &control->progress;
    uint64_t now_ms = gsi_task_now_ms(control->task);
    if (control->update.busy || progress->accepted_ms || now_ms < progress->resend_ms)
        return;
    if (may_be_busy(table))
        progress->refused_ms = 0;
    uint64_t patience_ms = gsi_client_service(control->client)->busy_ms;
    if (progress->failed || has_lasted(control, progress->refused_ms, patience_ms)) {
        gsi_fail_with(&control->task->error, &control->update.error);
        return;
    }
    progress->is_due = control->is_held;
    if (progress->is_due)
        return;
    json_t *request = change->request ? change->request(control, table) : json_object();
    if (change->op != GSI_OP_CREATE_TABLE)
        json_object_set_new(request, "TableName", json_string(control->name));
    gsi_call_start_json(&control->update, control->client, change->op, 0, request);
    progress->describe_ms = now_ms + SLOW_CHANGE_MS;
}

/* Returns whether the reply ends the step. */
static bool take_reply(struct gsi_control *control, const struct gsi_table_change *change,
                       const struct gsi_table *table)
{
    struct gsi_converge_progress *progress = &control->progress;
    struct gsi_error *error = &control->update.error;
    uint64_t now_ms = gsi_task_now_ms(control->task);
    bool not_found = gsi_error_is(error, "ResourceNotFoundException");
    progress->describe_ms = now_ms;
    progress->unanswered |= control->update.unanswered;
    if (!error->code || control->update.unanswered)
        control->asked_s = gsi_client_time(control->client);
    if (!error->code || (not_found && change->op == GSI_OP_DELETE_TABLE)) {
        progress->accepted_ms = progress->since_ms = now_ms;
        progress->missing_ms = 0;
    } else if (not_found || gsi_error_is(error, "ResourceInUseException") ||
               gsi_refusal_is_temporary(error) || gsi_refusal_is_repeat(error)) {
        if (!progress->refused_ms)
            progress->refused_ms = now_ms;
        if (!progress->told && has_lasted(control, progress->refused_ms, SLOW_CHANGE_MS)) {
            gsi_task_note(control->task, GSI_INFO, "waiting for %s: %s", control->name, error->message);
            progress->told = true;
        }
        progress->resend_ms = gsi_task_next_poll_ms(control->task, progress->since_ms);
    } else {
        enum gsi_next next = change->on_refusal ? change->on_refusal(control, table, error) : GSI_NEXT_WAIT;
        if (next != GSI_NEXT_WAIT)
            return next == GSI_NEXT_DONE;
        if (!control->update.unanswered)
            return gsi_fail_with(&control->task->error, error);
        progress->failed = true;
        progress->resend_ms = now_ms + UNANSWERED_MS;
    }
    return false;
}

static bool finish(struct gsi_control *control)
{
    control->may_have_changed = gsi_converge_may_be_changing(control);
    if (control->update.busy)
        control->asked_s = gsi_client_time(control->client);
    gsi_table_free(control->described);
    control->described = NULL;
    gsi_call_free(&control->describe);
    gsi_call_free(&control->update);
    control->progress = (struct gsi_converge_progress){0};
    return true;
}

bool gsi_converge(struct gsi_control *control, const struct gsi_table_change *change, const void *wanted,
                  struct gsi_table **table)
{
    struct gsi_task *task = control->task;
    struct gsi_converge_progress *progress = &control->progress;
    control->wanted = wanted;
    if (!progress->since_ms)
        progress->since_ms = gsi_task_now_ms(task);
    if (gsi_call_poll(&control->update) && take_reply(control, change, *table))
        return finish(control);
    if (progress->is_due && !gsi_task_failed(task))
        send_change(control, change, *table);

    while (!gsi_task_failed(task) &&
           (control->describe.busy || gsi_task_reached(task, progress->describe_ms))) {
        struct gsi_table *fresh = NULL;
        if (!gsi_converge_describe(control, &fresh))
            return false;
        progress->describe_ms = gsi_task_next_poll_ms(task, progress->since_ms);
        progress->is_due = false;
        if (!take_description(control, change, fresh, table))
            continue;
        enum gsi_next next = change->judge(control, fresh);
        if (next == GSI_NEXT_DONE)
            return finish(control);
        if (next == GSI_NEXT_SEND)
            send_change(control, change, fresh);
    }
    return false;
}
