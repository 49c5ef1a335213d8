/* Which ways of filling a new table suit a plan. The prices, the refusal and the run all go by this. Pure. */
#ifndef GSI_PLAN_LOADS_H
#define GSI_PLAN_LOADS_H

#include "plan/context.h"

/* NULL if the plan can be carried out this way; else why not, as a static clause. */
const char *gsi_load_obstacle(const struct gsi_plan_context *context, enum gsi_load_kind kind,
                              bool defers_indexes);

/* Appends a finding if the request's way does not suit. It refuses a new rebuild. */
void gsi_plan_judge_load(const struct gsi_plan_context *context, json_t *findings);

#endif
