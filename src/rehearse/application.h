/* The application of a rehearsal: puts and deletes made-up items, and knows what each has to be in the end.
 *
 * Every write is conditional on the version that the one before left. So a lost write shows even if a later
 * one would have covered it up, and a final scan checks the last of each item. */
#ifndef GSI_REHEARSE_APPLICATION_H
#define GSI_REHEARSE_APPLICATION_H

#include "aws/client.h"
#include "rehearse/made_up.h"

struct gsi_application;

/* Takes over `items`. It writes nothing until it is moved to a table. */
struct gsi_application *gsi_application_new(struct gsi_task *task, struct gsi_made_up_items items);
void gsi_application_free(struct gsi_application *application);

/* What it has met at one table. Times are by that table's service, and 0 for never. */
struct gsi_stay {
    unsigned acknowledged;
    unsigned refused; /* by a resource policy */
    double first_acknowledged_s;
    double last_acknowledged_s;
    double last_accepted_s; /* when the last write that was acknowledged had been sent */
    double first_refused_s;
};

/* A step that stays true: stops writing, and waits for the writes under way. */
bool gsi_application_stop(struct gsi_application *application);

/* Once stopped: begins a stay at this table, which is copied. Items go there in their `derived` form or not.
 */
void gsi_application_move(struct gsi_application *application, struct gsi_client *client,
                          const struct gsi_table *table, bool derived);

/* A step that stays true, after the first move: puts three items in four as fast as it can, and stops. */
bool gsi_application_fill(struct gsi_application *application);

/* Writes ten times a second, or a fifth of that from `calm_ms` until `brisk_ms`. */
void gsi_application_run(struct gsi_application *application, uint64_t calm_ms, uint64_t brisk_ms);

/* For every wake-up. Accepts NULL. Any failure but a resource policy's refusal is the task's. */
void gsi_application_tend(struct gsi_application *application);

struct gsi_stay gsi_application_stay(const struct gsi_application *application);

/* A step that stays true: stops, and compares the table of its stay with what it should hold. */
bool gsi_application_check(struct gsi_application *application);

struct gsi_ledger {
    size_t acknowledged; /* writes, at every table */
    size_t lost;         /* items that were not as their last acknowledged write had left them */
};

struct gsi_ledger gsi_application_ledger(const struct gsi_application *application);

#endif
