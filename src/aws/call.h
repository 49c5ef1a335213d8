/* Sending requests through a client (client.h). */
#ifndef GSI_AWS_CALL_H
#define GSI_AWS_CALL_H

#include "aws/retry.h"
#include "base/json.h"
#include "base/task.h"

struct gsi_client;

/* One request, with its retries. It starts zeroed and idle, must not move while busy, and can be used again
 * and again, keeping its buffers. Results stay readable until the next start. */
struct gsi_call {
    struct gsi_buf body;
    size_t reply_limit; /* bytes; 0 for the default. A longer reply ends the call with `too_large` */

    struct gsi_error error; /* its message starts with the operation's name and ends with the next step */
    struct gsi_buf reply;   /* the owner may take this buffer, or swap it for another */
    json_t *json;           /* the parsed reply, unless GSI_CALL_RAW */
    bool throttle;          /* a GSI_CALL_PACED call ended at a throttle */
    bool too_large;
    bool unanswered;     /* some attempt got no clear answer, so it may have been applied or may yet be */
    uint64_t latency_us; /* of the last attempt, without connecting */

    bool busy;
    bool needs_poll;             /* false while the call only waits for the network */
    struct gsi_attempt *attempt; /* private to call.c */
};

/* Sends `call->body`, which stays untouched until the call ends. */
void gsi_call_start(struct gsi_call *call, struct gsi_client *client, enum gsi_op op, unsigned flags);

/* Sends `request`, and takes the reference. */
void gsi_call_start_json(struct gsi_call *call, struct gsi_client *client, enum gsi_op op, unsigned flags,
                         json_t *request);

/* Only for gsi_call_poll, which is inline because most polls have nothing to do. */
bool gsi_call_advance(struct gsi_call *call);

/* True once, when the call has ended, well or not; it is then idle. Never fails the task. */
static inline bool gsi_call_poll(struct gsi_call *call)
{
    return call->busy && call->needs_poll && gsi_call_advance(call);
}

/* Whether the ended call succeeded. If not, its error becomes the task's. */
bool gsi_call_ok(struct gsi_call *call);

/* Cancels, frees, and leaves the call zeroed. */
void gsi_call_free(struct gsi_call *call);

#endif
