/* Differences that no record has explained yet. They go on trial in batches: a batch waits for records that
 * explain it, and its keys are then reconciled again. What still differs in the same way is someone else's.
 */
#ifndef GSI_REPLICATE_TRIAL_H
#define GSI_REPLICATE_TRIAL_H

#include "replicate/unexplained.h"

/* It starts zeroed. Each position is the stream's, from before the records that could explain those
 * differences. */
struct gsi_trial {
    struct gsi_unexplained waiting; /* for the next batch */
    json_t *waiting_position;

    struct gsi_unexplained batch;
    json_t *position;
    enum { GSI_TRIAL_NONE, GSI_TRIAL_AWAITING_RECORDS, GSI_TRIAL_READING, GSI_TRIAL_RETRYING } stage;
    uint64_t until_ms;
    uint64_t drain;
    uint64_t finished; /* counts batches */
};

/* What a trial needs of the replication. */
struct gsi_trial_context {
    struct gsi_task *task;
    uint64_t patience_ms;
    bool has_read_all;      /* no more records can come */
    uint64_t applied_drain; /* the last that is complete */
    uint64_t (*begin_drain)(void *user);
    void (*retry)(void *user, const struct gsi_unexplained_entry *entry);
    void *user;
};

/* Keeps the difference for a trial, with the stream at `position`. False if it has had its trial, and lost.
 */
bool gsi_trial_add(struct gsi_trial *trial, const struct gsi_key_difference *found, bool has_arrived,
                   json_t *position);

void gsi_trial_explain(struct gsi_trial *trial, struct gsi_explanation explanation);

/* Call between rounds. */
void gsi_trial_tend(struct gsi_trial *trial, const struct gsi_trial_context *context);

/* The batches that are under way or waiting: 0, 1 or 2. */
static inline unsigned gsi_trial_open_batches(const struct gsi_trial *trial)
{
    return (trial->stage != GSI_TRIAL_NONE) + (trial->waiting.entries.size != 0);
}

/* The position that a checkpoint may not pass, or NULL. Borrowed. */
static inline json_t *gsi_trial_position(const struct gsi_trial *trial)
{
    return trial->position ? trial->position : trial->waiting_position;
}

/* For when another stream is read. */
void gsi_trial_forget_positions(struct gsi_trial *trial);
void gsi_trial_free(struct gsi_trial *trial);

#endif
