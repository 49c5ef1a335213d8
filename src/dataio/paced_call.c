#include "dataio/paced_call.h"

enum { THROTTLE_REST_MS = 50 };

void gsi_paced_call_start(struct gsi_paced_call *request, const struct gsi_paced_table *paced,
                          struct gsi_pacer *pacer, enum gsi_op op, double units)
{
    request->paced = paced;
    request->pacer = pacer;
    request->units = units;
    request->busy = true;
    gsi_pacer_charge(pacer, units);
    unsigned if_new = gsi_task_now_ms(paced->task) < paced->new_until_ms ? GSI_CALL_NEW_TABLE : 0;
    gsi_call_start(&request->call, paced->client, op,
                   GSI_CALL_RAW | GSI_CALL_PACED | if_new | request->flags);
}

/* A throttle that names a capacity that is used up also hits everyone else who needs that capacity. One
 * full partition does not count: the rest of the table has room. */
static bool names_shared_capacity(struct gsi_paced_call *request)
{
    const char *reply = gsi_buf_text(&request->call.reply);
    return (strstr(reply, "ThroughputExceeded") || strstr(reply, "AccountLimitExceeded")) &&
           !strstr(reply, "KeyRange");
}

bool gsi_paced_call_poll(struct gsi_paced_call *request)
{
    struct gsi_call *call = &request->call;
    if (gsi_call_poll(call)) {
        request->refused = call->throttle || gsi_error_is(&call->error, "TransactionConflictException");
        request->rest_until_ms =
            request->refused ? gsi_task_now_ms(request->paced->task) + THROTTLE_REST_MS : 0;
        if (call->throttle && names_shared_capacity(request))
            gsi_pacer_note_exhausted(request->pacer, gsi_task_now_ms(request->paced->task));
        if (request->refused)
            gsi_paced_call_settle(request, 0, request->units);
    }
    if (!request->busy || call->busy || !gsi_task_reached(request->paced->task, request->rest_until_ms))
        return false;
    request->busy = false;
    return true;
}

bool gsi_paced_call_ok(struct gsi_paced_call *request)
{
    const struct gsi_paced_table *paced = request->paced;
    return !request->refused &&
           (gsi_call_ok(&request->call) ||
            gsi_error_wrap(&paced->task->error, "%s %s",
                           request->pacer == &paced->writes ? "writing to" : "reading", paced->table->label));
}

void gsi_paced_call_settle(struct gsi_paced_call *request, double accepted, double refused)
{
    gsi_pacer_charge(request->pacer, accepted + refused - request->units);
    gsi_pacer_settle(request->pacer, accepted, refused, gsi_task_now_ms(request->paced->task));
}
