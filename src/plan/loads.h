/* Which ways of filling a new table suit a plan. The prices, the refusal and the run all go by this. Pure. */
#ifndef GSI_PLAN_LOADS_H
#define GSI_PLAN_LOADS_H

#include "plan/context.h"

/* NULL if the plan can be carried out this way; else why not, as a static clause. */
const char *gsi_load_obstacle(const struct gsi_plan_context *context, enum gsi_load_kind kind,
                              bool defers_indexes);

/* DynamoDB's default quotas of provisioned write units. */
enum { GSI_ACCOUNT_QUOTA = 80000, GSI_TABLE_QUOTA = 40000 };

/* The write units that --load provisioned gives the new table, and each of the GSIs that it is loaded with.
 * Unless --load-wcu says so, they take at most half of `spare_units`, which is what the account's quota has
 * left, and no more than the source's read budget can feed. The result may then be 0. */
int64_t gsi_load_write_units(const struct gsi_request *request, const struct gsi_plan *plan,
                             const struct gsi_table *source, size_t gsis, int64_t spare_units);

/* The most that the table and each of its GSIs can have, and leave production half of `spare_units`. */
int64_t gsi_load_quota_share(size_t gsis, int64_t spare_units);

/* Gives the model of an on-demand table the billing mode and the capacity for a load at `units`. */
void gsi_load_provision(struct gsi_table *table, int64_t units);

/* Appends a finding if the request's way does not suit. It refuses a new rebuild. */
void gsi_plan_judge_load(const struct gsi_plan_context *context, json_t *findings);

#endif
