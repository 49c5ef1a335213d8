/* Private to table/control.h, and the loop behind every step of it: describe the table, compare it with what
 * is wanted, then send a request or wait.
 *
 * CreateTable and UpdateTable have no idempotency token, and descriptions lag. So neither a reply nor a
 * conflict ends the loop: only a description that shows the change does. */
#ifndef GSI_TABLE_CONVERGE_H
#define GSI_TABLE_CONVERGE_H

#include "aws/client.h"
#include "table/status.h"

/* One step's progress. It is zeroed when the step ends. */
struct gsi_converge_progress {
    uint64_t since_ms;      /* when the step began, or its request was accepted: polls slow down from here */
    uint64_t describe_ms;   /* when to describe next */
    uint64_t accepted_ms;   /* 0 until the service has accepted the request */
    uint64_t missing_ms;    /* since when the table has not been found, or 0 */
    uint64_t refused_ms;    /* since when the service has said "busy" of a table that looks idle, or 0 */
    uint64_t resend_ms;     /* no request goes before this */
    uint64_t index_seen_ms; /* when an awaited index was last described, or 0 */
    char first_stream[64];  /* the label of the first stream that the step saw, or empty */
    bool untagged;          /* CreateTable was denied with tags */
    bool unanswered;        /* some attempt got no answer, and so may have been applied */
    bool failed;            /* the request failed for good, unless an unanswered attempt turns out applied */
    bool is_due;            /* the request waits only for the control to be let go */
    bool told;              /* the user has been told why the step waits */
};

struct gsi_control {
    struct gsi_client *client;
    struct gsi_task *task;
    char *name;
    struct gsi_call describe;
    struct gsi_call update;
    enum { GSI_OWNER_UNKNOWN, GSI_OWNER_CALLER, GSI_OWNER_OTHER } owner; /* the table's account */
    struct gsi_table *described; /* waits here while the owner is being found out */
    const void *wanted;          /* gsi_converge's argument, for the functions of the change */
    struct gsi_converge_progress progress;
    bool is_held;              /* see gsi_control_hold */
    bool may_have_changed;     /* by the last step that ended */
    double asked_s;            /* see gsi_control_asked_s */
    bool stream_was_requested; /* before the step had to start over */
    uint64_t stream_since_ms;  /* since when a stream that is on has been awaited, or 0 */
    uint64_t stream_describe_ms;
};

enum gsi_next {
    GSI_NEXT_WAIT, /* also after failing the task */
    GSI_NEXT_SEND,
    GSI_NEXT_DONE,
};

/* One kind of change to a table. */
struct gsi_table_change {
    enum gsi_op op;
    bool table_may_be_gone; /* `judge` then gets NULL for a missing table, and sees one that is DELETING */
    enum gsi_next (*judge)(struct gsi_control *control, const struct gsi_table *table);
    /* A new request, to which the loop adds TableName. NULL if that is all it takes. */
    json_t *(*request)(struct gsi_control *control, const struct gsi_table *table);
    /* Sees a final refusal first, and may add advice. The step fails if it returns WAIT. May be NULL. */
    enum gsi_next (*on_refusal)(struct gsi_control *control, const struct gsi_table *table,
                                struct gsi_error *error);
};

/* A step that returns true once. */
bool gsi_converge(struct gsi_control *control, const struct gsi_table_change *change, const void *wanted,
                  struct gsi_table **table);

/* Describes the table, as a step. Leaves `*table` NULL if there is no such table. */
bool gsi_converge_describe(struct gsi_control *control, struct gsi_table **table);

/* Whether the request was accepted at least this long ago. */
bool gsi_converge_accepted_for(const struct gsi_control *control, uint64_t duration_ms);
bool gsi_converge_may_be_changing(const struct gsi_control *control);

#endif
