/* The end of an offline rebuild: compare the tables, and hand over. */
#ifndef GSI_REBUILD_OFFLINE_H
#define GSI_REBUILD_OFFLINE_H

#include "rebuild/context.h"

/* From GSI_STAGE_VERIFYING or GSI_STAGE_CUTTING_OVER to GSI_STAGE_DONE. */
extern const struct gsi_phase gsi_offline_flow[];

#endif
