/* What CloudWatch shows of the last day's traffic on a table and each of its GSIs. It starts zeroed. */
#ifndef GSI_TABLE_TRAFFIC_H
#define GSI_TABLE_TRAFFIC_H

#include "schema/table.h"
#include "table/optional_calls.h"

enum { GSI_TRAFFIC_HOURS = 24 };

struct gsi_traffic {
    struct gsi_table *table;
    struct gsi_optional_calls calls; /* its `problem` says why nothing is known */
    uint64_t asked_ms;
    bool done;
};

/* A step that stays true, and never fails the task. Copies `table` on its first call. */
bool gsi_traffic_step(struct gsi_traffic *traffic, struct gsi_client *client, const struct gsi_table *table);

/* The same, for a caller that can do without: also true once CloudWatch has had a few seconds. */
bool gsi_traffic_glance(struct gsi_traffic *traffic, struct gsi_client *client,
                        const struct gsi_table *table);
void gsi_traffic_free(struct gsi_traffic *traffic);

enum gsi_traffic_kind { GSI_TRAFFIC_READS, GSI_TRAFFIC_WRITES };

struct gsi_traffic_summary {
    bool known;        /* CloudWatch has data, if only zeros */
    double peak_per_s; /* units, in the busiest five minutes */
    double mean_per_s; /* from the first five minutes that it has data for to the last */
    int64_t last_s;    /* when the last five minutes with any traffic began, since 1970; or 0 */
};

/* Of a GSI, or of the table for NULL. */
struct gsi_traffic_summary gsi_traffic_of(const struct gsi_traffic *traffic, const char *index,
                                          enum gsi_traffic_kind kind);

/* A glance that asks something else, so `traffic` must start zeroed. Gives the end of the last hour since
 * `since_s` in which a time to live has deleted items, or 0 if CloudWatch shows none. */
bool gsi_traffic_last_expiry(struct gsi_traffic *traffic, struct gsi_client *client,
                             const struct gsi_table *table, int64_t since_s, int64_t *at_s);

#endif
