/* The change that the user asks for, from flags and from a file. It starts zeroed. */
#ifndef GSI_SCHEMA_WANTED_H
#define GSI_SCHEMA_WANTED_H

#include "item/derive.h"
#include "schema/load_route.h"
#include "schema/rules.h"

enum gsi_strategy { GSI_STRATEGY_AUTO, GSI_STRATEGY_NONE, GSI_STRATEGY_IN_PLACE, GSI_STRATEGY_REBUILD };

/* What a Terraform file says that bears on its next apply. Zeroed for any other input. */
struct gsi_terraform_input {
    char *address;           /* of the resource that manages the table; NULL if none does */
    struct gsi_table *table; /* as that resource declares it */
    bool leaves_gsis;        /* it does not delete those that it lacks */
    json_t *policies;        /* addresses of the resources that may hold the table's policy, or NULL */
    json_t *deletions;       /* in a plan, those of the tables and indexes that it deletes, or NULL */
};

/* Key types may be GSI_TYPE_NONE. An LSI from a flag has an empty name for its partition key. A file that
 * holds a whole table sets `key` even if it is the table's own, and lists indexes that exist already. */
struct gsi_wanted {
    char *table;               /* the name that a file gives, or NULL */
    struct gsi_key_schema key; /* with no parts, the key stays as it is */
    struct gsi_index_list indexes;
    json_t *drops;                     /* an array of GSI names, or NULL */
    struct gsi_derivation *derivation; /* or NULL */
    enum gsi_strategy strategy;
    char *target;  /* or NULL */
    bool moves;    /* the target is in another account or Region, or at another endpoint */
    bool offline;  /* a migration file says so */
    json_t *notes; /* for the report: sentences on what in the file has no effect; or NULL */
    struct gsi_load_route load;
    bool load_given; /* --load was, so a file's Load does not count */
    struct gsi_terraform_input terraform;
};

void gsi_wanted_free(struct gsi_wanted *wanted);

/* Such as "in-place". Parsing takes any letter case, and every name but "none". */
const char *gsi_strategy_name(enum gsi_strategy strategy);
bool gsi_strategy_parse(const char *text, enum gsi_strategy *strategy);

/* Each takes one flag's value, and fails with GSI_E_USAGE. Projections and capacities come after indexes.
 * In an attribute's name, a backslash makes the next character plain: aws\:rep, a\,b, a\+b, a\\b. */
bool gsi_wanted_add_gsi(struct gsi_wanted *wanted, const char *text, struct gsi_error *error);
bool gsi_wanted_add_lsi(struct gsi_wanted *wanted, const char *text, struct gsi_error *error);
bool gsi_wanted_set_key(struct gsi_wanted *wanted, const char *text, struct gsi_error *error);
bool gsi_wanted_set_projection(struct gsi_wanted *wanted, const char *text, struct gsi_error *error);
bool gsi_wanted_set_capacity(struct gsi_wanted *wanted, const char *text, struct gsi_error *error);
bool gsi_wanted_add_term(struct gsi_wanted *wanted, enum gsi_term_kind kind, const char *text,
                         struct gsi_error *error);
bool gsi_wanted_add_drop(struct gsi_wanted *wanted, const char *name, struct gsi_error *error);

/* The provisioned capacity that is asked for a wanted index of the `live` table; 0 stands for the table's. A
 * file's figure does not count if the live table has outgrown both it and the file's figure for the table:
 * templates keep the small numbers that auto scaling once started from. */
struct gsi_units gsi_wanted_capacity(const struct gsi_index *index, const struct gsi_table *live);

#endif
