/* What the flows of a rebuild work on: its state, and the jobs that are under way. */
#ifndef GSI_REBUILD_CONTEXT_H
#define GSI_REBUILD_CONTEXT_H

#include "compare/index_count.h"
#include "compare/snapshot.h"
#include "net/process.h"
#include "rebuild/lookup.h"
#include "replicate/audit.h"
#include "stream/stream.h"
#include "table/capacity.h"
#include "table/fence_probe.h"
#include "table/metrics.h"
#include "table/optional_calls.h"
#include "table/quota.h"
#include "table/replicas.h"
#include "table/scaling.h"
#include "table/traffic.h"

/* What a run has under way with the two tables' fences: see fences.h and window.h. */
struct gsi_fences {
    struct gsi_policy_editor *source, *target;
    struct gsi_fence_probe probe;
    enum gsi_fence_verdict verdict; /* of the last probe */
    uint64_t next_probe_ms;
    uint64_t next_poll_ms;
    double read_s;  /* when the target's policy was last known to be fresh, or 0 */
    bool polls;     /* the run relies on the policies, so it looks at them every few seconds */
    bool disturbed; /* someone else has changed one */

    enum gsi_window_stage {
        GSI_WINDOW_NONE, /* this run holds none, whatever the state says */
        GSI_WINDOW_SETTING,
        GSI_WINDOW_STANDING,
        GSI_WINDOW_EXTENDING,
        GSI_WINDOW_COMMITTING,
        GSI_WINDOW_COMMITTED,
        GSI_WINDOW_WITHDRAWING,
        GSI_WINDOW_WITHDRAWN,
    } window_stage;
    double first_attempt_s; /* to set the window */
    bool may_be_committed;  /* the source's half of the commit has been sent */
    bool inherited_commit;  /* an earlier run committed, so the application may have moved since */
    bool stream_untouched;  /* the source's is marked as closing, but no run has asked for that yet */
    bool stream_stays_on;   /* DynamoDB has refused to turn off the source's */
    int64_t next_lapse_s;   /* while extending */
    double closed_s;        /* when probes first found the source closed */
    struct gsi_write_deadline deadline;
};

/* What a run has under way for --load and --defer-indexes. */
struct gsi_loading {
    /* provision.h */
    struct gsi_quota quota;
    bool raising;                /* the capacity, again, during the copy */
    bool lowering, lowered;      /* by the undo hook */
    uint64_t unsettled_until_ms; /* until when a description may miss this run's change of capacity, or 0 */

    /* deferred_indexes.h */
    struct gsi_index_list indexes;
    size_t indexes_built;
    struct gsi_metrics *backfill;
    struct gsi_index_count *count;
    uint64_t count_due_ms; /* for a checkpoint */

    /* through_s3.h */
    struct gsi_stream *stream;
    struct gsi_transfer *transfer;
    bool importing;        /* the transfer is the import, and not the export */
    bool resumed_transfer; /* an earlier run may have requested it */
};

/* run->data of every machine of a rebuild, or the first member of it. */
struct gsi_rebuild {
    struct gsi_rebuild_lookup lookup; /* without the lease */
    struct gsi_rebuild_state state;   /* under the lease; at GSI_STAGE_NONE until then */

    struct gsi_fences fences;
    struct gsi_settings *settings; /* the source's, on their way to the target */

    /* Each is NULL until a phase starts it. */
    struct gsi_copier *copier;
    struct gsi_replication *replication;
    struct gsi_target_watch *watch;
    struct gsi_verifier *comparison; /* the latest */
    struct gsi_audit *audit;
    struct gsi_snapshot *snapshot; /* of the target, across a change of watches */
    struct gsi_capacity *capacity;
    struct gsi_scaling *scaling;
    struct gsi_process *switch_command;
    struct gsi_record *outside_proof;
    struct gsi_optional_calls last_stream; /* describe the one that the source had before */
    struct gsi_legacy_check legacy;
    struct gsi_traffic traffic; /* for one phase at a time */
    struct gsi_loading loading;

    bool skips_history;        /* the target's stream was on before the watch that is about to begin */
    bool watch_proved;         /* the watch was read to its end, and showed no foreign write */
    bool stream_proved;        /* the source's stream was read to its end */
    bool compared_quiet;       /* a whole comparison, made after the source went quiet, found no difference */
    bool tolerates_source_gap; /* the flow deals with the gap, so the machine does not start again */
    uint64_t describe_ms;      /* when a phase that doubts the target's description next asks for it */
    uint64_t drain_ms;         /* how long the last drain before a cutover's window took */
    int64_t earlier_creation_s; /* when an earlier run asked for the target, or 0 */
    uint64_t intent_revision;   /* of the save that this run's request for a stream waits for, or 0 */
    uint64_t journal_revision;  /* of the save that the next writes wait for, or 0 */
};

static inline struct gsi_rebuild *gsi_rebuild_of(const struct gsi_run *run)
{
    return run->data;
}

static inline struct gsi_rebuild_state *gsi_state_of(const struct gsi_run *run)
{
    return &gsi_rebuild_of(run)->state;
}

static inline bool gsi_rebuild_is_copying(const struct gsi_run *run)
{
    return gsi_state_of(run)->stage == GSI_STAGE_COPYING;
}

static inline bool gsi_rebuild_is_verifying(const struct gsi_run *run)
{
    return gsi_state_of(run)->stage == GSI_STAGE_VERIFYING;
}

static inline bool gsi_rebuild_is_before_cutover(const struct gsi_run *run)
{
    return !gsi_rebuild_is_cut_over(gsi_state_of(run));
}

static inline bool gsi_rebuild_is_live(const struct gsi_run *run)
{
    return gsi_state_of(run)->live;
}

static inline bool gsi_rebuild_is_offline(const struct gsi_run *run)
{
    return !gsi_state_of(run)->live;
}

static inline bool gsi_rebuild_is_fenced(const struct gsi_run *run)
{
    return gsi_state_of(run)->fences.token != NULL;
}

static inline bool gsi_rebuild_is_unfenced(const struct gsi_run *run)
{
    return !gsi_rebuild_is_fenced(run);
}

static inline struct gsi_fences *gsi_fences_of(const struct gsi_run *run)
{
    return &gsi_rebuild_of(run)->fences;
}

static inline struct gsi_loading *gsi_loading_of(const struct gsi_run *run)
{
    return &gsi_rebuild_of(run)->loading;
}

/* A cutover can be finished after its source has been deleted. */
static inline bool gsi_rebuild_has_source(const struct gsi_run *run)
{
    return run->source.table != NULL;
}

/* By the clock of the source's service, as are the times of a window. */
static inline double gsi_rebuild_now_s(const struct gsi_run *run)
{
    return gsi_client_time(run->source.client);
}

/* Applies an event as gsi_rebuild_state_apply does. An illegal one fails the task. */
bool gsi_rebuild_note(struct gsi_run *run, enum gsi_rebuild_event event, json_t *detail);

/* GSI_ON_COMPARED_EQUAL, with the figures that the report has. */
bool gsi_rebuild_note_equal(struct gsi_run *run);

/* A step: applies the event, and waits until the state is saved. */
bool gsi_rebuild_advance(struct gsi_run *run, enum gsi_rebuild_event event);

/* Phases that write and remove the target's pointer (lookup.h), which keeps other changes away from that
 * table. In a move, the target must be tied first. */
bool gsi_rebuild_claim_target(struct gsi_run *run);
bool gsi_rebuild_unclaim_target(struct gsi_run *run);

/* A step: whether gsi_rebuild_now_s has reached that time. */
bool gsi_rebuild_time_reached(struct gsi_run *run, double at_s);

/* How long a difference waits for a record that explains it. A time limit shortens the wait, or a short run
 * would never reach its verdict. */
uint64_t gsi_rebuild_record_patience_ms(const struct gsi_run *run);

/* Makes the replication, held, and has it read the recorded stream if that is still on. */
void gsi_rebuild_start_replication(struct gsi_run *run, enum gsi_replication_mode mode);

/* Old images show which items of the target are ours. */
#define GSI_OWN_VIEW "NEW_AND_OLD_IMAGES"

/* The recorded stream of the source. It has no ARN if it is no longer the table's, unless it was turned off
 * behind a fence that still stands. */
struct gsi_source_stream gsi_rebuild_source_stream(const struct gsi_run *run);

/* A step of the latest comparison. At its end, signed items count as rejected although the target has them,
 * as it does after an import. */
bool gsi_rebuild_step_comparison(struct gsi_run *run);

/* A step: compares the tables, and reports the figures. Of `spec`, the route is filled in. */
bool gsi_rebuild_compare(struct gsi_run *run, struct gsi_verifier_spec spec);

/* The result of the latest comparison. */
static inline const struct gsi_verification *gsi_rebuild_found(const struct gsi_run *run)
{
    return gsi_verifier_result(gsi_rebuild_of(run)->comparison);
}

/* Takes the jobs' progress into the state, and cancels them. */
void gsi_rebuild_stop_jobs(struct gsi_run *run);

/* The parts of gsi_rebuild_stop_jobs, for the hooks. */
void gsi_rebuild_record_progress(struct gsi_run *run);
void gsi_rebuild_report_replication(struct gsi_run *run);
void gsi_rebuild_free_jobs(struct gsi_rebuild *rebuild);

#endif
