/* The rules by which attributes are made from others, or removed: --derive, --remove, --when and --where.
 * docs/reference/derive.md says what they mean, and item/deriver.h applies them.
 *
 * Rules stand in groups. Group 0 has no condition of its own; each --when after a rule starts another. */
#ifndef GSI_ITEM_DERIVE_H
#define GSI_ITEM_DERIVE_H

#include "base/error.h"
#include "item/update.h"

enum {
    GSI_DERIVE_MAX_ATTRIBUTES = GSI_UPDATE_MAX_ATTRIBUTES, /* in all rules */
    GSI_DERIVE_MAX_TERMS = 400,                            /* rules, and also conditions */
    GSI_DERIVE_MAX_TEXT_BYTES = 8192,                      /* of one rule or condition */
};

/* Each is one flag. */
enum gsi_term_kind { GSI_TERM_DERIVE, GSI_TERM_REMOVE, GSI_TERM_WHEN, GSI_TERM_WHERE, GSI_TERM_KINDS };

/* The flag without its dashes; and the kind of that name, or GSI_TERM_KINDS. */
const char *gsi_term_name(enum gsi_term_kind kind);
enum gsi_term_kind gsi_term_named(const char *name);

/* A rule or a condition, lent by its derivation. */
struct gsi_term {
    enum gsi_term_kind kind;
    char *text; /* as it was given */
    const char *attribute;
    size_t group; /* 0 for --where */
};

struct gsi_derivation;

struct gsi_derivation *gsi_derivation_new(void);
void gsi_derivation_free(struct gsi_derivation *derivation);

/* Rules that are added from now on have no paths or functions, as in release 0.1.0. */
void gsi_derivation_take_only_names(struct gsi_derivation *derivation);

/* Both fail with GSI_E_USAGE and a message that quotes the flag. After the second, rules go to group 0. */
bool gsi_derivation_add(struct gsi_derivation *derivation, enum gsi_term_kind kind, const char *text,
                        struct gsi_error *error);
bool gsi_derivation_end_group(struct gsi_derivation *derivation, struct gsi_error *error);

/* Every function from here on takes NULL for a derivation without rules. */

/* Of rules, which are --derive and --remove. */
size_t gsi_derivation_count(const struct gsi_derivation *derivation);
size_t gsi_derivation_group_count(const struct gsi_derivation *derivation);

/* Each is NULL after the last. */
const struct gsi_term *gsi_derivation_rule(const struct gsi_derivation *derivation, size_t rule);
const struct gsi_term *gsi_derivation_condition(const struct gsi_derivation *derivation, size_t index);

/* Visits every term, in an order in which adding them makes the same derivation. */
void gsi_derivation_visit(const struct gsi_derivation *derivation,
                          void (*visit)(void *user, const struct gsi_term *term), void *user);

/* The top-level attributes that one input of a rule may be read from, in order of preference. */
struct gsi_input_names {
    const char *whole; /* all that stands between the braces; NULL after the rule's last input */
    const char *path;  /* without the functions */
    const char *root;
    const char *doubt; /* see gsi_input */
};

struct gsi_input_names gsi_derivation_input(const struct gsi_derivation *derivation, size_t rule,
                                            size_t index);

/* The rule's first input that has a doubt; zeroed if none has. */
struct gsi_input_names gsi_derivation_doubt(const struct gsi_derivation *derivation, size_t rule);

/* GSI_TYPE_NONE for a removal, and for a rule that keeps the type of its one input. */
enum gsi_type gsi_derivation_type(const struct gsi_derivation *derivation, size_t rule);

/* Whether the rule reads the very attribute that it gives. */
bool gsi_derivation_replaces_input(const struct gsi_derivation *derivation, size_t rule);

/* Whether any rule gives or removes the attribute, or a part of the key. */
bool gsi_derivation_changes(const struct gsi_derivation *derivation, const char *attribute);
bool gsi_derivation_changes_key(const struct gsi_derivation *derivation, const struct gsi_key_schema *key);

/* An attribute that the rules remove, or replace even without --overwrite; NULL if there is none. */
const char *gsi_derivation_lost_attribute(const struct gsi_derivation *derivation);

/* Fails with GSI_E_USAGE if the rules could change an item again that they have changed once. */
bool gsi_derivation_check_repeatable(const struct gsi_derivation *derivation, struct gsi_error *error);

/* Appends the rules and conditions in one fixed spelling and order, for plans and fingerprints. */
void gsi_derivation_describe(const struct gsi_derivation *derivation, struct gsi_buf *out);

#endif
