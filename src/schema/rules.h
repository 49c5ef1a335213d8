/* What the service accepts in a key or an index, however it was spelt. Failures are GSI_E_USAGE. */
#ifndef GSI_SCHEMA_RULES_H
#define GSI_SCHEMA_RULES_H

#include "schema/table.h"

/* The names of a member that holds read and write units, and of those two. */
struct gsi_units_spelling {
    const char *member;
    const char *read;
    const char *write;
};

extern const struct gsi_units_spelling gsi_provisioned_spelling;
extern const struct gsi_units_spelling gsi_cap_spelling;
extern const struct gsi_units_spelling gsi_warm_spelling;

/* Whether a table or an index may be called this. `what` names the thing in the message. */
bool gsi_name_is_valid(const char *name);
bool gsi_name_check(const char *what, const char *name, struct gsi_error *error);

/* A table's name, whether it is given alone or in an ARN. */
const char *gsi_bare_table_name(const char *name);

/* S, N or B in either case; GSI_TYPE_NONE for anything else. */
enum gsi_type gsi_key_type_parse(const char *text);

/* "ALL", "KEYS_ONLY" or "INCLUDE". */
const char *gsi_projection_name(enum gsi_projection projection);
/* Takes any letter case, and '-' for '_'. */
bool gsi_projection_parse(const char *text, enum gsi_projection *projection);

/* A whole number of units, zero included. */
bool gsi_units_parse(const char *text, int64_t *units);

/* Adds a part after the others of its role. Only a GSI's key may have `several` parts in a role. */
bool gsi_key_schema_add(struct gsi_key_schema *key, const char *attribute, enum gsi_type type, bool hash,
                        bool several, struct gsi_error *error);

/* Adds an attribute to an index's INCLUDE projection. */
bool gsi_index_include(struct gsi_index *index, const char *attribute, struct gsi_error *error);

/* Whether these can be one table's: no attribute with two types, and not too many LSIs or projected
 * attributes. The number of GSIs is a quota that an account can have raised. The types of the first `checked`
 * indexes are known to agree. */
bool gsi_indexes_check(const struct gsi_key_schema *key, const struct gsi_index_list *indexes, size_t checked,
                       struct gsi_error *error);

#endif
