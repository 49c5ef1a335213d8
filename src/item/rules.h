/* The parsed form of a derivation, for the code that reads, checks and applies it. */
#ifndef GSI_ITEM_RULES_H
#define GSI_ITEM_RULES_H

#include "item/derive.h"
#include "item/template.h"

/* Attributes are known by their place in the derivation's `names`. */

struct gsi_rule {
    struct gsi_term term;
    size_t attribute;
    struct gsi_template template; /* zeroed in a removal */
};

struct gsi_condition {
    struct gsi_term term;
    size_t attribute;
    struct gsi_buf value;
    bool prefix;
    struct gsi_buf number; /* the value in canonical form, if it is a number */
};

struct gsi_derivation {
    struct gsi_attribute_names names;
    struct gsi_rule rules[GSI_DERIVE_MAX_TERMS];
    size_t rule_count;
    struct gsi_condition conditions[GSI_DERIVE_MAX_TERMS];
    size_t condition_count;
    size_t last_group;

    /* While it is being read. */
    size_t open_group;
    const struct gsi_term *bare_when; /* the open group's last condition, until a rule follows */
    bool only_names;
};

static inline bool gsi_rule_removes(const struct gsi_rule *rule)
{
    return rule->term.kind == GSI_TERM_REMOVE;
}

/* Rules read the item as it was, so a reader that expects the writer's result would be misled. */
static inline bool gsi_rule_misleads(const struct gsi_rule *writer, const struct gsi_rule *reader)
{
    return !gsi_rule_removes(writer) && gsi_template_reads(&reader->template, writer->attribute, false) &&
           !gsi_template_reads(&writer->template, writer->attribute, false);
}

#endif
