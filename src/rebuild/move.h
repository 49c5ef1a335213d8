/* A move: a rebuild whose target is in another account or Region, or at another endpoint.
 *
 * Its state is beside the source, and says where the target is. add-gsi never connects by the saved place,
 * and uses it only to check that a run's own options lead there. */
#ifndef GSI_REBUILD_MOVE_H
#define GSI_REBUILD_MOVE_H

#include "engine/run.h"
#include "rebuild/state.h"

/* A new value for the state's `move`, or NULL if the run is in one place. */
json_t *gsi_move_new(const struct gsi_run *run);

/* Whether `side`, one of the run's handles, is in the Region of the move's target. */
bool gsi_move_may_lead_there(const struct gsi_rebuild_state *state, const struct gsi_run *run,
                             const struct gsi_table_handle *side);

/* The direction as far as the options alone tell. */
enum gsi_direction gsi_move_direction(const struct gsi_rebuild_state *state, const struct gsi_run *run,
                                      const struct gsi_table_handle *side);

/* Fails the task, naming the right options, unless the run is directed to the target. `state` may be NULL. */
bool gsi_move_require_directed(struct gsi_run *run, const struct gsi_rebuild_state *state);

#endif
