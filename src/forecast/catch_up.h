/* What it takes to keep a new table current while the application writes to the source. */
#ifndef GSI_FORECAST_CATCH_UP_H
#define GSI_FORECAST_CATCH_UP_H

#include "forecast/tally.h"

/* The application's changes a second; 0 if unknown, or if the rebuild is offline. */
double gsi_catch_up_changes_per_s(const struct gsi_tally *tally);

/* The read units that one key costs in each table. */
double gsi_catch_up_key_units(const struct gsi_tally *tally);

/* From now on, catch-up takes its part of every budget. */
void gsi_catch_up_begin(struct gsi_tally *tally);

/* Charges for the changes and the stream calls of that long. `target` is as it is when they are written. */
void gsi_catch_up_charge(struct gsi_tally *tally, const struct gsi_table *target, enum gsi_role role,
                         double seconds);

/* For applying the changes that waited that long, while more arrive. */
struct gsi_work gsi_catch_up_backlog(const struct gsi_tally *tally, const struct gsi_table *target,
                                     enum gsi_role role, double seconds);

/* Appends a finding if the budgets cannot follow the application, or may not. */
void gsi_catch_up_judge(const struct gsi_tally *tally, const struct gsi_table *target, enum gsi_role role,
                        json_t *findings);

#endif
