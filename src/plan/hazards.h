/* Ways in which a change could break the application although DynamoDB accepts it. Pure. */
#ifndef GSI_PLAN_HAZARDS_H
#define GSI_PLAN_HAZARDS_H

#include "plan/context.h"

/* Appends to `findings`. One whose severity is "error" refuses the run. */
void gsi_plan_find_hazards(const struct gsi_plan_context *context, json_t *findings);

/* Appends what whoever consents has to know, as sentences that each end in a space. */
void gsi_plan_add_cautions(const struct gsi_plan_context *context, struct gsi_buf *out);

/* Whether the plan deletes or redefines an index that applications may be querying. */
bool gsi_plan_removes_built_index(const struct gsi_plan *plan, const struct gsi_table *source);

/* Appends the finding "signed_items" if any of the items is signed, and returns it; else NULL. `change` is
 * what breaks the signatures, such as "a table of another name". */
const json_t *gsi_find_signed_items(const struct gsi_item_stats *items, const char *change, bool allowed,
                                    json_t *findings);

#endif
