/* A live rebuild, from a full target to GSI_STAGE_IN_SYNC. */
#ifndef GSI_REBUILD_REACH_SYNC_H
#define GSI_REBUILD_REACH_SYNC_H

#include "rebuild/context.h"

extern const struct gsi_phase gsi_reach_sync_flow[];

#endif
