/* A signing, retrying client for one identity in one Region. */
#ifndef GSI_AWS_CLIENT_H
#define GSI_AWS_CLIENT_H

#include "aws/operation.h"
#include "aws/service.h"
#include "base/json.h"
#include "base/task.h"

/* What the user gave; NULL leaves a member to the environment and the shared files. */
struct gsi_aws_options {
    char *profile;
    char *region;
    char *endpoint_url;
    char *ca_bundle;
};

struct gsi_client;

/* Reads the configuration; credentials are fetched by the first call. NULL with task->error set on failure.
 */
struct gsi_client *gsi_client_new(struct gsi_task *task, const struct gsi_aws_options *options);

/* The same identity and connections in another Region, for a replica. Free it before `client`. */
struct gsi_client *gsi_client_in_region(struct gsi_client *client, const char *region);

/* Free its calls first. */
void gsi_client_free(struct gsi_client *client);

struct gsi_task *gsi_client_task(const struct gsi_client *client);
const char *gsi_client_region(const struct gsi_client *client);
/* DynamoDB's URL, without any user name or password. */
const char *gsi_client_endpoint(const struct gsi_client *client);
/* AWS's traits if that URL is one of AWS's own, or if a test sets ADD_GSI_SERVICE=aws; else an emulator's. */
const struct gsi_service_traits *gsi_client_service(const struct gsi_client *client);
/* Seconds since 1970, corrected by what the service has said of our clock. */
double gsi_client_time(const struct gsi_client *client);

/* The shortest time that any answer has taken, which tells how far away the service is. 0 before the first.
 */
uint64_t gsi_client_round_trip_us(const struct gsi_client *client);

enum gsi_call_flags {
    /* Leave the reply unparsed: it holds items. */
    GSI_CALL_RAW = 1,
    /* End at a throttle instead of retrying: the caller paces. */
    GSI_CALL_PACED = 2,
    /* The caller can do without an answer, so a service that lacks the operation (an HTML 500, a 404, no
     * route to it) ends the call within a second or so. Throttles and passing faults are still retried. */
    GSI_CALL_OPTIONAL = 4,
    /* Sent even past the task's fence, not counted in writes_in_flight, and retried on a short timeout: the
     * lease and the checkpoint. */
    GSI_CALL_VITAL = 8,
};

enum gsi_throttle {
    GSI_THROTTLE_NONE,
    GSI_THROTTLE_UNEXPLAINED,
    GSI_THROTTLE_KEY_RANGE, /* one partition is full */
    GSI_THROTTLE_TABLE,     /* the table's or the account's capacity */
    GSI_THROTTLE_INDEX,     /* an index's capacity */
};

/* One request, with its retries. It starts zeroed and idle, must not move while busy, and can be used again
 * and again, keeping its buffers. Results stay readable until the next start. */
struct gsi_call {
    struct gsi_buf body;
    size_t reply_limit; /* bytes; 0 for the default. A longer reply ends the call with `too_large` */

    struct gsi_error error;     /* its message starts with the operation's name and ends with the next step */
    struct gsi_buf reply;       /* the owner may take this buffer, or swap it for another */
    json_t *json;               /* the parsed reply, unless GSI_CALL_RAW */
    enum gsi_throttle throttle; /* why a GSI_CALL_PACED call ended with an error, if by a throttle */
    bool too_large;
    bool unanswered; /* some attempt was sent and got no clear answer: it may have been applied, or be yet */
    uint64_t latency_us; /* of the last attempt, without connecting */

    bool busy;
    bool needs_poll;             /* false while only the network can change anything */
    struct gsi_attempt *attempt; /* the client's own */
};

/* Sends `call->body`, which stays untouched until the call ends. */
void gsi_call_start(struct gsi_call *call, struct gsi_client *client, enum gsi_op op, unsigned flags);

/* Sends `request`, and takes the reference. */
void gsi_call_start_json(struct gsi_call *call, struct gsi_client *client, enum gsi_op op, unsigned flags,
                         json_t *request);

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
