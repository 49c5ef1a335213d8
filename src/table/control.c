#include "table/control.h"

#include <stdio.h>

#include "aws/arn.h"
#include "table/converge.h"
#include "table/refusal.h"

enum { DESCRIBE_AGAIN_MS = 500 };

struct gsi_control *gsi_control_new(struct gsi_client *client, const char *name)
{
    struct gsi_control *control = gsi_alloc(1, sizeof *control);
    control->client = client;
    control->task = gsi_client_task(client);
    control->name = gsi_strdup(name);
    control->owner = gsi_is_arn(name) ? GSI_OWNER_UNKNOWN : GSI_OWNER_CALLER;
    return control;
}

void gsi_control_free(struct gsi_control *control)
{
    if (!control)
        return;
    gsi_call_free(&control->describe);
    gsi_call_free(&control->update);
    gsi_table_free(control->described);
    free(control->name);
    free(control);
}

bool gsi_control_find(struct gsi_control *control, struct gsi_table **table)
{
    return gsi_converge_describe(control, table);
}

static bool is_too_new_to_be_found(const struct gsi_control *control, const struct gsi_table *known)
{
    return known &&
           gsi_client_time(control->client) - gsi_json_number(known->description, "CreationDateTime") <
               (double)gsi_client_service(control->client)->new_table_ms / 1000;
}

bool gsi_control_describe(struct gsi_control *control, struct gsi_table **table)
{
    struct gsi_table *fresh = NULL;
    if (!gsi_task_reached(control->task, control->progress.describe_ms) || !gsi_control_find(control, &fresh))
        return false;
    control->progress.describe_ms = 0;
    if (!fresh && is_too_new_to_be_found(control, *table)) {
        control->progress.describe_ms = gsi_task_now_ms(control->task) + DESCRIBE_AGAIN_MS;
        return gsi_task_reached(control->task, control->progress.describe_ms);
    }
    if (!fresh) {
        struct gsi_error error = control->describe.error;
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

bool gsi_control_may_have_changed(const struct gsi_control *control)
{
    return control->may_have_changed;
}

bool gsi_control_was_accepted(const struct gsi_control *control)
{
    return control->progress.accepted_ms != 0;
}

bool gsi_control_may_be_changing(const struct gsi_control *control)
{
    return gsi_converge_may_be_changing(control);
}

void gsi_control_hold(struct gsi_control *control, bool held)
{
    control->is_held = held;
}

bool gsi_control_is_asking(const struct gsi_control *control)
{
    return control->progress.is_due || control->update.busy;
}

double gsi_control_asked_s(const struct gsi_control *control)
{
    return control->asked_s;
}

bool gsi_control_was_refused(const struct gsi_control *control)
{
    return control->update.error.code && !control->update.busy && !control->progress.accepted_ms &&
           !control->progress.unanswered;
}

static enum gsi_next judge_active(struct gsi_control *control, const struct gsi_table *table)
{
    (void)control;
    return gsi_table_is_idle(table) ? GSI_NEXT_DONE : GSI_NEXT_WAIT;
}

bool gsi_control_await_active(struct gsi_control *control, struct gsi_table **table)
{
    static const struct gsi_table_change change = {.judge = judge_active};
    return gsi_converge(control, &change, NULL, table);
}

static enum gsi_next judge_created(struct gsi_control *control, const struct gsi_table *table)
{
    return table ? judge_active(control, table) : GSI_NEXT_SEND;
}

static json_t *create_request(struct gsi_control *control, const struct gsi_table *table)
{
    (void)table;
    json_t *request = json_deep_copy(control->wanted);
    if (control->progress.untagged)
        json_object_del(request, "Tags");
    return request;
}

/* Tags in CreateTable need the permission for TagResource. A role that lacks it still gets its table. */
static enum gsi_next retry_untagged(struct gsi_control *control, const struct gsi_table *table,
                                    struct gsi_error *error)
{
    (void)table;
    if (control->progress.untagged || !gsi_refusal_is_denial(error) ||
        !json_object_get(control->wanted, "Tags"))
        return GSI_NEXT_WAIT;
    control->progress.untagged = true;
    return GSI_NEXT_SEND;
}

bool gsi_control_create(struct gsi_control *control, const json_t *request, struct gsi_table **table)
{
    static const struct gsi_table_change change = {.op = GSI_OP_CREATE_TABLE,
                                                   .table_may_be_gone = true,
                                                   .judge = judge_created,
                                                   .request = create_request,
                                                   .on_refusal = retry_untagged};
    return gsi_converge(control, &change, request, table);
}

/* A table that was only just created may not be found yet, so it counts as gone only after DeleteTable. */
static enum gsi_next judge_deleted(struct gsi_control *control, const struct gsi_table *table)
{
    if (!table)
        return control->progress.accepted_ms ? GSI_NEXT_DONE : GSI_NEXT_SEND;
    return gsi_json_is(table->description, "TableStatus", "DELETING") ? GSI_NEXT_WAIT : GSI_NEXT_SEND;
}

bool gsi_control_delete(struct gsi_control *control)
{
    static const struct gsi_table_change change = {
        .op = GSI_OP_DELETE_TABLE, .table_may_be_gone = true, .judge = judge_deleted};
    struct gsi_table *table = NULL;
    bool gone = gsi_converge(control, &change, NULL, &table);
    gsi_table_free(table);
    return gone;
}
