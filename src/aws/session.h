/* What a client is made of. Only src/aws includes this. */
#ifndef GSI_AWS_SESSION_H
#define GSI_AWS_SESSION_H

#include "aws/endpoint.h"
#include "aws/retry.h"
#include "aws/service.h"
#include "aws/sigv4.h"
#include "base/task.h"

struct gsi_keys {
    char *id, *secret;
    char *token;         /* or NULL */
    double expires_s;    /* since 1970; 0 for never */
    unsigned generation; /* from 1; it differs after each renewal */
};

/* Where a client gets its keys. It is an interface because fetching them may itself need a client. */
struct gsi_identity {
    /* The keys, lent until the loop next runs. NULL while they are being fetched, or with `error` set. */
    const struct gsi_keys *(*get_keys)(struct gsi_identity *identity, struct gsi_error *error);
    /* For keys that the service has called expired. */
    void (*reject_keys)(struct gsi_identity *identity, unsigned generation);
    char *origin; /* such as "the environment" */
};

/* Shared by a client, its replicas' clients and the clients that fetch its credentials. */
struct gsi_session {
    struct gsi_config config;
    char *flag_url;
    char *region;
    uv_loop_t *loop;
    struct gsi_multi *multi;
    struct gsi_pool *own_pool; /* NULL if `multi` is shared */
    double skew_s;             /* the service's clock minus ours */
    double jump_s;             /* a jump of that clock that only the last answer has shown, or 0 */
    bool assume_aws;           /* a test wants AWS's traits at any endpoint */
};

/* One service, as one client sees it. */
struct gsi_service_route {
    struct gsi_endpoint endpoint;
    bool reached; /* the service has answered at this endpoint */
    struct gsi_signer *signer;
    unsigned signer_generation; /* of the keys that the signer holds */
};

struct gsi_client {
    struct gsi_task *task;
    struct gsi_session *session;
    struct gsi_identity *identity; /* NULL sends requests unsigned */
    bool is_root;                  /* it owns the session and the identity */
    char *region;
    char *place;        /* or NULL */
    char *agent_header; /* NULL for the transport's own */
    struct gsi_service_route routes[GSI_SERVICE_COUNT];
    struct gsi_latency latencies[GSI_OP_COUNT];
    struct gsi_latency vital_latency;
    uint64_t fastest_us; /* of all answers, or 0 */
    int64_t stamped_s;   /* the second that `timestamp` spells */
    char timestamp[sizeof "20150830T123600Z"];
};

/* Seconds since 1970 by the service's clock. */
double gsi_session_time(const struct gsi_session *session);

/* Learns the service's clock from the Date header of an answer that is at most this old. Unless it is
 * `trusted`, a jump needs a second answer that agrees. */
void gsi_session_set_clock(struct gsi_session *session, const char *date, uint64_t age_ms, bool trusted);

/* Borrows the session and the identity, which must wake `task`. */
struct gsi_client *gsi_client_open(struct gsi_task *task, struct gsi_session *session,
                                   struct gsi_identity *identity, const char *region);
void gsi_client_close(struct gsi_client *client);

/* Resolved on first use. NULL with `error` set if the settings for that service are wrong. */
struct gsi_service_route *gsi_client_route(struct gsi_client *client, enum gsi_service service,
                                           struct gsi_error *error);

/* The time now, as X-Amz-Date spells it. */
const char *gsi_client_timestamp(struct gsi_client *client);

static inline const struct gsi_service_traits *gsi_session_traits(const struct gsi_client *client)
{
    bool is_aws = client->routes[GSI_SERVICE_DYNAMODB].endpoint.is_aws || client->session->assume_aws;
    return is_aws ? &gsi_aws_traits : &gsi_emulator_traits;
}

#endif
