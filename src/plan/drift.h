/* How a live table's keys and indexes differ from the wanted ones, whether or not a plan can mend that. */
#ifndef GSI_PLAN_DRIFT_H
#define GSI_PLAN_DRIFT_H

#include "schema/wanted.h"

/* Each adds a finding for every difference of its kind, and to `parts` the name of what differs. The two
 * arrays must be equally long. */

/* The primary key, and the indexes that `wanted` names. */
void gsi_drift_in_wanted(const struct gsi_table *table, const struct gsi_wanted *wanted, json_t *findings,
                         json_t *parts);

/* The indexes that `wanted` neither names nor drops. `asker` is such as "the file". */
void gsi_drift_beyond_wanted(const struct gsi_table *table, const struct gsi_wanted *wanted,
                             const char *asker, const char *severity, json_t *findings, json_t *parts);

#endif
