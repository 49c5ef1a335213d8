/* Giving a new rebuild its fence on the target, or finding that it has to do without. */
#ifndef GSI_REBUILD_FIRST_FENCE_H
#define GSI_REBUILD_FIRST_FENCE_H

#include "rebuild/context.h"

/* Decides whether a rebuild that is being begun has fences. Fails the task if it should and cannot. */
bool gsi_first_fence_choose(struct gsi_run *run);

/* Gives a rebuild fences, under a new token. */
void gsi_first_fence_begin(struct gsi_fence_state *fences, uint64_t lead_ms);

/* Adds the fence, if any, to CreateTable's input. */
void gsi_first_fence_add_to_create(const struct gsi_run *run, json_t *request);

/* Fences a target that existed already, and sees that the fence is enforced. Where an emulator does not
 * enforce it, or --no-fence has been given since, the fence is removed and the rebuild has none. */
extern const struct gsi_phase gsi_first_fence_flow[];

#endif
