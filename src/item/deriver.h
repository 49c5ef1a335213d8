/* A derivation tied to one skimmer's slots: judges items, rewrites them, or builds the update that does so.
 * Every rule reads the item as it was, so their order does not matter. */
#ifndef GSI_ITEM_DERIVER_H
#define GSI_ITEM_DERIVER_H

#include "item/derive.h"

struct gsi_deriver;

/* Borrows both. With `overwrite`, a value that differs is replaced, and one that should be absent removed. */
struct gsi_deriver *gsi_deriver_new(const struct gsi_derivation *derivation, struct gsi_skimmer *skimmer,
                                    bool overwrite);
void gsi_deriver_free(struct gsi_deriver *deriver);

/* Makes an item unfit if its `source` key could not be worked out from its `target` key (key_carrier.h). */
void gsi_deriver_keep_key(struct gsi_deriver *deriver, const struct gsi_key_schema *source,
                          const struct gsi_key_schema *target);

/* Leaves signed items (signature.h) as they are, also one that is signed after it was read. `skimmer` is the
 * deriver's. */
void gsi_deriver_spare_signed(struct gsi_deriver *deriver, struct gsi_skimmer *skimmer);

/* What an item needs, as bits. None: it is right as it is, or no rule is for it. */
enum gsi_derive_need {
    GSI_DERIVE_MISSING = 1,   /* a rule gives a value, and the attribute is absent */
    GSI_DERIVE_DIFFERENT = 2, /* the attribute holds another value, or the rule gives none */
    GSI_DERIVE_OUTDATED = 4,  /* it holds an attribute that is to be removed, or an input to be replaced */
    /* Each of these comes alone, and the item is left as it is. */
    GSI_DERIVE_UNFIT = 8,     /* a function cannot take its value, or a removal would lose one */
    GSI_DERIVE_CONFLICT = 16, /* two groups give it different values */
    GSI_DERIVE_SIGNED = 32,   /* the rules would change it, and it is to be spared */
};

unsigned gsi_deriver_judge(struct gsi_deriver *deriver, const struct gsi_item *item);

/* The rest is about the item that was judged last, whose values must still be the skimmer's. */

/* Why it is unfit, or in conflict. It quotes no value. */
const char *gsi_deriver_reason(struct gsi_deriver *deriver);

/* What one rule met, as bits. */
enum gsi_rule_sight {
    GSI_RULE_APPLIES = 1,        /* the item meets its conditions */
    GSI_RULE_NUMBER_AS_TEXT = 2, /* it put a number into text, without padding */
    GSI_RULE_BEYOND_ASCII = 4,   /* lower or upper got characters that they leave alone */
    GSI_RULE_SUPPLIED = 8, /* the item has its inputs, or holds its value from before they were removed */
};

unsigned gsi_deriver_sight(const struct gsi_deriver *deriver, size_t rule);

/* Appends the item as the rules leave it, every other attribute untouched. False, appending nothing, if they
 * leave it as it is. An item that keeps a different value also keeps its outdated attributes, since the value
 * may have been meant to preserve them. */
bool gsi_deriver_rewrite(struct gsi_deriver *deriver, const struct gsi_item *item, struct gsi_buf *out);

/* The same change as the text of an update (update.h). Its condition is that the item exists, and that what
 * it writes, its inputs and the conditions' attributes are all as they were read. `key` is the table's, on
 * the same skimmer. */
bool gsi_deriver_update(struct gsi_deriver *deriver, const struct gsi_key *key, const struct gsi_item *item,
                        struct gsi_buf *out);

#endif
