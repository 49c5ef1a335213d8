/* How the items spread over the partition keys of a new key or GSI. */
#ifndef GSI_PLAN_SKEW_H
#define GSI_PLAN_SKEW_H

#include "plan/item_checks.h"

/* Warns if the heaviest key would get more writes than a partition takes. */
void gsi_judge_skew(const struct gsi_item_judgement *check, const struct gsi_item_stats_key *key);

/* The report's "preview", or NULL if it was not asked for. */
json_t *gsi_plan_preview(const struct gsi_plan_context *context);

#endif
