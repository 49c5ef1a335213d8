/* What the flows of a rebuild work on: its state, and the jobs that are under way.
 *
 * A gap in either stream, or someone else's write to the target, becomes an event, and the machine starts
 * again from the saved state. So there is one way to deal with each, whether it happened during a run or
 * between two. */
#ifndef GSI_REBUILD_CONTEXT_H
#define GSI_REBUILD_CONTEXT_H

#include "rebuild/lookup.h"
#include "replicate/audit.h"
#include "table/capacity.h"
#include "table/scaling.h"

/* run->data of every machine of a rebuild, or the first member of it. */
struct gsi_rebuild {
    struct gsi_rebuild_lookup lookup; /* without the lease */
    struct gsi_rebuild_state state;   /* under the lease; at GSI_STAGE_NONE until then */

    /* Each is NULL until a phase starts it. */
    struct gsi_copier *copier;
    struct gsi_replication *replication;
    struct gsi_target_watch *watch;
    struct gsi_verifier *comparison; /* the latest */
    struct gsi_audit *audit;
    struct gsi_capacity *capacity;
    struct gsi_scaling *scaling;

    enum gsi_replication_mode mode;  /* the replication's */
    bool skips_history;              /* the target's stream was on before the watch that is about to begin */
    bool watch_proved;               /* the watch was read to its end, and showed no foreign write */
    uint64_t earlier_writes_land_ms; /* those of other runs */
    bool tolerates_source_gap;       /* the flow deals with one itself, so the machine does not start again */
    uint64_t journal_revision;       /* of the save that the next writes wait for, or 0 */
};

static inline struct gsi_rebuild *gsi_rebuild_of(const struct gsi_run *run)
{
    return run->data;
}

static inline struct gsi_rebuild_state *gsi_state_of(const struct gsi_run *run)
{
    return &gsi_rebuild_of(run)->state;
}

static inline bool gsi_rebuild_is_live(const struct gsi_run *run)
{
    return gsi_state_of(run)->live;
}

static inline bool gsi_rebuild_is_offline(const struct gsi_run *run)
{
    return !gsi_state_of(run)->live;
}

/* Applies an event as gsi_rebuild_state_apply does. An illegal one fails the task. */
bool gsi_rebuild_note(struct gsi_run *run, enum gsi_rebuild_event event, json_t *detail);

/* A step: applies the event, and waits until the state is saved. */
bool gsi_rebuild_advance(struct gsi_run *run, enum gsi_rebuild_event event);

/* Makes the replication, held, and has it read the recorded stream if that is still on. */
void gsi_rebuild_start_replication(struct gsi_run *run, enum gsi_replication_mode mode);
void gsi_rebuild_set_mode(struct gsi_run *run, enum gsi_replication_mode mode);

/* The recorded stream of the source; one without an ARN if it is no longer the table's. */
struct gsi_source_stream gsi_rebuild_source_stream(const struct gsi_run *run);

/* Another run's writes may land for this long yet. */
void gsi_rebuild_expect_late_writes(struct gsi_run *run, uint64_t duration_ms);

/* A step: waits until no write of any run that got no answer can still land. */
bool gsi_rebuild_await_late_writes(struct gsi_run *run);

/* A step: compares the tables, and reports the figures. Of `spec`, the route is filled in. */
bool gsi_rebuild_compare(struct gsi_run *run, struct gsi_verifier_spec spec);

/* The result of the latest comparison. */
static inline const struct gsi_verification *gsi_rebuild_found(const struct gsi_run *run)
{
    return gsi_verifier_result(gsi_rebuild_of(run)->comparison);
}

/* Takes the jobs' progress into the state, and cancels them. */
void gsi_rebuild_stop_jobs(struct gsi_run *run);

/* The hooks of a machine. */
void gsi_rebuild_tend(struct gsi_run *run);
void gsi_rebuild_progress(struct gsi_run *run, struct gsi_progress *progress);
void gsi_rebuild_checkpoint(struct gsi_run *run);
void gsi_rebuild_conclude(struct gsi_run *run);
void gsi_rebuild_release(struct gsi_run *run);

#define GSI_REBUILD_MACHINE(its_flow, data_type, tend_hook)                                   \
    {                                                                                         \
        its_flow, sizeof(data_type), tend_hook, gsi_rebuild_progress, gsi_rebuild_checkpoint, \
            gsi_rebuild_conclude, gsi_rebuild_release                                         \
    }

#endif
