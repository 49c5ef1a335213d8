/* The ways of filling a new table side by side, and which of them to take. */
#ifndef GSI_FORECAST_ROUTES_H
#define GSI_FORECAST_ROUTES_H

#include "forecast/rebuild.h"

/* The request's own. */
struct gsi_load_options gsi_routes_chosen(const struct gsi_plan_context *context);

/* Sets "routes" and "routes_ruled_out" in `report`. */
void gsi_routes_report(const struct gsi_plan_context *context, json_t *report);

/* Appends a note if --load-wcu would pay on the chosen route. */
void gsi_routes_advise_wcu(const struct gsi_plan_context *context, json_t *findings);

/* As a report gives them. */
json_t *gsi_forecast_whole(double figure);
json_t *gsi_forecast_dollars(double dollars);

#endif
