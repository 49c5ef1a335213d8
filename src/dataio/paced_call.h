/* A request for items that is charged to a pacer. Scans, lookups and writes all go through one. */
#ifndef GSI_DATAIO_PACED_CALL_H
#define GSI_DATAIO_PACED_CALL_H

#include "dataio/paced_table.h"

/* It starts zeroed. Its owner fills in `call.body`, and frees `call`. */
struct gsi_paced_call {
    struct gsi_call call;
    const struct gsi_paced_table *paced;
    struct gsi_pacer *pacer;
    double units;   /* charged in advance */
    unsigned flags; /* any more gsi_call_flags, set by the owner */
    uint64_t began_ms;
    uint64_t rest_until_ms;
    bool busy;
    bool refused;      /* the table had no capacity for it, so the owner is to ask again */
    bool is_explained; /* the throttle had ThrottlingReasons, which DynamoDB gives and emulators do not */
};

/* Sends the request, and charges the `units` that it is expected to cost. */
void gsi_paced_call_start(struct gsi_paced_call *request, const struct gsi_paced_table *paced,
                          struct gsi_pacer *pacer, enum gsi_op op, double units);

/* Only for gsi_paced_call_poll. */
bool gsi_paced_call_advance(struct gsi_paced_call *request);

/* True once, when the request has ended. One that was refused first rests for a moment. */
static inline bool gsi_paced_call_poll(struct gsi_paced_call *request)
{
    return request->busy && gsi_paced_call_advance(request);
}

/* Whether the request has a reply to read. Any error but a refusal fails the task. */
bool gsi_paced_call_ok(struct gsi_paced_call *request);

/* Corrects the charge, once the reply has shown how many units the table accepted and refused. */
void gsi_paced_call_settle(struct gsi_paced_call *request, double accepted, double refused);

#endif
