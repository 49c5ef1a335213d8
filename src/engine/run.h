/* A run as its state machines see it.
 *
 * A machine is a table of phases. The driver steps the current phase on every wake-up and moves on when it
 * returns true. Success, failure, a time limit and a cancellation all leave by the same way: writes are
 * halted and drained, the machine adds its checkpoint, the lease is released, and the report goes out. */
#ifndef GSI_ENGINE_RUN_H
#define GSI_ENGINE_RUN_H

#include "dataio/paced_table.h"
#include "dataio/problem_list.h"
#include "plan/plan.h"
#include "request/request.h"
#include "state/store.h"
#include "table/control.h"
#include "table/settings.h"

struct gsi_phase {
    const char *name; /* users see it; neighbours with the same name count as one */
    bool (*step)(struct gsi_run *run);
    bool (*applies)(const struct gsi_run *run); /* asked on arrival; NULL for always */
    const char *starts_over; /* if a later run must do it all again: what it does, as in "too short to ..." */
};

struct gsi_machine {
    const struct gsi_phase *phases;
    size_t phase_count;
    size_t data_size; /* of run->data, which starts zeroed */

    /* Each may be NULL. */
    void (*tend)(struct gsi_run *run); /* steps work that spans phases, before each phase step */
    void (*progress)(struct gsi_run *run, struct gsi_progress *progress); /* items, total, percent and lag */
    void (*checkpoint)(struct gsi_run *run); /* updates run->record's document, every second and at the end */
    void (*conclude)(struct gsi_run *run);   /* last words for the report; task.error holds the outcome */
    void (*release)(struct gsi_run *run);    /* frees what run->data holds */
};

/* One of the run's two tables. The run frees all of it. */
struct gsi_table_handle {
    struct gsi_client *client;
    struct gsi_control *control;
    struct gsi_table *table; /* the latest description */
    struct gsi_settings *settings;
    struct gsi_paced_table *paced;
};

struct gsi_run {
    struct gsi_task task;
    struct gsi_request *request;
    struct gsi_table_handle
        source; /* client and control are set from the start, if the request names a table */
    struct gsi_table_handle target; /* its client likewise: the source's, unless the request has another */
    struct gsi_plan *plan;
    const char *fallback;       /* why the service could not add a GSI in place: plan again, as a rebuild */
    const char *resume_options; /* what the same command needs besides, to do all that is left; or NULL */

    struct gsi_store *store;
    struct gsi_record *record; /* the driver tends, saves and releases it */
    struct gsi_ledger *ledger;
    struct gsi_sharing *sharing;
    bool overwrite_spent; /* --overwrite answers for what a run finds at its start, not for later writes */

    json_t *report;
    void *data;
    struct gsi_driver *driver;
};

extern const struct gsi_machine gsi_inspect_machine; /* plan, and the start of apply */
extern const struct gsi_machine gsi_in_place_machine;
extern const struct gsi_machine gsi_cancel_index_machine;
extern const struct gsi_machine gsi_schema_machine;
extern const struct gsi_machine gsi_rebuild_machine; /* carries out run->plan, in whichever standing */
extern const struct gsi_machine gsi_sync_machine;
extern const struct gsi_machine gsi_cutover_machine;
extern const struct gsi_machine gsi_abort_machine;
extern const struct gsi_machine gsi_status_machine;
extern const struct gsi_machine gsi_copy_machine;
extern const struct gsi_machine gsi_verify_machine;

/* These three take effect when the current step returns. They return true, for use in its last line. */
bool gsi_run_switch(struct gsi_run *run, const struct gsi_machine *machine);
/* Goes on at the phase with this step, forwards or back, if it applies, or else at the next that does. */
bool gsi_run_jump(struct gsi_run *run, bool (*step)(struct gsi_run *run));
bool gsi_run_succeed(struct gsi_run *run);

/* Starts the current machine again from its saved state, as a new run would, but keeping the lease. Fails the
 * task, giving `why`, if that keeps happening. */
void gsi_run_restart(struct gsi_run *run, const char *why);

/* For work that a later run would start over. If the time limit has stopped it although it had most of the
 * run, the next would fare the same: this turns the stop into a failure, "too short to `what`". */
void gsi_run_refuse_to_go_round(struct gsi_run *run, uint64_t began_ms, const char *what);

/* Sets run->store and run->record, if they are not set. `location` is the default for --state. */
bool gsi_run_use_record(struct gsi_run *run, const char *location, const char *id);

/* The document of run->record, or NULL. */
static inline json_t *gsi_run_state(const struct gsi_run *run)
{
    return run->record ? gsi_record_document(run->record) : NULL;
}

/* A step: true with --yes, or once the caller consents. Fails the task with GSI_E_CONSENT if it declines. */
bool gsi_run_consent(struct gsi_run *run, const char *format, ...) GSI_PRINTF(2, 3);

/* Shows the caller the report so far, as the plan. */
void gsi_run_show_plan(struct gsi_run *run);

/* The party's side, made on first use. */
struct gsi_paced_table *gsi_run_paced_table(struct gsi_run *run, struct gsi_table_handle *handle,
                                            enum gsi_role role);

/* The run's table without any ARN around it. */
const char *gsi_run_table_name(const struct gsi_run *run);

#endif
