/* One request to the service, and its reply. */
#ifndef SIM_SERVICE_REQUEST_H
#define SIM_SERVICE_REQUEST_H

#include "core/schedule.h"
#include "core/wire.h"

#define REGION "us-east-1"
#define ACCOUNT "111122223333"

struct process;

enum author { BY_OWNER, BY_APPLICATION, BY_STRANGER, BY_EXPIRY, BY_TOOL };

struct origin {
    enum author author;
    struct process *process; /* the tool's run */
    micros sent;
    bool late; /* it arrived after its sender had stopped waiting */
};

struct request {
    const char *operation;
    struct gsi_span body;
    struct origin from;
    const char *user_agent; /* may be NULL */
    const char *error;      /* its type, or NULL */
    struct gsi_buf reply;
};

const char *author_name(enum author author);

/* Each author has a role of its own. */
const char *principal_of(const struct request *request);

/* Adds to the reply. In `form`, ' stands for ". */
void reply(struct request *request, const char *form, ...) GSI_PRINTF(2, 3);

/* Makes the reply an error. Returns false. */
bool refuse(struct request *request, const char *type, const char *form, ...) GSI_PRINTF(3, 4);

bool refuse_as_throttled(struct request *request);

/* For what DynamoDB may well take, but this model does not know. The checker hears of it. */
bool refuse_unmodelled(struct request *request, const char *what);

#endif
