#include "table/optional_calls.h"

#include "table/converge.h"
#include "table/refusal.h"

enum {
    /* Control-plane calls are throttled at a few a second. */
    MAX_IN_FLIGHT = 6,
    /* Well past the 15 seconds that the service wants between two changes of one setting. */
    PATIENCE_MS = 60000,
};

struct gsi_errand *gsi_errands_add(struct gsi_errands *errands, enum gsi_op op, json_t *request)
{
    struct gsi_errand *errand = gsi_alloc(1, sizeof *errand);
    errand->op = op;
    errand->request = request;
    *(errands->last ? &errands->last->next : &errands->first) = errand;
    errands->last = errand;
    return errand;
}

void gsi_errands_fail(struct gsi_errands *errands, char *words)
{
    if (errands->problem)
        free(words);
    else
        errands->problem = words;
}

static char *explain(const struct gsi_errand *errand)
{
    const struct gsi_error *error = &errand->call.error;
    const char *name = gsi_op_name(errand->op);
    if (gsi_refusal_is_unknown_operation(error))
        return gsi_format("the service does not have %s", name);
    if (error->http_status >= 500 && !error->aws_type[0])
        return gsi_format("the service answers %s with HTTP %d", name, error->http_status);
    return error->code ? gsi_strdup(error->message)
                       : gsi_format("%s did not finish within %d seconds", name, PATIENCE_MS / 1000);
}

static void give_up(struct gsi_errands *errands, struct gsi_errand *errand)
{
    gsi_errands_fail(errands, explain(errand));
    gsi_call_free(&errand->call);
    errand->state = GSI_ERRAND_FAILED;
}

static void take_reply(struct gsi_errands *errands, struct gsi_errand *errand, const struct gsi_task *task)
{
    const struct gsi_error *error = &errand->call.error;
    json_t *reply = errand->call.json;
    if (gsi_refusal_passes(error) || (!error->code && errand->ready && !errand->ready(reply))) {
        errand->send_ms = gsi_goal_next_poll_ms(task, errand->since_ms);
    } else if (!error->code) {
        if (!errands->replies)
            errands->replies = json_array();
        json_array_append(errands->replies, reply);
        if (*gsi_json_text(reply, "NextToken"))
            json_object_set(errand->request, "NextToken", json_object_get(reply, "NextToken"));
        else
            errand->state = GSI_ERRAND_DONE;
    } else if (gsi_refusal_is_repeat(error) || (errand->harmless && gsi_error_is(error, errand->harmless))) {
        errand->state = GSI_ERRAND_DONE;
    } else {
        give_up(errands, errand);
    }
}

static void advance(struct gsi_errands *errands, struct gsi_errand *errand, struct gsi_client *client)
{
    struct gsi_task *task = gsi_client_task(client);
    if (!errand->since_ms)
        errand->since_ms = gsi_task_now_ms(task);
    while (errand->state == GSI_ERRAND_OPEN) {
        if (gsi_call_poll(&errand->call))
            take_reply(errands, errand, task);
        else if (gsi_task_reached(task, errand->since_ms + PATIENCE_MS))
            give_up(errands, errand);
        else if (!errand->call.busy && gsi_task_reached(task, errand->send_ms))
            gsi_call_start_json(&errand->call, client, errand->op, GSI_CALL_OPTIONAL,
                                json_incref(errand->request));
        else
            return;
    }
}

bool gsi_errands_step(struct gsi_errands *errands, struct gsi_client *client)
{
    unsigned open = 0;
    const struct gsi_errand *before = NULL;
    for (struct gsi_errand *errand = errands->first; errand; before = errand, errand = errand->next) {
        bool held = errand->follows && before && before->state != GSI_ERRAND_DONE;
        if (held && before->state == GSI_ERRAND_FAILED)
            errand->state = GSI_ERRAND_FAILED;
        if (!held && (errand->since_ms || open < MAX_IN_FLIGHT))
            advance(errands, errand, client);
        open += errand->state == GSI_ERRAND_OPEN;
    }
    return open == 0;
}

void gsi_errands_free(struct gsi_errands *errands)
{
    for (struct gsi_errand *errand = errands->first, *next = NULL; errand; errand = next) {
        next = errand->next;
        gsi_call_free(&errand->call);
        json_decref(errand->request);
        free(errand);
    }
    json_decref(errands->replies);
    free(errands->problem);
    *errands = (struct gsi_errands){0};
}
