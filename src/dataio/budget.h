/* How much of a table's capacity the tool may use. Pure, so that a plan and a run agree. */
#ifndef GSI_DATAIO_BUDGET_H
#define GSI_DATAIO_BUDGET_H

#include "schema/table.h"

/* What the user asked for. 0 leaves a member at its default; a maximum may be INFINITY. */
struct gsi_pace {
    double read_percent;
    double write_percent;
    double max_rcu;
    double max_wcu;
    unsigned workers; /* that run side by side (--shard); each gets an equal share */
};

enum gsi_role {
    GSI_ROLE_SOURCE,     /* in production: half of its capacity */
    GSI_ROLE_TARGET,     /* someone else made it: 90% */
    GSI_ROLE_OWN_TARGET, /* the tool made it: as fast as it accepts */
};

struct gsi_budget {
    double units_per_s; /* may be INFINITY */
    double capacity;    /* all that the table is known to take; INFINITY if it grows on demand */
    bool shared;        /* others use the table, so a throttle means back off */
    bool in_production; /* it is the source, and its other users come first */
    unsigned workers;   /* the figures above are for each worker */
    char limit[GSI_LABEL_BYTES + 112]; /* what sets it, such as "50% of the read capacity of orders" */
    char capacity_limit[GSI_LABEL_BYTES + 48]; /* the same for `capacity` */
};

/* `used_by_others` is in units a second; 0 if unknown. */
struct gsi_budget gsi_budget_reads(const struct gsi_table *table, const struct gsi_pace *pace,
                                   enum gsi_role role, double used_by_others);

/* A GSI has a capacity of its own. */
struct gsi_budget gsi_budget_index_reads(const struct gsi_index *index, const struct gsi_pace *pace,
                                         enum gsi_role role);

/* `index_shares` has, for each of the table's indexes, the units that it uses for each unit of the table's.
 * NULL counts each as 1. */
struct gsi_budget gsi_budget_writes(const struct gsi_table *table, const struct gsi_pace *pace,
                                    enum gsi_role role, double used_by_others, const double *index_shares);

/* The units that may go at once at the start, so that a small table with little capacity is quick. */
double gsi_budget_first_burst(const struct gsi_budget *budget);

#endif
