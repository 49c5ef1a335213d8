/* What the files that judge the items share: checks.c, rule_checks.c and skew.c. */
#ifndef GSI_PLAN_ITEM_CHECKS_H
#define GSI_PLAN_ITEM_CHECKS_H

#include "plan/context.h"

struct gsi_item_judgement {
    const struct gsi_plan_context *context;
    const struct gsi_item_stats *stats;
    json_t *findings;
    char *items_read; /* such as "the 20000 sampled items" */
};

/* Adds a warning if `allowed`; else an error, which ends with `advice`. Frees `message`. */
void gsi_judgement_refuse(const struct gsi_item_judgement *check, bool allowed, const char *code,
                          const struct gsi_problem_list *items, struct gsi_buf *message, const char *advice);

/* The same, for items that --allow-invalid accepts. */
void gsi_judgement_refuse_items(const struct gsi_item_judgement *check, const char *code,
                                const struct gsi_problem_list *items, struct gsi_buf *message);

/* If no item has this attribute, appends that, and returns true. */
bool gsi_explain_unknown(const struct gsi_item_stats *stats, const char *attribute, struct gsi_buf *out);

#endif
