/* Attributes made from others: --derive 'ATTR=text{attr}' and --where ATTR=VALUE. */
#ifndef GSI_ITEM_DERIVE_H
#define GSI_ITEM_DERIVE_H

#include "base/error.h"
#include "item/item.h"

/* The parsed rules. They all share the conditions. */
struct gsi_derivation;

struct gsi_derivation *gsi_derivation_new(void);
void gsi_derivation_free(struct gsi_derivation *derivation);
bool gsi_derivation_add_rule(struct gsi_derivation *derivation, const char *text, struct gsi_error *error);
bool gsi_derivation_add_condition(struct gsi_derivation *derivation, const char *text,
                                  struct gsi_error *error);

/* 0 for NULL. */
size_t gsi_derivation_count(const struct gsi_derivation *derivation);
const char *gsi_derivation_attribute(const struct gsi_derivation *derivation, size_t rule);

/* Appends the rules and conditions in one fixed spelling and order, for plans and fingerprints. */
void gsi_derivation_describe(const struct gsi_derivation *derivation, struct gsi_buf *out);

/* The rules tied to one skimmer's slots. */
struct gsi_deriver;

/* Borrows both. With `overwrite`, a value that differs is replaced, and one that should be absent removed. */
struct gsi_deriver *gsi_deriver_new(const struct gsi_derivation *derivation, struct gsi_skimmer *skimmer,
                                    bool overwrite);
void gsi_deriver_free(struct gsi_deriver *deriver);

/* What the rules say of one item, as bits. None: it is right as it is, or none of their business. */
enum gsi_derive_need {
    GSI_DERIVE_MISSING = 1,   /* a value is due and the attribute is absent */
    GSI_DERIVE_DIFFERENT = 2, /* the attribute holds another value, or one although none is due */
};

unsigned gsi_deriver_judge(struct gsi_deriver *deriver, const struct gsi_item *item);

/* Appends the item as the rules leave it, every other byte untouched. False, appending nothing, if they
 * leave it as it is. */
bool gsi_deriver_rewrite(struct gsi_deriver *deriver, const struct gsi_item *item, struct gsi_buf *out);

#endif
