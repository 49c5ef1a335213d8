#include "table/optional_calls.h"

#include "table/refusal.h"

enum {
    /* Control-plane calls are throttled at a few a second. */
    MAX_IN_FLIGHT = 6,
    /* Well past the 15 seconds that the service wants between two changes of one setting. */
    PATIENCE_MS = 60000,
};

struct gsi_optional_call *gsi_optional_calls_add(struct gsi_optional_calls *calls, enum gsi_op op,
                                                 json_t *request)
{
    struct gsi_optional_call *optional = gsi_alloc(1, sizeof *optional);
    optional->op = op;
    optional->request = request;
    *(calls->last ? &calls->last->next : &calls->first) = optional;
    calls->last = optional;
    return optional;
}

void gsi_optional_calls_fail(struct gsi_optional_calls *calls, char *problem)
{
    if (calls->problem)
        free(problem);
    else
        calls->problem = problem;
}

static char *explain(const struct gsi_optional_call *optional)
{
    const struct gsi_error *error = &optional->call.error;
    const char *name = gsi_op_name(optional->op);
    if (gsi_refusal_is_unknown_operation(error))
        return gsi_format("the service does not have %s", name);
    if (error->http_status >= 500 && !error->aws_type[0])
        return gsi_format("the service answers %s with HTTP %d", name, error->http_status);
    return error->code ? gsi_strdup(error->message)
                       : gsi_format("%s did not finish within %d seconds", name, PATIENCE_MS / 1000);
}

static void give_up(struct gsi_optional_calls *calls, struct gsi_optional_call *optional)
{
    gsi_optional_calls_fail(calls, explain(optional));
    optional->state = GSI_OPTIONAL_CALL_FAILED;
}

static void take_reply(struct gsi_optional_calls *calls, struct gsi_optional_call *optional,
                       const struct gsi_task *task)
{
    const struct gsi_error *error = &optional->call.error;
    json_t *reply = optional->call.json;
    if (gsi_refusal_is_temporary(error)) {
        optional->send_ms = gsi_task_next_poll_ms(task, optional->since_ms);
    } else if (!error->code) {
        if (!calls->replies)
            calls->replies = json_array();
        json_array_append(calls->replies, reply);
        if (*gsi_json_text(reply, "NextToken"))
            json_object_set(optional->request, "NextToken", json_object_get(reply, "NextToken"));
        else
            optional->state = GSI_OPTIONAL_CALL_DONE;
    } else if (gsi_refusal_is_repeat(error) ||
               (optional->harmless && gsi_error_is(error, optional->harmless))) {
        optional->state = GSI_OPTIONAL_CALL_DONE;
    } else {
        give_up(calls, optional);
    }
}

static void advance(struct gsi_optional_calls *calls, struct gsi_optional_call *optional,
                    struct gsi_client *client)
{
    struct gsi_task *task = gsi_client_task(client);
    if (!optional->since_ms)
        optional->since_ms = gsi_task_now_ms(task);
    while (optional->state == GSI_OPTIONAL_CALL_OPEN) {
        if (gsi_call_poll(&optional->call))
            take_reply(calls, optional, task);
        else if (gsi_task_reached(task, optional->since_ms + PATIENCE_MS))
            give_up(calls, optional);
        else if (!optional->call.busy && gsi_task_reached(task, optional->send_ms))
            gsi_call_start_json(&optional->call, client, optional->op, GSI_CALL_OPTIONAL,
                                json_incref(optional->request));
        else
            return;
    }
    gsi_call_free(&optional->call); /* a list may have a call for each of a Region's tables */
}

bool gsi_optional_calls_step(struct gsi_optional_calls *calls, struct gsi_client *client)
{
    unsigned open = 0;
    const struct gsi_optional_call *before = NULL;
    for (struct gsi_optional_call *optional = calls->first; optional;
         before = optional, optional = optional->next) {
        bool waits = optional->follows && before && before->state != GSI_OPTIONAL_CALL_DONE;
        if (waits && before->state == GSI_OPTIONAL_CALL_FAILED)
            optional->state = GSI_OPTIONAL_CALL_FAILED;
        if (!waits && (optional->since_ms || open < MAX_IN_FLIGHT))
            advance(calls, optional, client);
        open += optional->state == GSI_OPTIONAL_CALL_OPEN;
    }
    return open == 0;
}

void gsi_optional_calls_free(struct gsi_optional_calls *calls)
{
    for (struct gsi_optional_call *optional = calls->first, *next = NULL; optional; optional = next) {
        next = optional->next;
        gsi_call_free(&optional->call);
        json_decref(optional->request);
        free(optional);
    }
    json_decref(calls->replies);
    free(calls->problem);
    *calls = (struct gsi_optional_calls){0};
}
