/* What DynamoDB charges. */
#ifndef GSI_FORECAST_PRICES_H
#define GSI_FORECAST_PRICES_H

#include "request/request.h"

#define GSI_PRICES_DATED "2027-01"

/* The list prices for the table's class, in place of each that was not `given`. */
struct gsi_prices gsi_prices_for(const struct gsi_table *table, const struct gsi_prices *given);

/* For an hour of this provisioned capacity. */
double gsi_prices_hourly(const struct gsi_prices *prices, struct gsi_units units);

#endif
