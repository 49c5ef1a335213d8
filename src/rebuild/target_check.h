/* Finding out whether anyone else has written to the target, before anything there is replaced or deleted. */
#ifndef GSI_REBUILD_TARGET_CHECK_H
#define GSI_REBUILD_TARGET_CHECK_H

#include "rebuild/context.h"

/* Ends with the replication let go, in the mode that the evidence allows. It refuses if the target holds
 * anything of anyone else's, unless --overwrite. */
extern const struct gsi_phase gsi_target_check_flow[];

/* Phases of that flow, for use on their own. */
/* Refuses if the state says that someone else has written, unless --overwrite. */
bool gsi_target_require_no_foreign_writes(struct gsi_run *run);
/* Compares the tables, and refuses if the source's stream does not explain every difference. */
bool gsi_target_audit(struct gsi_run *run);

/* The same, and gives `replication` the changes that explain a difference, which it may not have read yet. */
bool gsi_target_audit_for(struct gsi_run *run, struct gsi_replication *replication);

/* gsi_rebuild_refuse_foreign, for a run that holds the state. */
bool gsi_target_refuse(struct gsi_run *run, const struct gsi_problem_list *keys, bool certain);

#endif
