/* Dropping one GSI of the run's table, together with its auto scaling. It starts zeroed. */
#ifndef GSI_COMMANDS_DROP_INDEX_H
#define GSI_COMMANDS_DROP_INDEX_H

#include "engine/run.h"
#include "table/replicas.h"
#include "table/scaling.h"

struct gsi_index_drop {
    bool requested;
    struct gsi_replicas replicas;
    size_t regions_done; /* the run's own Region, then the replicas */
    struct gsi_scaling *scaling;
};

/* A step that returns true once, and is then free for the next index. Its arguments are as for
 * gsi_control_drop_index. Scaling that cannot be removed is a warning in the report. */
bool gsi_index_drop_step(struct gsi_index_drop *drop, struct gsi_run *run, const char *name, unsigned flags,
                         const char **unsupported);
/* The same for an index that is gone already: a run that was killed may have left its scaling. */
bool gsi_index_drop_finish(struct gsi_index_drop *drop, struct gsi_run *run, const char *name);
void gsi_index_drop_free(struct gsi_index_drop *drop);

#endif
