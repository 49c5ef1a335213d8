/* The loop behind every step of table/control.h: describe, compare with the goal, then send or wait.
 *
 * CreateTable and UpdateTable have no idempotency token, and descriptions lag. So neither a reply nor a
 * conflict ends the loop: only a description that shows the goal does. */
#ifndef GSI_TABLE_CONVERGE_H
#define GSI_TABLE_CONVERGE_H

#include "table/control.h"

/* One step's progress. It is zeroed when the step ends. */
struct gsi_converge_progress {
    uint64_t since_ms;      /* of the start, or of the acceptance: polls slow down from here */
    uint64_t look_ms;       /* when to describe next */
    uint64_t accepted_ms;   /* 0 until the service has accepted the request */
    uint64_t missing_ms;    /* since when the table has not been found, or 0 */
    uint64_t refused_ms;    /* since when requests were refused with nothing to show for it, or 0 */
    uint64_t resend_ms;     /* no request goes before this */
    uint64_t index_seen_ms; /* when an awaited index was last described, or 0 */
    bool untagged;          /* CreateTable was denied with tags */
    bool unanswered;        /* some attempt of some request may have been applied */
    bool doubtful;          /* the request failed for good, but an attempt of it may have been applied */
    bool told;              /* the user knows why the step waits */
};

struct gsi_control {
    struct gsi_client *client;
    struct gsi_task *task;
    char *name;
    struct gsi_call look;
    struct gsi_call change;
    struct gsi_converge_progress progress;
    uint64_t stream_since_ms; /* since when a stream that is on has been awaited, or 0 */
    uint64_t stream_look_ms;
};

enum gsi_converge_action {
    GSI_CONVERGE_WAIT, /* also after failing the task */
    GSI_CONVERGE_SEND,
    GSI_CONVERGE_DONE,
};

struct gsi_goal {
    enum gsi_op op;
    bool table_may_be_gone; /* `judge` then gets NULL for a missing table, and one that is being deleted */
    enum gsi_converge_action (*judge)(struct gsi_control *control, const struct gsi_table *table, void *user);
    json_t *(*request)(struct gsi_control *control, const struct gsi_table *table, void *user);
    /* Sees a final refusal first, and may add advice. Unless it says to send again or to end, the step fails.
     * May be NULL. */
    enum gsi_converge_action (*on_refusal)(struct gsi_control *control, const struct gsi_table *table,
                                           struct gsi_error *error, void *user);
};

/* A step that returns true once. */
bool gsi_converge(struct gsi_control *control, const struct gsi_goal *goal, void *user,
                  struct gsi_table **table);

/* Whether the request was accepted at least this long ago. */
bool gsi_converge_accepted_for(const struct gsi_control *control, uint64_t duration_ms);

/* The first GSI that is not ACTIVE, or NULL. */
const struct gsi_index *gsi_table_changing_index(const struct gsi_table *table);

/* Whether the table and all of its GSIs are ACTIVE. */
bool gsi_table_is_idle(const struct gsi_table *table);

/* When to ask again about something that has been awaited since `since_ms`. */
uint64_t gsi_converge_next_poll_ms(const struct gsi_task *task, uint64_t since_ms);

#endif
