/* The target's capacity during a rebuild's load: --load provisioned and --load-wcu. */
#ifndef GSI_REBUILD_PROVISION_H
#define GSI_REBUILD_PROVISION_H

#include "rebuild/context.h"

static inline bool gsi_rebuild_provisions(const struct gsi_run *run)
{
    return gsi_state_of(run)->load.route.kind == GSI_LOAD_PROVISIONED;
}

/* A step: chooses the write units of a provisioned load, if it has none yet. */
bool gsi_provision_choose_rate(struct gsi_run *run);

/* Gives the table that is about to be created the billing mode and the capacity for its load. */
void gsi_provision_prepare(struct gsi_run *run, struct gsi_table *table);

/* Raises the capacity if a copy is to come. */
extern const struct gsi_phase gsi_provision_raise_flow[];

/* Call during the copy. A stopped run's request to lower the capacity may land after this run has looked, so
 * this raises it again. False while that is under way. */
bool gsi_provision_keep_raised(struct gsi_run *run, bool copied);

/* A step: puts back the capacity, or the billing mode, that the target had before. */
bool gsi_provision_restore(struct gsi_run *run);

/* For after the copy: that, and then the caps that a provisioned table could not have. */
extern const struct gsi_phase gsi_provision_end_flow[];

/* For a machine's undo hook: a provisioned load that stops short lowers the capacity. */
bool gsi_provision_undo(struct gsi_run *run, enum gsi_code outcome);

void gsi_provision_conclude(struct gsi_run *run);

#endif
