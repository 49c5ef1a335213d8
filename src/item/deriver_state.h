/* What a deriver knows of the item that it judged last: deriver.c fills it in for deriver_output.c. */
#ifndef GSI_ITEM_DERIVER_STATE_H
#define GSI_ITEM_DERIVER_STATE_H

#include "item/rules.h"
#include "item/signature.h"

/* What the rules make of one attribute. */
struct gsi_outcome {
    const struct gsi_rule *rule; /* the first that has a say; NULL if none has */
    bool replaces_input;
    bool changes;
    struct gsi_value value; /* of no type if the attribute is to be absent */
    struct gsi_buf json;    /* holds the value */
};

/* Whether the item loses an attribute, and what becomes of its value. */
struct gsi_removal {
    bool is_due;
    bool is_preserved;                  /* a rule has made a value from it */
    const struct gsi_rule *idle_reader; /* one that found a value in it, and gave none */
};

struct gsi_rule_state {
    bool carries_key;   /* see gsi_deriver_keep_key */
    bool loses_inputs;  /* once the rules have been applied, it may no longer find what it read */
    bool reads_derived; /* a rule of another group derives one of its inputs */
    unsigned sight;
};

struct gsi_deriver {
    const struct gsi_derivation *derivation;
    bool overwrite;
    bool spares_signed;
    struct gsi_signature signature;
    size_t slots[GSI_DERIVE_MAX_ATTRIBUTES];
    struct gsi_buf quoted_names[GSI_DERIVE_MAX_ATTRIBUTES];
    size_t targets[GSI_DERIVE_MAX_ATTRIBUTES]; /* the attributes that rules give or remove */
    size_t target_count;
    struct gsi_rule_state rules[GSI_DERIVE_MAX_TERMS];

    bool passed_over[GSI_DERIVE_MAX_TERMS + 1];             /* by group */
    struct gsi_outcome outcomes[GSI_DERIVE_MAX_ATTRIBUTES]; /* by attribute */
    struct gsi_removal removals[GSI_DERIVE_MAX_ATTRIBUTES]; /* likewise */
    struct gsi_outcome candidate;
    struct gsi_buf reason;
    struct gsi_buf unescaped;
    struct gsi_buf rooms[2]; /* for the functions of an input, in turn */
};

static inline const struct gsi_value *gsi_deriver_value(const struct gsi_deriver *deriver,
                                                        const struct gsi_item *item, size_t attribute)
{
    return &item->values[deriver->slots[attribute]];
}

static inline bool gsi_deriver_would_change(const struct gsi_deriver *deriver)
{
    for (size_t i = 0; i < deriver->target_count; i++)
        if (deriver->outcomes[deriver->targets[i]].changes)
            return true;
    return false;
}

/* The top-level attribute that this item's input is read from. */
static inline size_t gsi_deriver_source(const struct gsi_deriver *deriver, const struct gsi_item *item,
                                        const struct gsi_input *input)
{
    return gsi_deriver_value(deriver, item, input->whole)->type  ? input->whole
           : gsi_deriver_value(deriver, item, input->path)->type ? input->path
                                                                 : input->root;
}

#endif
