/* What one HTTP exchange means for a call. Does no I/O. */
#ifndef GSI_AWS_REPLY_H
#define GSI_AWS_REPLY_H

#include "aws/retry.h"
#include "base/error.h"
#include "base/json.h"
#include "net/http.h"

struct gsi_exchange {
    enum gsi_op op;
    unsigned flags; /* gsi_call_flags */
    const char *url;
    const char *token; /* the session token that was sent, or NULL: a service may quote it back */
    const struct gsi_http_result *result;
    const struct gsi_buf *body;

    struct gsi_error *error; /* gets the cause of a failure */
    json_t *json;            /* set to a new reference to the parsed reply, unless GSI_CALL_RAW */
};

enum gsi_fault gsi_reply_judge(struct gsi_exchange *exchange);

/* Whether the table's own policy denied the request, as a fence does, and not the caller's. */
bool gsi_denied_by_table_policy(const struct gsi_error *error);

/* Adds the user's next step to the error of a call that has given up. `identity` names the credentials. */
void gsi_reply_advise(struct gsi_error *error, enum gsi_op op, enum gsi_fault fault, bool reached,
                      const char *identity);

#endif
