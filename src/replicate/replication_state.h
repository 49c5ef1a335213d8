/* What replication.c and write_rules.c share. */
#ifndef GSI_REPLICATE_REPLICATION_STATE_H
#define GSI_REPLICATE_REPLICATION_STATE_H

#include "replicate/activity.h"
#include "replicate/backlog.h"
#include "replicate/doubts.h"
#include "replicate/reconciler.h"
#include "replicate/replication_spec.h"
#include "replicate/trial.h"
#include "stream/stream.h"

/* How far the reading has come. */
struct gsi_milestone {
    uint64_t drain;   /* the id of the last drain that a finished sweep served */
    double through_s; /* see gsi_stream_read_through_s */
};

struct gsi_replication {
    struct gsi_replication_spec spec;
    struct gsi_task *task;
    struct gsi_client *client;
    struct gsi_change_reader reader;
    struct gsi_reconciler *reconciler;
    struct gsi_target_watch *watch;
    struct gsi_activity activity;
    uint64_t trust_ends_ms; /* see gsi_replication_end_trust */

    struct gsi_stream *stream;
    uint64_t sweep_drain; /* the id that the sweep under way serves, or 0 */
    uint64_t read_drain;
    bool ending;           /* the stream is about to be turned off */
    bool last_sweep_begun; /* once it has reached the stream's end, there is nothing more to ask */

    bool writes_image; /* for the change that is being read, in place of reading its key */
    struct gsi_backlog waiting;
    struct gsi_doubts doubts;

    bool held;
    enum { NO_ROUND, ROUND_TAKEN, ROUND_BEGUN } round_stage;
    bool round_was_full;
    bool round_has_work;
    uint64_t busy_rounds;
    struct gsi_backlog taken; /* by the round */
    uint64_t round_ms;        /* when the round took its keys, or when the last one ended */
    struct gsi_milestone round;
    json_t *round_position;
    uint64_t position_ms; /* when a round last took a position */
    struct gsi_milestone applied;
    json_t *position;

    struct gsi_trial trial;
    struct gsi_problem_list withheld;
    bool overflowed; /* the trial had no room for some differences */

    uint64_t asked_drain;
    uint64_t awaited_drain;  /* by gsi_replication_drain, or 0 */
    uint64_t awaited_trials; /* by gsi_replication_settle, or 0 */
};

#endif
