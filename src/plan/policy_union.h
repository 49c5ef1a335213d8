/* One IAM policy for several tables. */
#ifndef GSI_PLAN_POLICY_UNION_H
#define GSI_PLAN_POLICY_UNION_H

#include "base/json.h"

/* Makes `all`, which starts as an empty object, allow what `policy` does too, and no more. `policy` is as
 * gsi_plan_policy gives it. IAM limits a policy's length, so statements that differ only in their resources
 * become one. */
void gsi_policy_unite(json_t *all, json_t *policy);

#endif
