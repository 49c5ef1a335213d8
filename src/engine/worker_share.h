/* --shard I/N: a job split into shares, one for each worker. Copy, rebuild, derive and verify use this.
 *
 * A job has one record. The first worker to take its lease prepares the job and enters N there; from then on
 * workers only read it, and each works under a record and a lease of its own. The same command without
 * --shard takes the job's lease again, and requires all N.
 *
 * The functions that return bool and take no const are steps that stay true. */
#ifndef GSI_ENGINE_WORKER_SHARE_H
#define GSI_ENGINE_WORKER_SHARE_H

#include "engine/run.h"

/* The record shards#TABLE leads to the latest split job on that table. */
#define GSI_SHARES_POINTER "shards"

enum { GSI_SHARES_AT_ONCE = 16 };

/* Makes run->record the job's. A run that is not a worker, or is the first, then holds its lease. `location`
 * is the default for --state. Fails if the job was begun with another N. */
bool gsi_shares_open(struct gsi_run *run, const char *location, const char *id);

static inline bool gsi_run_is_worker(const struct gsi_run *run)
{
    return run->request->share.count != 0;
}

/* Whether a worker has prepared the job in run->record. */
bool gsi_shares_prepared(const struct gsi_run *run);

/* The same, for a job's document that was only read. */
bool gsi_shares_are_in(const json_t *job);

/* A reading of every share's record, without the leases. It starts zeroed. */
struct gsi_share_walk {
    struct gsi_record *reading[GSI_SHARES_AT_ONCE];
    unsigned done;
};

/* Gives `visit` the record of each share of the job, which has been read, in order. */
bool gsi_shares_walk(struct gsi_share_walk *walk, struct gsi_store *store, const char *job_id,
                     const json_t *job, void (*visit)(void *user, const struct gsi_record *share),
                     void *user);
void gsi_share_walk_free(struct gsi_share_walk *walk);

/* Empties the job's document but for what this file keeps there, so that its owner can write the rest. */
void gsi_shares_clear_job(json_t *document);

/* The same, and marks the job as finished, so that a worker that comes late does nothing. */
void gsi_shares_close_job(json_t *document);

/* For a worker: saves and releases the job's record, and takes its own in its place as run->record. */
bool gsi_shares_enter(struct gsi_run *run);

/* Whether run->record is a worker's own; and whether that worker has done its share. */
bool gsi_shares_entered(const struct gsi_run *run);
bool gsi_shares_finished(const struct gsi_run *run);

/* Notes a worker's count of items, for status. Does nothing in any other run. */
void gsi_shares_count(struct gsi_run *run, uint64_t items);

/* Saves the share as finished, and reports the run as unverified. */
bool gsi_shares_finish(struct gsi_run *run);

typedef void gsi_share_fn(struct gsi_run *run, const json_t *document, void *user);

/* For a run that is not a worker: fails with GSI_E_REFUSED unless all have finished. `on_share`, if given,
 * gets the document of each. */
bool gsi_shares_gather(struct gsi_run *run, gsi_share_fn *on_share, void *user);

/* For a run that holds the lease of the job with this id: fails with GSI_E_REFUSED if a worker is running.
 * None starts until the lease is given up. It returns true once. */
bool gsi_shares_await_idle(struct gsi_run *run, const char *job_id);

/* For status: lists the shares of the latest split job on the run's table, if that is still open. */
bool gsi_shares_report(struct gsi_run *run, struct gsi_store *store);

void gsi_shares_free(struct gsi_shares *shares);

#endif
