/* Finding out whether anyone else has written to the target, before anything there is replaced or deleted. */
#ifndef GSI_REBUILD_TARGET_CHECK_H
#define GSI_REBUILD_TARGET_CHECK_H

#include "rebuild/context.h"

/* Ends with the target known to be ours and, in a live rebuild, with the replication writing under the
 * watch. Otherwise it refuses, unless --overwrite. */
extern const struct gsi_phase gsi_target_check_flow[];

/* Phases of that flow, for use on their own. */
/* Refuses if the state says that someone else has written, unless --overwrite. */
bool gsi_target_refuse_foreign(struct gsi_run *run);
/* Reads the watch up to now. */
bool gsi_target_read_watch(struct gsi_run *run);
/* Where no watch can tell: compares the tables, and refuses if going on would destroy something. */
bool gsi_target_prove_untouched(struct gsi_run *run);

static inline bool gsi_target_is_unknown(const struct gsi_run *run)
{
    return gsi_state_of(run)->target_evidence == GSI_TARGET_UNKNOWN;
}

/* Names the keys, which may be NULL, and fails the task. `why` is followed by the target's name. */
bool gsi_target_refuse(struct gsi_run *run, const struct gsi_problem_list *keys, const char *why);

/* A new string that stands for all that the target held at the latest comparison. */
json_t *gsi_target_digest(const struct gsi_run *run);

#endif
