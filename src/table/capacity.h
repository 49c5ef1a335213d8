/* Giving a new table the capacity that its source has now, before it enters service. */
#ifndef GSI_TABLE_CAPACITY_H
#define GSI_TABLE_CAPACITY_H

#include "aws/client.h"
#include "schema/table.h"

enum gsi_capacity_scope {
    GSI_CAPACITY_COMPARE, /* changes nothing */
    /* Only adds capacity. For a target that may be in service, beside a source that is idle and scaled in. */
    GSI_CAPACITY_ADD,
    GSI_CAPACITY_MATCH,
};

struct gsi_capacity;

/* Borrows `source`, which should be freshly described, and copies `target`. Each client is its table's. */
struct gsi_capacity *gsi_capacity_new(struct gsi_client *source_client, const struct gsi_table *source,
                                      struct gsi_client *target_client, const struct gsi_table *target,
                                      enum gsi_capacity_scope scope);
void gsi_capacity_free(struct gsi_capacity *capacity);

/* Sets billing mode, provisioned units, caps and warm throughput, and waits until they are in force. A step
 * that stays true. It sends UpdateTable only where something differs, and a refusal does not fail the task.
 */
bool gsi_capacity_step(struct gsi_capacity *capacity);

/* The rest is lent, and valid once the step is true. */

/* The target as last described. */
const struct gsi_table *gsi_capacity_target(const struct gsi_capacity *capacity);

/* The first refusal of a change that would have added capacity, or NULL. */
const char *gsi_capacity_refusal(const struct gsi_capacity *capacity);

/* Where the target can take less traffic than the source, warm throughput aside; NULL if nowhere. */
const char *gsi_capacity_shortfall(const struct gsi_capacity *capacity);

#endif
