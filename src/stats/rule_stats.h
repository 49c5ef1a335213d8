/* Counts what each rule of a derivation meets in the items. */
#ifndef GSI_STATS_RULE_STATS_H
#define GSI_STATS_RULE_STATS_H

#include "item/deriver.h"

struct gsi_rule_stats {
    uint64_t selected;    /* items that meet its conditions */
    uint64_t held_before; /* those of them that hold its attribute */
    uint64_t held_after;
    uint64_t supplied; /* see gsi_rule_sight */
    uint64_t numbers_as_text;
    uint64_t beyond_ascii;
    uint64_t doubt_resolved; /* items with an attribute that is named as gsi_derivation_doubt's input is */

    size_t slot;
    size_t doubt_slot; /* SIZE_MAX if there is no doubt */
};

/* A new array with an entry for each rule. */
struct gsi_rule_stats *gsi_rule_stats_new(const struct gsi_derivation *derivation,
                                          struct gsi_skimmer *skimmer);

/* For the item that the deriver has just judged. Returns whether any rule is for it. */
bool gsi_rule_stats_add(struct gsi_rule_stats *rules, size_t count, const struct gsi_deriver *deriver,
                        const struct gsi_item *item);

/* For what the rules have then made of that item. */
void gsi_rule_stats_add_result(struct gsi_rule_stats *rules, size_t count, const struct gsi_deriver *deriver,
                               const struct gsi_item *result);

#endif
