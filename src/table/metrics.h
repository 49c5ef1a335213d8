/* What CloudWatch knows of a table, read again once a minute. If it cannot be read, nothing is known. */
#ifndef GSI_TABLE_METRICS_H
#define GSI_TABLE_METRICS_H

#include "aws/client.h"
#include "schema/table.h"

struct gsi_metrics;

/* `index` is one that is being built, or NULL. */
struct gsi_metrics *gsi_metrics_new(struct gsi_client *client, const char *table, const char *index);
void gsi_metrics_free(struct gsi_metrics *metrics);

/* True from the end of the first attempt on. Never fails the task. */
bool gsi_metrics_step(struct gsi_metrics *metrics);

/* Each is negative while unknown. */
struct gsi_usage {
    double read_units_per_s; /* consumed by everyone, in the busiest of the last few minutes */
    double write_units_per_s;
    double backfill_percent;
};

struct gsi_usage gsi_metrics_usage(const struct gsi_metrics *metrics);

#endif
