/* Whether a table that exists may serve as the target of a rebuild. Each fails with GSI_E_REFUSED if not. */
#ifndef GSI_REBUILD_ADOPTION_H
#define GSI_REBUILD_ADOPTION_H

#include "dataio/probe.h"
#include "engine/run.h"

/* run->target.table must have the schema of run->plan. */
bool gsi_adoption_check_schema(struct gsi_run *run);

/* A step: it must hold no item. */
bool gsi_adoption_check_empty(struct gsi_run *run, struct gsi_probe *probe);

#endif
