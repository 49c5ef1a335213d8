/* The copy of a rebuild or of the copy command, when --shard splits it among workers. */
#ifndef GSI_ENGINE_SHARE_COPY_H
#define GSI_ENGINE_SHARE_COPY_H

#include "engine/run.h"

/* Copies this worker's share along run->route, and ends the run. The job's record must be open and current.
 */
extern const struct gsi_machine gsi_share_copy_machine;

/* A step for the run that follows the workers: requires that all have finished, and adds up their figures in
 * the report and in run->unwritten. */
bool gsi_share_copy_gather(struct gsi_run *run);

#endif
