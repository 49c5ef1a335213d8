/* A run, as its state machine sees it.
 *
 * A flow is a table of phases that ends with an empty row. The driver steps the current phase on every
 * wake-up, and moves on when it returns true. A machine is a flow with the data and hooks that it needs. */
#ifndef GSI_ENGINE_RUN_H
#define GSI_ENGINE_RUN_H

#include <addgsi/run.h>

#include "dataio/mapping.h"
#include "dataio/probe.h"
#include "dataio/problem_list.h"
#include "plan/plan.h"
#include "request/request.h"
#include "state/store.h"
#include "table/control.h"
#include "table/settings.h"

struct gsi_phase {
    const char *name; /* users see it; NULL keeps the name of the phase before */
    bool (*step)(struct gsi_run *run);
    bool (*applies)(const struct gsi_run *run); /* asked on arrival; NULL for always */
    const struct gsi_phase *flow;               /* in place of a name and a step: goes through that flow */
    const char *starts_over; /* if a later run must do it all again: what it does, as in "too short to ..." */
};

/* What a run does when it is ordered to pause. */
enum gsi_pausing {
    GSI_PAUSE_HOLDS,
    GSI_PAUSE_STOPS,    /* what it has checked would go stale, so it ends */
    GSI_PAUSE_DECLINED, /* it cannot wait, but an abort stops it */
    GSI_PAUSE_AND_ABORT_DECLINED,
};

struct gsi_machine {
    const struct gsi_phase *flow;
    size_t data_size; /* of run->data, which starts zeroed */

    /* Each may be NULL. */
    void (*tend)(struct gsi_run *run); /* steps work that spans phases, before each phase step */
    void (*progress)(struct gsi_run *run,
                     struct gsi_progress *progress); /* items, total, percent and lag; or all of it */
    void (*checkpoint)(struct gsi_run *run); /* updates run->record's document, every second and at the end */
    void (*conclude)(struct gsi_run *run);   /* completes the report; task.error holds the outcome */
    void (*release)(struct gsi_run *run);    /* frees what run->data holds */
    /* A step, for a run that has failed or been stopped: takes back what must not be left standing. It has
     * half a minute, and task.error is clear meanwhile. */
    bool (*undo)(struct gsi_run *run, enum gsi_code outcome);
    enum gsi_pausing (*pausing)(const struct gsi_run *run); /* NULL for GSI_PAUSE_HOLDS */
    void (*on_pause)(struct gsi_run *run, bool paused);     /* when a pause begins, and when it ends */
    uint64_t undo_ms;                                       /* if not 0, in place of that half minute */
    bool relays_progress; /* it shows its children's, and has none of its own */
};

/* One of the run's two tables. The run frees all of it. */
struct gsi_table_handle {
    char label[GSI_LABEL_BYTES]; /* for messages, also while there is no description */
    struct gsi_client *client;
    struct gsi_control *control;
    struct gsi_table *table; /* the latest description */
    struct gsi_settings *settings;
    struct gsi_paced_table *paced;
    struct gsi_probe probe;
    bool described; /* while the other table's description is awaited */
};

/* What a machine, mostly through the functions below, asks of the driver. */
struct gsi_run_control {
    gsi_event_fn *on_event;
    void *user;
    const struct gsi_machine *machine;
    const struct gsi_machine *next_machine;
    bool succeeded;
    bool must_finish; /* a stop would leave the application waiting, so a request for one waits a little */
    uint64_t began_ms;
    uint64_t stop_ms; /* by the time limit; UINT64_MAX without one */
    unsigned restarts;
    unsigned troubles; /* recent restarts because something went wrong */
    uint64_t restarted_ms;
    char *question;
    enum { GSI_NOT_ASKED, GSI_ASKED, GSI_CONSENTED, GSI_DECLINED } consent;
    struct gsi_child_run *children; /* those at work: child_run.h */
    const char *state; /* of the work, as a report would give it; NULL until that begins. See hook.h */
    const char *phase_name;
    char *renamed_phase; /* see gsi_run_rename_phase */
    struct gsi_phase_progress {
        uint64_t began_ms;
        uint64_t awaited_revision;
        bool stepped;
        bool repeats_flow;
    } phase;
};

struct gsi_run {
    struct gsi_task task;
    struct gsi_request *request;
    struct gsi_table_handle source; /* has a client and a control from the start, if the request names it */
    struct gsi_table_handle target; /* has a client likewise: the source's, unless the request has another */
    struct gsi_route route;         /* between the two, once set by gsi_tables_route */
    struct gsi_unwritten unwritten;
    struct gsi_plan *plan;
    const char *fallback;       /* why the service could not add a GSI in place: plan again, as a rebuild */
    const char *resume_options; /* what the same command needs besides, to do all that is left; or NULL */
    bool overwrite_spent;       /* --overwrite covers only the writes made before this run began */
    uint64_t earlier_writes_land_ms; /* see late_writes.h */

    struct gsi_store *store;
    struct gsi_store *target_store; /* see gsi_run_target_store */
    struct gsi_record *record;      /* the driver tends, saves and releases it */
    struct gsi_record *pointer;     /* while gsi_pointer_put is at work */
    struct gsi_shares *shares;
    struct gsi_steering *steering;
    struct gsi_hooks *hooks;

    json_t *report;
    void *data;
    struct gsi_run_control control;
};

/* These three take effect when the current step returns. They return true, for use in its last line. */
bool gsi_run_switch(struct gsi_run *run, const struct gsi_machine *machine);
/* Goes back to the first row of the flow that holds the current phase. */
bool gsi_run_repeat_flow(struct gsi_run *run);
bool gsi_run_succeed(struct gsi_run *run);

/* Takes a checkpoint and starts the machine again from it, as a new run would, but keeping the lease. Fails
 * the task, giving `why`, if that keeps happening. `why` is NULL where nothing has gone wrong. */
void gsi_run_restart(struct gsi_run *run, const char *why);

/* Shows the current phase under a name that no flow has. Copies it. */
void gsi_run_rename_phase(struct gsi_run *run, const char *name);

/* Whether this is the first call of the current phase's step. */
static inline bool gsi_run_phase_begins(const struct gsi_run *run)
{
    return !run->control.phase.stepped;
}

/* A step that stays true. */
bool gsi_run_phase_has_lasted(struct gsi_run *run, uint64_t duration_ms);

/* Has the machine update the record's document, and starts saving it. Returns what gsi_record_save does. */
uint64_t gsi_run_checkpoint(struct gsi_run *run);

/* Brings the next regular checkpoint forward, as far as the size of the state allows. */
void gsi_run_checkpoint_soon(struct gsi_run *run);

/* A step that stays true: takes one checkpoint for the current phase, and waits until that is durable. */
bool gsi_run_save(struct gsi_run *run);

/* For work that a later run would start over. If the time limit has stopped it although it had most of the
 * run, the next would fare the same: this turns the stop into a failure, "too short to `what`". */
void gsi_run_fail_if_too_short(struct gsi_run *run, uint64_t began_ms, const char *what);

/* Sets run->store, if it is not set. `location` is the default for --state. */
bool gsi_run_use_store(struct gsi_run *run, const char *location);

/* Where commands on the target look for state: run->store, or its namesake in the target's place. */
struct gsi_store *gsi_run_target_store(struct gsi_run *run);

/* Sets run->store and run->record, if they are not set. `location` is the default for --state. */
bool gsi_run_use_record(struct gsi_run *run, const char *location, const char *id);

/* The same, for the record of this `kind` that is tied to the identity of the run's table. */
bool gsi_run_use_table_record(struct gsi_run *run, const char *location, const char *kind);

/* For work that needs no home folder: whether the task has failed only because the default files cannot be
 * used. If so, this takes the failure back. */
bool gsi_run_does_without_files(struct gsi_run *run);

/* Leaves the run without a record or a store. */
void gsi_run_drop_record(struct gsi_run *run);

/* The same as a step that returns true once, having released the record. */
bool gsi_run_leave_record(struct gsi_run *run);

/* The document of run->record, or NULL. */
static inline json_t *gsi_run_document(const struct gsi_run *run)
{
    return run->record ? gsi_record_document(run->record) : NULL;
}

/* A step: true with --yes, or once the caller consents. Fails the task with GSI_E_CONSENT if it declines. */
bool gsi_run_consent(struct gsi_run *run, const char *format, ...) GSI_PRINTF(2, 3);

void gsi_run_emit(struct gsi_run *run, struct gsi_event event);
/* Emits an event that carries the report as it stands. */
void gsi_run_emit_report(struct gsi_run *run, enum gsi_event_kind kind, const struct gsi_error *error);

/* Whether the target is in another account or Region, or at another endpoint. */
static inline bool gsi_run_has_two_places(const struct gsi_run *run)
{
    return run->target.client != run->source.client;
}

/* The run's table without any ARN around it. */
const char *gsi_run_table_name(const struct gsi_run *run);

#endif
