/* The parsed form of a derivation, for the code that applies it. */
#ifndef GSI_ITEM_RULES_H
#define GSI_ITEM_RULES_H

#include "item/derive.h"

#define GSI_NO_INPUT SIZE_MAX

/* Attributes are known by their place in the derivation's `names`. */

/* Fixed text, and then an attribute's value. */
struct gsi_rule_piece {
    struct gsi_buf escaped; /* as inside a JSON string */
    size_t input;           /* or GSI_NO_INPUT, in the last piece */
};

struct gsi_rule {
    char *text;
    size_t attribute;
    struct gsi_rule_piece *pieces;
    size_t piece_count;
};

struct gsi_condition {
    char *text;
    size_t attribute;
    struct gsi_buf value;
    bool prefix;
    struct gsi_buf number; /* the value in canonical form, if it is a number */
};

struct gsi_derivation {
    char *names[GSI_DERIVE_MAX_ATTRIBUTES];
    size_t name_count;
    struct gsi_rule rules[GSI_DERIVE_MAX_ATTRIBUTES];
    size_t rule_count;
    struct gsi_condition conditions[GSI_DERIVE_MAX_ATTRIBUTES];
    size_t condition_count;
};

#endif
