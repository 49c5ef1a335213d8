/* A time to live that only the target has deletes items which the source keeps. No fence stops that, and the
 * source's stream does not show it, so it counts as a gap. */
#ifndef GSI_REBUILD_EXPIRY_H
#define GSI_REBUILD_EXPIRY_H

#include "rebuild/context.h"

/* A step: gsi_tables_read_ttl, and then refuses a target that may still be expiring such items. */
bool gsi_expiry_check(struct gsi_run *run);

/* The same after the last repair, by a new reading of both tables. A gap starts the run again. */
bool gsi_expiry_check_afresh(struct gsi_run *run);

/* A step before the first check: asks CloudWatch for the deletions of a time to live that was on only between
 * two runs. A fenced target has no watch that would show them. */
bool gsi_expiry_look_back(struct gsi_run *run);

#endif
