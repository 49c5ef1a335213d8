/* The forecast of a change in place. */
#ifndef GSI_FORECAST_IN_PLACE_H
#define GSI_FORECAST_IN_PLACE_H

#include "forecast/tally.h"

struct gsi_tally gsi_forecast_in_place(const struct gsi_plan_context *context);

#endif
