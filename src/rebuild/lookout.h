/* Finding out whether anyone else has written to the target of a rebuild, before anything there is replaced
 * or deleted. These are phases, in order, each after the test of whether it applies. */
#ifndef GSI_REBUILD_LOOKOUT_H
#define GSI_REBUILD_LOOKOUT_H

#include "rebuild/work.h"

/* Refuses if the state says that someone has, unless --overwrite. */
bool gsi_lookout_saw_others(const struct gsi_run *run);
bool gsi_lookout_heed_others(struct gsi_run *run);

/* Lets the catch-up come to rest, and turns the target's stream on. */
bool gsi_lookout_stream_on(struct gsi_run *run);

/* Reads the watch up to now. From then on the catch-up writes under it. */
bool gsi_lookout_check(struct gsi_run *run);

/* Where no watch can tell, compares the tables, and refuses if going on would destroy something. */
bool gsi_lookout_is_unsure(const struct gsi_run *run);
bool gsi_lookout_prove_untouched(struct gsi_run *run);

/* For abort, of a live rebuild that has no watch yet: compares the tables, and refuses if the target has
 * items that the source's stream does not explain. */
bool gsi_lookout_find_strays(struct gsi_run *run);
bool gsi_lookout_judge_strays(struct gsi_run *run);

/* For a rebuild without streams, after a comparison that failed: saves what the target holds, so that a later
 * run can tell whether it has been written to since. */
void gsi_lookout_remember_target(struct gsi_run *run);

#endif
