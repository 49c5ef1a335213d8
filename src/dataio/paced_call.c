#include "dataio/paced_call.h"

enum { THROTTLE_REST_MS = 50 };

void gsi_paced_call_start(struct gsi_paced_call *request, const struct gsi_paced_table *paced,
                          struct gsi_pacer *pacer, enum gsi_op op, double units)
{
    request->paced = paced;
    request->pacer = pacer;
    request->units = units;
    request->busy = true;
    request->is_explained = false;
    request->began_ms = gsi_task_now_ms(paced->task);
    gsi_pacer_charge(pacer, units);
    unsigned if_new = request->began_ms < paced->new_until_ms ? GSI_CALL_NEW_TABLE : 0;
    gsi_call_start(&request->call, paced->client, op,
                   GSI_CALL_RAW | GSI_CALL_PACED | if_new | request->flags);
}

/* A throttle that names a capacity that is used up also hits everyone else who needs that capacity. One
 * full partition does not count: the rest of the table has room. */
static void learn_from_throttle(struct gsi_paced_call *request, uint64_t now_ms)
{
    const char *reply = gsi_buf_text(&request->call.reply);
    request->is_explained = strstr(reply, "hrottlingReasons") != NULL; /* the first letter varies */
    if (strstr(reply, "KeyRange"))
        request->pacer->strain.hot_units += request->units;
    else if (strstr(reply, "ThroughputExceeded") || strstr(reply, "AccountLimitExceeded"))
        gsi_pacer_note_exhausted(request->pacer, now_ms);
}

bool gsi_paced_call_advance(struct gsi_paced_call *request)
{
    struct gsi_call *call = &request->call;
    uint64_t now_ms = gsi_task_now_ms(request->paced->task);
    if (call->busy)
        gsi_strain_await(&request->pacer->strain, request->began_ms, now_ms);
    if (gsi_call_poll(call)) {
        gsi_strain_reply(&request->pacer->strain, request->began_ms, now_ms);
        request->refused = call->throttle || gsi_error_is(&call->error, "TransactionConflictException");
        request->rest_until_ms = request->refused ? now_ms + THROTTLE_REST_MS : 0;
        if (call->throttle)
            learn_from_throttle(request, now_ms);
        if (request->refused)
            gsi_paced_call_settle(request, 0, request->units);
    }
    if (call->busy || !gsi_task_reached(request->paced->task, request->rest_until_ms))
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
