/* The forecast of a rebuild by one route. A copy is an offline rebuild to it. */
#ifndef GSI_FORECAST_REBUILD_H
#define GSI_FORECAST_REBUILD_H

#include "forecast/tally.h"

/* The options that decide how the new table is filled. */
struct gsi_load_options {
    enum gsi_load_kind kind;
    bool defers_indexes;
    int64_t wcu; /* --load-wcu, or 0 */
};

struct gsi_tally gsi_forecast_rebuild(const struct gsi_plan_context *context, struct gsi_load_options load);

/* The highest --load-wcu to advise on this route. Production keeps half of what the default quota has spare.
 */
int64_t gsi_forecast_most_wcu(const struct gsi_plan_context *context, struct gsi_load_options load);

/* The target as it is after the load. */
static inline const struct gsi_table *gsi_forecast_target(const struct gsi_plan_context *context)
{
    return context->adopted ? context->adopted : context->plan->result;
}

static inline enum gsi_role gsi_forecast_target_role(const struct gsi_plan_context *context)
{
    return context->adopted ? GSI_ROLE_TARGET : GSI_ROLE_OWN_TARGET;
}

#endif
