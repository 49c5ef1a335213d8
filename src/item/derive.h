/* Attributes made from others: --derive 'ATTR=text{attr}' and --where ATTR=VALUE.
 *
 * A template joins text with S and N attributes into an S; {{ and }} stand for the braces themselves. Numbers
 * are spelled plainly, as 1500 or -0.015. A template that is one attribute alone keeps its type: S, N or B.
 * An item gets no value if an input is absent or of another type, or if the value would be empty.
 *
 * A condition holds for an equal S, N or BOOL; VALUE* for an S that starts with VALUE. At the end of a value,
 * ** stands for the star itself. The rules leave alone any item that does not meet every condition. */
#ifndef GSI_ITEM_DERIVE_H
#define GSI_ITEM_DERIVE_H

#include "base/error.h"
#include "item/update.h"

enum {
    GSI_DERIVE_MAX_ATTRIBUTES = GSI_UPDATE_MAX_ATTRIBUTES, /* in all rules */
    GSI_DERIVE_MAX_TEXT_BYTES = 8192,                      /* of one rule or condition */
};

/* The parsed rules. They all share the conditions. */
struct gsi_derivation;

struct gsi_derivation *gsi_derivation_new(void);
void gsi_derivation_free(struct gsi_derivation *derivation);
/* Both fail with GSI_E_USAGE and a message that quotes the flag. No attribute may be derived twice, be both
 * derived and an input, or have two conditions. */
bool gsi_derivation_add_rule(struct gsi_derivation *derivation, const char *text, struct gsi_error *error);
bool gsi_derivation_add_condition(struct gsi_derivation *derivation, const char *text,
                                  struct gsi_error *error);

/* 0 for NULL. */
size_t gsi_derivation_count(const struct gsi_derivation *derivation);
/* As it was given: ATTR=TEMPLATE. */
const char *gsi_derivation_rule_text(const struct gsi_derivation *derivation, size_t rule);
const char *gsi_derivation_attribute(const struct gsi_derivation *derivation, size_t rule);
/* The attributes that a rule reads, in its order and with any repeats; NULL after the last. */
const char *gsi_derivation_input(const struct gsi_derivation *derivation, size_t rule, size_t index);
/* Whether the template is its one input alone. Any other rule gives an S. */
bool gsi_derivation_keeps_type(const struct gsi_derivation *derivation, size_t rule);

/* 0 for NULL. */
size_t gsi_derivation_condition_count(const struct gsi_derivation *derivation);
/* As it was given: ATTR=VALUE. */
const char *gsi_derivation_condition_text(const struct gsi_derivation *derivation, size_t index);
/* The attributes that the conditions read; NULL after the last. */
const char *gsi_derivation_condition_attribute(const struct gsi_derivation *derivation, size_t index);

/* Appends the rules and conditions in one fixed spelling and order, for plans and fingerprints. */
void gsi_derivation_describe(const struct gsi_derivation *derivation, struct gsi_buf *out);

/* The rules tied to one skimmer's slots. */
struct gsi_deriver;

/* Borrows both. With `overwrite`, a value that differs is replaced, and one that should be absent removed. */
struct gsi_deriver *gsi_deriver_new(const struct gsi_derivation *derivation, struct gsi_skimmer *skimmer,
                                    bool overwrite);
void gsi_deriver_free(struct gsi_deriver *deriver);

/* Whether the item meets the conditions. */
bool gsi_deriver_matches(struct gsi_deriver *deriver, const struct gsi_item *item);

/* What an item needs, as bits. None: it is right as it is, or does not meet the conditions. */
enum gsi_derive_need {
    GSI_DERIVE_MISSING = 1,   /* the rule gives a value, and the attribute is absent */
    GSI_DERIVE_DIFFERENT = 2, /* the attribute holds another value, or the rule gives none */
};

unsigned gsi_deriver_judge(struct gsi_deriver *deriver, const struct gsi_item *item);

/* Appends the item as the rules leave it, every other attribute untouched. False, appending nothing, if they
 * leave it as it is. */
bool gsi_deriver_rewrite(struct gsi_deriver *deriver, const struct gsi_item *item, struct gsi_buf *out);

/* The same change as the text of an update (update.h). Its condition is that
 * the item exists, and that what it writes, its inputs and the conditions' attributes are all as they were
 * read. `key` is the table's, on the same skimmer. */
bool gsi_deriver_update(struct gsi_deriver *deriver, const struct gsi_key *key, const struct gsi_item *item,
                        struct gsi_buf *out);

#endif
