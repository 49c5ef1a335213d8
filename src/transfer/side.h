/* One table as the data plane uses it: its description, kept fresh, and the budgets for reading and writing.
 */
#ifndef GSI_TRANSFER_SIDE_H
#define GSI_TRANSFER_SIDE_H

#include "aws/client.h"
#include "schema/table.h"
#include "transfer/budget.h"
#include "transfer/pacer.h"

struct gsi_side {
    struct gsi_client *client;
    struct gsi_table *table; /* its own copy; does not change, so keys and indexes may be borrowed */
    struct gsi_pacer reads;
    struct gsi_pacer writes;
    struct gsi_upkeep *upkeep;
};

/* Copies `table` and `pace`. */
struct gsi_side *gsi_side_new(struct gsi_client *client, const struct gsi_table *table,
                              const struct gsi_pace *pace, enum gsi_role role);
void gsi_side_free(struct gsi_side *side);

/* Keeps the budgets in step with the table. Scans and writers call it. Fails the task if the table was
 * replaced by another of the same name. */
void gsi_side_tend(struct gsi_side *side);

#endif
