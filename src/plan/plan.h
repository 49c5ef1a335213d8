/* What has to be done to a table to make it as wanted. Pure: no I/O. */
#ifndef GSI_PLAN_PLAN_H
#define GSI_PLAN_PLAN_H

#include "schema/wanted.h"

struct gsi_plan {
    enum gsi_strategy strategy; /* never GSI_STRATEGY_AUTO */

    /* The table as it will be, every key type and capacity settled. In a rebuild it has the target's name,
     * and keeps the source's description. */
    struct gsi_table *result;

    /* In place. `additions` includes wanted indexes that are still being built. */
    struct gsi_index_list additions;
    json_t *drops; /* an array of names */

    /* A rebuild. */
    bool new_key;
    bool offline; /* by request, or because the service has no streams */

    /* Hex. Identifies the resulting key, indexes and derivation: not the route, names of tables or capacity.
     */
    char fingerprint[33];
};

void gsi_plan_free(struct gsi_plan *plan);

#endif
