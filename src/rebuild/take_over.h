/* What a run that goes on with a fenced rebuild does first: it reads the policies, and deals with a window
 * that an earlier run left. That is taken over if the command can finish it and it still proves what it did.
 * Otherwise it is withdrawn. */
#ifndef GSI_REBUILD_TAKE_OVER_H
#define GSI_REBUILD_TAKE_OVER_H

#include "rebuild/context.h"

extern const struct gsi_phase gsi_take_over_flow[];

#endif
