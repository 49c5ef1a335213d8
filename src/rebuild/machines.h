/* The commands that work on a rebuild. Each is one file, which ends with its flow. */
#ifndef GSI_REBUILD_MACHINES_H
#define GSI_REBUILD_MACHINES_H

#include "engine/run.h"

extern const struct gsi_machine gsi_apply_machine; /* carries out run->plan, or goes on with it */
extern const struct gsi_machine gsi_sync_machine;
extern const struct gsi_machine gsi_cutover_machine;
extern const struct gsi_machine gsi_keep_target_machine;
extern const struct gsi_machine gsi_revert_machine;
extern const struct gsi_machine gsi_abort_machine;

#endif
