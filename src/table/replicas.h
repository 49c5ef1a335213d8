/* A global table's other Regions. One Region's index can be ACTIVE while the others still backfill. */
#ifndef GSI_TABLE_REPLICAS_H
#define GSI_TABLE_REPLICAS_H

#include "aws/client.h"
#include "schema/table.h"

/* A new array of {"region", "address"}, for each replica but the client's own and those that are going away.
 * The address is the table's ARN or name there. */
json_t *gsi_replicas_list(const struct gsi_client *client, const struct gsi_table *table);

struct gsi_replica_check;

struct gsi_replica_check *gsi_replica_check_new(struct gsi_client *client, const struct gsi_table *table);
void gsi_replica_check_free(struct gsi_replica_check *check);

/* A step that stays true, at once for a table without replicas. Sets `backfilling` on each of the table's
 * indexes that another Region is still building. A Region that cannot be asked gets a warning. */
bool gsi_replica_check_step(struct gsi_replica_check *check, struct gsi_table *table);

#endif
