/* What CloudWatch knows of a table, read again once a minute. If it cannot be read, nothing is known. */
#ifndef GSI_TABLE_METRICS_H
#define GSI_TABLE_METRICS_H

#include "aws/client.h"
#include "schema/table.h"

enum { GSI_METRICS_MINUTES = 10 }; /* how far back it looks: CloudWatch runs a few minutes behind */

struct gsi_metrics;

/* `index` is one that is being built, or NULL. Nothing is known of a table in another account. */
struct gsi_metrics *gsi_metrics_new(struct gsi_client *client, const struct gsi_table *table,
                                    const char *index);
void gsi_metrics_free(struct gsi_metrics *metrics);

/* True from the end of the first attempt on. Never fails the task. */
bool gsi_metrics_step(struct gsi_metrics *metrics);

/* Each is negative while unknown. */
struct gsi_usage {
    double read_units_per_s; /* consumed by everyone, in the busiest of those minutes */
    double write_units_per_s;
    double backfill_percent;
};

struct gsi_usage gsi_metrics_usage(const struct gsi_metrics *metrics);

enum gsi_metric { GSI_METRIC_READS, GSI_METRIC_WRITES, GSI_METRIC_BACKFILL, GSI_METRIC_EXPIRED };

/* A new entry for GetMetricData's queries, about a GSI or for NULL the table. */
json_t *gsi_metrics_query(const char *id, enum gsi_metric metric, const char *table, const char *index,
                          int period_s);

/* A new GetMetricData request for the last `window_s` seconds, newest first. */
json_t *gsi_metrics_request(const struct gsi_client *client, json_t *queries, int64_t window_s);

#endif
