/* Findings on a derivation. */
#ifndef GSI_PLAN_RULE_CHECKS_H
#define GSI_PLAN_RULE_CHECKS_H

#include "plan/item_checks.h"

/* Appends why the items do not supply this attribute, derived or not. */
void gsi_explain_absence(const struct gsi_plan *plan, const char *attribute, struct gsi_buf *out);

/* Needs no items. */
void gsi_judge_dropped_indexes(const struct gsi_plan_context *context, json_t *findings);

/* The items that the rules cannot be applied to; and all else. */
void gsi_judge_unfit_items(const struct gsi_item_judgement *check);
void gsi_judge_rules(const struct gsi_item_judgement *check);

#endif
