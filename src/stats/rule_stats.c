#include "stats/rule_stats.h"

struct gsi_rule_stats *gsi_rule_stats_new(const struct gsi_derivation *derivation,
                                          struct gsi_skimmer *skimmer)
{
    struct gsi_rule_stats *rules = gsi_alloc(gsi_derivation_count(derivation) + 1, sizeof *rules);
    for (size_t i = 0; i < gsi_derivation_count(derivation); i++) {
        const char *doubted = gsi_derivation_doubt(derivation, i).whole;
        rules[i].slot = gsi_skimmer_watch(skimmer, gsi_derivation_rule(derivation, i)->attribute);
        rules[i].doubt_slot = doubted ? gsi_skimmer_watch(skimmer, doubted) : SIZE_MAX;
    }
    return rules;
}

bool gsi_rule_stats_add(struct gsi_rule_stats *rules, size_t count, const struct gsi_deriver *deriver,
                        const struct gsi_item *item)
{
    bool selected = false;
    for (size_t i = 0; i < count; i++) {
        struct gsi_rule_stats *rule = &rules[i];
        unsigned sight = gsi_deriver_sight(deriver, i);
        rule->doubt_resolved += rule->doubt_slot != SIZE_MAX && item->values[rule->doubt_slot].type;
        if (!sight)
            continue;
        selected = true;
        rule->selected++;
        rule->held_before += item->values[rule->slot].type != GSI_TYPE_NONE;
        rule->supplied += (sight & GSI_RULE_SUPPLIED) != 0;
        rule->numbers_as_text += (sight & GSI_RULE_NUMBER_AS_TEXT) != 0;
        rule->beyond_ascii += (sight & GSI_RULE_BEYOND_ASCII) != 0;
    }
    return selected;
}

void gsi_rule_stats_add_result(struct gsi_rule_stats *rules, size_t count, const struct gsi_deriver *deriver,
                               const struct gsi_item *result)
{
    for (size_t i = 0; i < count; i++)
        rules[i].held_after += gsi_deriver_sight(deriver, i) && result->values[rules[i].slot].type;
}
