/* How long a cutover keeps the application from writing. Pure. */
#ifndef GSI_PLAN_PAUSE_H
#define GSI_PLAN_PAUSE_H

#include "aws/service.h"
#include "schema/table.h"

enum {
    GSI_PAUSE_USUAL_ITEM_BYTES = 1024, /* where nothing says otherwise */
    GSI_PAUSE_USUAL_MOST_S = 60,       /* without --max-pause */
    GSI_PAUSE_QUIET_MS = 3000,         /* that show a plain cutover that the writers have stopped */
};

struct gsi_pause_basis {
    const struct gsi_service_traits *service;
    double round_trip_s;  /* the fastest seen */
    double shards;        /* open in the source's stream */
    double listed_shards; /* those and the closed ones; 0 if not known */
    bool carries_stream;  /* the target is given one */
    double comparison_s;  /* where the proof is a comparison; 0 where it is the stream's end */
};

/* From the fall of the fence until the target is open. */
double gsi_pause_forecast_s(const struct gsi_pause_basis *basis);

/* Without a listing of its stream. No call tells a table's partitions, each of which has about one. */
double gsi_pause_guess_shards(const struct gsi_table *table, double bytes);

/* For messages: "45 s", "12 minutes", "3.5 hours". */
struct gsi_duration_text {
    char text[32];
};

struct gsi_duration_text gsi_duration_text(double seconds);

/* For both tables at once, each read at `read_units_per_s`. */
double gsi_pause_comparison_s(double items, double bytes, double read_units_per_s);

#endif
