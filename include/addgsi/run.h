/* Carries out one request on the caller's libuv loop, and reports through events.
 *
 * Every function is for the loop's thread only. The caller ignores SIGPIPE, as with any libuv program.
 * Like libuv, the library aborts when memory runs out. */
#ifndef ADDGSI_RUN_H
#define ADDGSI_RUN_H

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

#include <addgsi/error.h>

struct gsi_request;
struct gsi_run;

enum gsi_level { GSI_DEBUG, GSI_INFO, GSI_WARNING };

/* A negative figure is unknown. */
struct gsi_progress {
    double items;       /* done in this phase, earlier runs included */
    double total_items; /* an estimate */
    double percent;     /* set where the service reports one instead of items */
    double items_per_s;
    double read_units_per_s; /* of both tables together */
    double write_units_per_s;
    double elapsed_s; /* in this phase */
    double eta_s;
    double lag_s;      /* how far the target is behind the source's stream */
    const char *limit; /* what holds the run back, such as "index by-status write capacity", or NULL */

    /* From 1. A phase that reads the items again goes on counting, and its total grows by that pass. */
    unsigned pass;
    double source_read_units_per_s;
    double source_write_units_per_s;
    double target_read_units_per_s; /* unknown where there is only one table */
    double target_write_units_per_s;
};

enum gsi_event_kind {
    GSI_EVENT_PHASE,    /* `phase` began */
    GSI_EVENT_PROGRESS, /* `progress`, a few times a second */
    GSI_EVENT_NOTE,     /* `text` at `level` */
    GSI_EVENT_PLAN,     /* `report` holds the plan that is about to be carried out */
    GSI_EVENT_QUESTION, /* `text` asks for consent; the run waits for gsi_run_answer */
    GSI_EVENT_DONE,     /* `report` and `error`; always the last event */
};

/* Everything in an event is lent for the call. */
struct gsi_event {
    enum gsi_event_kind kind;
    const char *phase; /* the current one, in every event */
    enum gsi_level level;
    const char *text;
    struct gsi_progress progress;
    const char *report;            /* one JSON document: schemas/report.schema.json */
    const struct gsi_error *error; /* NULL on success */
    const char *table; /* in a run on all the tables of a file, the one that the event is about; else NULL */
};

typedef void gsi_event_fn(void *user, struct gsi_run *run, const struct gsi_event *event);

/* Takes over `request`. Events come from the loop, never from inside a call of this API. GSI_EVENT_DONE comes
 * exactly once, also for a request that turns out to be invalid; when that call returns the handle is gone,
 * and the run has nothing left on the loop but handles that are closing. */
struct gsi_run *gsi_run_start(uv_loop_t *loop, struct gsi_request *request, gsi_event_fn *on_event,
                              void *user);

/* Stops cleanly: lets writes in flight finish, saves a checkpoint and gives up the lease. May be repeated. */
void gsi_run_cancel(struct gsi_run *run);

/* Steer the run as the commands pause, resume and pace do, without waiting for it to obey. The order is
 * saved, so it also reaches the other shards, outlasts a restart, and can be undone from elsewhere. `name` is
 * a pace option as for gsi_request_set, such as "max-wcu". */
void gsi_run_pause(struct gsi_run *run);
void gsi_run_resume(struct gsi_run *run);
bool gsi_run_pace(struct gsi_run *run, const char *name, const char *value, struct gsi_error *error);

/* Answers GSI_EVENT_QUESTION, at once or later. */
void gsi_run_answer(struct gsi_run *run, bool consent);

/* The library's version, such as "0.1.0". */
const char *gsi_version(void);

#endif
