/* What capacity a table should have, and the UpdateTable requests that take it there. Pure: no I/O. */
#ifndef GSI_TABLE_THROUGHPUT_H
#define GSI_TABLE_THROUGHPUT_H

#include "schema/table.h"

/* The warm throughput that a new on-demand table has without paying for it. */
enum { GSI_NEW_TABLE_WARM_READS = 12000, GSI_NEW_TABLE_WARM_WRITES = 4000 };

/* The units that one partition takes. */
enum { GSI_PARTITION_READS_PER_S = 3000, GSI_PARTITION_WRITES_PER_S = 1000 };

/* What one UpdateTable changes. Decreases go apart from increases, since DynamoDB rations them, and a refused
 * request changes nothing at all. */
enum gsi_capacity_change {
    GSI_CAPACITY_MODE,  /* the billing mode */
    GSI_CAPACITY_RAISE, /* provisioned units and on-demand caps that are too low */
    GSI_CAPACITY_LOWER, /* those that are too high */
    GSI_CAPACITY_WARM,  /* warm throughput, which can only rise */
    GSI_CAPACITY_LOAD,  /* provisioned writes either way, or on demand warm writes */
};

/* A new request, without TableName, that makes this change toward `wanted`, for the table and each GSI that
 * both have. NULL if there is nothing to change. */
json_t *gsi_throughput_request(enum gsi_capacity_change change, const struct gsi_table *table,
                               const struct gsi_table *wanted);

/* A new copy of `target` with the billing mode and the throughput that match `source`.
 *
 * A GSI that both have gets the source's. A new or redefined one follows the table if it has the same units
 * as its table now, which is the default; other units were the user's choice, and stay. */
struct gsi_table *gsi_throughput_matching(const struct gsi_table *source, const struct gsi_table *target);

/* The provisioned units of the table and its GSIs together. */
struct gsi_units gsi_throughput_provisioned(const struct gsi_table *table);

/* Appends where `table` can take less traffic than `wanted`, warm throughput aside. False if nowhere. */
bool gsi_throughput_shortfall(const struct gsi_table *table, const struct gsi_table *wanted,
                              struct gsi_buf *out);

#endif
