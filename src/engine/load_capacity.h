/* --load-wcu: raises the target's write capacity for a copy, and puts it back. */
#ifndef GSI_ENGINE_LOAD_CAPACITY_H
#define GSI_ENGINE_LOAD_CAPACITY_H

#include "engine/run.h"

/* Steps. `*before` holds what is to be put back, by index name, and is NULL if nothing is. The machine's
 * checkpoint must save it, so that any later run can restore. */
bool gsi_load_capacity_raise(struct gsi_run *run, json_t **before);
bool gsi_load_capacity_restore(struct gsi_run *run, json_t **before);

/* Warns in the report if the capacity may still be raised. */
void gsi_load_capacity_report(struct gsi_run *run, const json_t *before);

#endif
