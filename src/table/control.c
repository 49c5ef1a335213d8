#include <stdio.h>

#include "table/converge.h"
#include "table/refusal.h"

struct gsi_control *gsi_control_new(struct gsi_client *client, const char *name)
{
    struct gsi_control *control = gsi_alloc(1, sizeof *control);
    control->client = client;
    control->task = gsi_client_task(client);
    control->name = gsi_strdup(name);
    return control;
}

void gsi_control_free(struct gsi_control *control)
{
    if (!control)
        return;
    gsi_call_free(&control->look);
    gsi_call_free(&control->change);
    free(control->name);
    free(control);
}

static json_t *name_request(struct gsi_control *control, const struct gsi_table *table, void *user)
{
    (void)table, (void)user;
    return json_pack("{s:s}", "TableName", control->name);
}

bool gsi_control_find(struct gsi_control *control, struct gsi_table **table)
{
    struct gsi_call *call = &control->look;
    if (gsi_task_failed(control->task))
        return false;
    if (!call->busy)
        gsi_call_start_json(call, control->client, GSI_OP_DESCRIBE_TABLE, 0,
                            name_request(control, NULL, NULL));
    if (!gsi_call_poll(call))
        return false;

    struct gsi_table *fresh = NULL;
    if (!gsi_error_is(&call->error, "ResourceNotFoundException")) {
        if (!gsi_call_ok(call))
            return false;
        fresh = gsi_table_from_description(json_object_get(call->json, "Table"), &control->task->error);
        if (!fresh) {
            control->task->error.code = GSI_E_NETWORK;
            return gsi_error_wrap(&control->task->error, "DescribeTable of %s at %s", control->name,
                                  gsi_client_endpoint(control->client));
        }
    }
    gsi_table_free(*table);
    *table = fresh;
    return true;
}

bool gsi_control_describe(struct gsi_control *control, struct gsi_table **table)
{
    struct gsi_table *fresh = NULL;
    if (!gsi_control_find(control, &fresh))
        return false;
    if (!fresh) {
        struct gsi_error error = control->look.error;
        (void)snprintf(
            error.message, sizeof error.message,
            "DescribeTable: there is no table %s in Region %s at %s. Check the name, the Region and "
            "the profile",
            control->name, gsi_client_region(control->client), gsi_client_endpoint(control->client));
        gsi_text_make_valid(error.message);
        return gsi_fail_with(&control->task->error, &error);
    }
    gsi_table_free(*table);
    *table = fresh;
    return true;
}

bool gsi_control_was_refused(const struct gsi_control *control)
{
    const struct gsi_call *change = &control->change;
    return change->error.code && !change->busy && !control->progress.accepted_ms &&
           !control->progress.unanswered;
}

static enum gsi_converge_action judge_active(struct gsi_control *control, const struct gsi_table *table,
                                             void *user)
{
    (void)control, (void)user;
    return gsi_table_is_idle(table) ? GSI_CONVERGE_DONE : GSI_CONVERGE_WAIT;
}

bool gsi_control_await_active(struct gsi_control *control, struct gsi_table **table)
{
    static const struct gsi_goal goal = {.judge = judge_active};
    return gsi_converge(control, &goal, NULL, table);
}

static enum gsi_converge_action judge_created(struct gsi_control *control, const struct gsi_table *table,
                                              void *user)
{
    return table ? judge_active(control, table, user) : GSI_CONVERGE_SEND;
}

static json_t *create_request(struct gsi_control *control, const struct gsi_table *table, void *user)
{
    (void)table;
    json_t *request = json_deep_copy(*(const json_t **)user);
    if (control->progress.untagged)
        json_object_del(request, "Tags");
    return request;
}

/* Tags in CreateTable need the permission for TagResource, and a table can do without them. */
static enum gsi_converge_action retry_untagged(struct gsi_control *control, const struct gsi_table *table,
                                               struct gsi_error *error, void *user)
{
    (void)table;
    if (control->progress.untagged || !gsi_refusal_is_denial(error) ||
        !json_object_get(*(const json_t **)user, "Tags"))
        return GSI_CONVERGE_WAIT;
    control->progress.untagged = true;
    return GSI_CONVERGE_SEND;
}

bool gsi_control_create(struct gsi_control *control, const json_t *request, struct gsi_table **table)
{
    static const struct gsi_goal goal = {.op = GSI_OP_CREATE_TABLE,
                                         .table_may_be_gone = true,
                                         .judge = judge_created,
                                         .request = create_request,
                                         .on_refusal = retry_untagged};
    return gsi_converge(control, &goal, (void *)&request, table);
}

/* A table that was only just created may not be found yet, so absence counts only once DeleteTable agrees. */
static enum gsi_converge_action judge_deleted(struct gsi_control *control, const struct gsi_table *table,
                                              void *user)
{
    (void)user;
    if (!table)
        return control->progress.accepted_ms ? GSI_CONVERGE_DONE : GSI_CONVERGE_SEND;
    return gsi_json_is(table->description, "TableStatus", "DELETING") ? GSI_CONVERGE_WAIT : GSI_CONVERGE_SEND;
}

bool gsi_control_delete(struct gsi_control *control)
{
    static const struct gsi_goal goal = {.op = GSI_OP_DELETE_TABLE,
                                         .table_may_be_gone = true,
                                         .judge = judge_deleted,
                                         .request = name_request};
    struct gsi_table *table = NULL;
    bool gone = gsi_converge(control, &goal, NULL, &table);
    gsi_table_free(table);
    return gone;
}
