/* Raises the target's write capacity for a copy, and puts it back: --load-wcu and --load provisioned. */
#ifndef GSI_ENGINE_LOAD_CAPACITY_H
#define GSI_ENGINE_LOAD_CAPACITY_H

#include "engine/run.h"

/* `before` holds the write units that are to be put back, by index name, and is NULL if nothing is. The
 * table's name there is empty, and 0 for it means that it goes back on demand. The machine's checkpoint must
 * save it, so that any later run can restore. */

/* For a table that is provisioned only for its load. */
void gsi_load_capacity_expect_on_demand(json_t **before);
bool gsi_load_capacity_ends_on_demand(const json_t *before);

/* Steps. Raising a table that is on demand, and meant to stay so, pre-warms it. */
bool gsi_load_capacity_raise(struct gsi_run *run, json_t **before, int64_t units);
bool gsi_load_capacity_restore(struct gsi_run *run, json_t **before);

/* A step for a load that has stopped short: has the capacity lowered, without waiting for that. It leaves the
 * billing mode, which may be switched only four times a day. */
bool gsi_load_capacity_lower(struct gsi_run *run, const json_t *before);

/* Whether `table` has more write units than gsi_load_capacity_lower leaves it. */
bool gsi_load_capacity_is_raised(const struct gsi_table *table, const json_t *before);

/* Warns in the report that the capacity may still be raised. `table` is the target's description, or NULL. */
void gsi_load_capacity_report(struct gsi_run *run, const struct gsi_table *table, const json_t *before);

#endif
