/* A comparison that `verify` made, perhaps on many machines, in place of a live rebuild's own.
 *
 * A follower holds the rebuild's lease meanwhile, so verify leaves its figures in a record of their own, and
 * cutover takes them from there. They stay true for as long as the fence stands and the stream has no gap. */
#ifndef GSI_REBUILD_OUTSIDE_PROOF_H
#define GSI_REBUILD_OUTSIDE_PROOF_H

#include "rebuild/context.h"

/* Whether this rebuild lacks only a comparison, so that one from outside would count. */
bool gsi_outside_proof_would_count(const struct gsi_rebuild_state *state);

/* A step that returns true once: leaves the report's figures, or for tables that differ removes any. */
bool gsi_outside_proof_leave(struct gsi_run *run, const struct gsi_rebuild_state *state, bool equal);

/* For cutover: notes the tables as compared, if verify has left such figures. */
extern const struct gsi_phase gsi_outside_proof_flow[];

#endif
