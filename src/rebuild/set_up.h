/* The start of a rebuild: from a plan to an empty target, with the stream entered. */
#ifndef GSI_REBUILD_SET_UP_H
#define GSI_REBUILD_SET_UP_H

#include "rebuild/context.h"

/* From GSI_STAGE_NONE or GSI_STAGE_CREATING to GSI_STAGE_COPYING. */
extern const struct gsi_phase gsi_set_up_flow[];

/* For a rebuild that is past that: what a later run does in its place. */
extern const struct gsi_phase gsi_resume_flow[];

/* A new table: the planned one as it is created. */
struct gsi_table *gsi_set_up_first_target(const struct gsi_run *run, const struct gsi_table *planned);

#endif
