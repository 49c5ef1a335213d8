/* --shard I/N, for a copy, a rebuild and a derive alike.
 *
 * A job has one record. The first shard to take its lease prepares the job and enters N there; from then on
 * shards only read it, and each works under a record and a lease of its own. The same command without --shard
 * takes the job's lease again, and requires all N.
 *
 * The functions that return bool and take no const are steps that stay true. */
#ifndef GSI_ENGINE_WORKER_SHARE_H
#define GSI_ENGINE_WORKER_SHARE_H

#include "engine/pointer.h"

/* Makes run->record the job's. A run that is not a shard, or is the first, then holds its lease. `location`
 * is the default for --state. Fails if the job was begun with another N. */
bool gsi_shards_open(struct gsi_run *run, const char *location, const char *id);

/* Whether a shard has prepared the job in run->record. */
bool gsi_shards_prepared(const struct gsi_run *run);

/* For a shard: saves and releases the job's record, and takes its own in its place as run->record. */
bool gsi_shards_enter(struct gsi_run *run);

/* Whether run->record is a shard's own; and whether that shard has done its share. */
bool gsi_shards_entered(const struct gsi_run *run);
bool gsi_shards_finished(const struct gsi_run *run);

/* Notes a shard's count of items, for status. Does nothing in any other run. */
void gsi_shards_count(struct gsi_run *run, uint64_t items);

/* Saves the shard as finished, and reports the run as unverified. */
bool gsi_shards_finish(struct gsi_run *run);

/* For a run that is not a shard: fails with GSI_E_REFUSED unless all have finished. `on_shard`, if given,
 * gets the document of each. */
bool gsi_shards_gather(struct gsi_run *run, void (*on_shard)(struct gsi_run *run, const json_t *document));

/* For status: lists the shards of the latest sharded job on the run's table, if that is still open. */
bool gsi_shards_report(struct gsi_run *run, struct gsi_store *store);

void gsi_sharing_free(struct gsi_sharing *sharing);

#endif
