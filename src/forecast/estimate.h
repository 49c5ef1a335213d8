/* What a run will use, cost and take. Pure. docs/reference/plan.md gives the method. */
#ifndef GSI_FORECAST_ESTIMATE_H
#define GSI_FORECAST_ESTIMATE_H

#include "plan/context.h"

/* Sets the report's "estimate", and for a new rebuild its "routes". Appends to its "findings" what would make
 * the run faster, what may keep it from ending, and what it goes on costing. */
void gsi_forecast_report(const struct gsi_plan_context *context, json_t *report);

#endif
