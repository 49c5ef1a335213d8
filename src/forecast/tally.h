/* The running total of one forecast, and the work that every route is made of: scans, writes and backfills.
 * docs/reference/plan.md gives the method. */
#ifndef GSI_FORECAST_TALLY_H
#define GSI_FORECAST_TALLY_H

#include "forecast/prices.h"
#include "forecast/volume.h"
#include "plan/loads.h"

/* Work that the application's changes crowd out still gets this share of its pace, so that figures stay
 * finite. */
#define GSI_LEAST_SHARE 0.05

/* An allowance for what cannot be known beforehand. */
#define GSI_MACHINE_BYTES_PER_S 50e6

enum gsi_cost_kind {
    GSI_COST_CHECKS,
    GSI_COST_LOAD, /* a copy, an export and import, or a derive; with capacity that is raised for it */
    GSI_COST_CATCH_UP,
    GSI_COST_VERIFICATION, /* comparisons and index counts */
    GSI_COST_CAPACITY,     /* provisioned capacity that the run adds and that stays */
    GSI_COST_COUNT
};

/* What bounds a pace, in words that follow "set by". */
struct gsi_limit {
    char text[sizeof((struct gsi_budget *)NULL)->limit];
};

struct gsi_work {
    double seconds;
    struct gsi_limit limit;
};

/* The application's use of the source: the mean of the last day, where CloudWatch tells. */
struct gsi_application {
    bool known;
    double read_units_per_s;
    double write_units_per_s;
};

struct gsi_tally {
    const struct gsi_plan_context *context;
    struct gsi_pace pace; /* for all workers together */
    struct gsi_prices prices;
    struct gsi_volume source;
    struct gsi_application application;
    struct gsi_budget source_reads;
    double burst_left;

    /* What catch-up takes of the budgets, while it runs beside other work. */
    double changes_per_s;
    double catch_up_reads_per_s; /* units, of each table */

    enum gsi_cost_kind kind; /* of the work that is being added */
    double dollars[GSI_COST_COUNT];
    double dollars_an_hour; /* for GSI_COST_CAPACITY */
    double read_units;
    double write_units;
    double backfill_units;
    double changes;
    double stream_calls;
    double spill_bytes;
    double seconds;
    struct gsi_work longest;
    bool outlasts_stream; /* changes wait for longer than the stream keeps them */
};

/* A tally that holds the item checks, which come first on every route. */
struct gsi_tally gsi_tally_begin(const struct gsi_plan_context *context);

/* One part of the bill, and all of it. */
double gsi_tally_dollars(const struct gsi_tally *tally, enum gsi_cost_kind kind);
double gsi_tally_total(const struct gsi_tally *tally);

struct gsi_work gsi_work_of(double seconds, const char *limit);
/* Of two jobs that run side by side. */
struct gsi_work gsi_work_slower(struct gsi_work a, struct gsi_work b);
void gsi_tally_add_time(struct gsi_tally *tally, struct gsi_work work);

/* Counts the units, and bills them if the table is on demand. */
void gsi_tally_charge(struct gsi_tally *tally, const struct gsi_table *table, double reads, double writes);

/* Provisioned capacity is billed by the hour. */
double gsi_billed_hours(double seconds);

/* The units a second that a budget really gives. */
double gsi_budget_rate(const struct gsi_budget *budget);
struct gsi_budget gsi_tally_read_budget(const struct gsi_tally *tally, const struct gsi_table *table,
                                        enum gsi_role role);

/* Each of these charges for the work and says how long it takes, but does not add that time. A `table` with
 * GSI_ROLE_SOURCE is the source, and any other holds the plan's result. */

/* One consistent scan. */
struct gsi_work gsi_tally_scan(struct gsi_tally *tally, const struct gsi_table *table, enum gsi_role role);

/* Writes each item once, to the table and its indexes. The source is written only where a derive changes it.
 */
struct gsi_work gsi_tally_write(struct gsi_tally *tally, const struct gsi_table *table, enum gsi_role role);

struct gsi_work gsi_tally_backfill(struct gsi_tally *tally, const struct gsi_index *index);
struct gsi_work gsi_tally_scan_index(struct gsi_tally *tally, const struct gsi_table *table,
                                     enum gsi_role role, const struct gsi_index *index);

/* What gsi_tally_write takes. */
struct gsi_writes {
    double table_units; /* with its LSIs, which draw on the table's capacity */
    double all_units;   /* with the GSIs too */
    struct gsi_budget budget;
};

struct gsi_writes gsi_tally_writes(const struct gsi_tally *tally, const struct gsi_table *table,
                                   enum gsi_role role);

/* The least time that those writes take, since a partition key gets only one partition's throughput. */
struct gsi_work gsi_tally_hot_keys(const struct gsi_tally *tally, const struct gsi_table *table,
                                   enum gsi_role role);

#endif
