/* How a live table's keys and indexes differ from the wanted ones, whether or not a plan can mend that. */
#ifndef GSI_PLAN_DRIFT_H
#define GSI_PLAN_DRIFT_H

#include "schema/wanted.h"

/* Each adds a finding for every difference of its kind, and returns their number. */

/* The primary key, and the indexes that `wanted` names. */
size_t gsi_drift_in_wanted(const struct gsi_table *table, const struct gsi_wanted *wanted, json_t *findings);

/* The indexes that `wanted` neither names nor drops. `asker` is such as "the file". */
size_t gsi_drift_beyond_wanted(const struct gsi_table *table, const struct gsi_wanted *wanted,
                               const char *asker, const char *severity, json_t *findings);

#endif
