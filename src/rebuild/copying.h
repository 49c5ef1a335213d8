/* The copy itself, in a rebuild and in the copy command, with --load-wcu and --shard around it. */
#ifndef GSI_REBUILD_COPYING_H
#define GSI_REBUILD_COPYING_H

#include "rebuild/work.h"

/* For a conditional copy: has it put only the items that are noted here. `user` is the run. */
void gsi_copying_note_missing(void *user, struct gsi_digest target_key_id);

/* Phases, in order, each after the test of whether it applies. */

bool gsi_copying_raises(const struct gsi_run *run);
bool gsi_copying_raise_capacity(struct gsi_run *run);

bool gsi_copying_is_shard(const struct gsi_run *run);
bool gsi_copying_enter_shard(struct gsi_run *run);

bool gsi_copying_is_due(const struct gsi_run *run);
/* Copies, or requires that the shards have. A shard's run ends here. */
bool gsi_copying_copy(struct gsi_run *run);

bool gsi_copying_has_raised(const struct gsi_run *run);
bool gsi_copying_restore_capacity(struct gsi_run *run);

void gsi_copying_checkpoint(struct gsi_run *run);

/* Adds the copy's figures to the report, the items that it could not write, and capacity that is still
 * raised. */
void gsi_copying_report(struct gsi_run *run);

/* Fails the task if there are such items. */
bool gsi_copying_verdict(struct gsi_run *run);

#endif
