/* Calls that a run can do without. They go in parallel, follow NextToken, wait out a busy table for a while,
 * and never fail the task. The list starts zeroed. */
#ifndef GSI_TABLE_OPTIONAL_CALLS_H
#define GSI_TABLE_OPTIONAL_CALLS_H

#include "aws/client.h"

struct gsi_optional_call {
    /* The caller may set these after adding it. */
    bool follows;         /* goes only once the one before it has succeeded */
    const char *harmless; /* an error type that counts as an empty reply */

    enum gsi_op op;
    json_t *request;
    struct gsi_call call;
    uint64_t since_ms;
    uint64_t send_ms;
    enum { GSI_OPTIONAL_CALL_OPEN, GSI_OPTIONAL_CALL_DONE, GSI_OPTIONAL_CALL_FAILED } state;
    struct gsi_optional_call *next;
};

struct gsi_optional_calls {
    struct gsi_optional_call *first;
    struct gsi_optional_call *last;
    json_t *replies; /* an array of every page, in order of arrival; NULL for none */
    char *problem;   /* the message of the first failure; NULL for none */
};

/* Takes the reference to `request`. */
struct gsi_optional_call *gsi_optional_calls_add(struct gsi_optional_calls *calls, enum gsi_op op,
                                                 json_t *request);

/* Records a failure, unless there is one already. Takes over `problem`. */
void gsi_optional_calls_fail(struct gsi_optional_calls *calls, char *problem);

/* True once all have ended, well or not. */
bool gsi_optional_calls_step(struct gsi_optional_calls *calls, struct gsi_client *client);

/* Leaves the list empty and usable. */
void gsi_optional_calls_free(struct gsi_optional_calls *calls);

#endif
