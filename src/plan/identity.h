/* What a change is called and how it is recognised later: the target's name, the fingerprint, and the basis
 * of a saved plan. */
#ifndef GSI_PLAN_IDENTITY_H
#define GSI_PLAN_IDENTITY_H

#include "schema/wanted.h"

/* `given`, or if that is NULL the next version of `source`: T gives T_v2, and T_v2 gives T_v3. */
bool gsi_target_name(const char *source, const char *given, char name[GSI_NAME_BYTES],
                     struct gsi_error *error);

/* The reverse: a new string, the source whose target has this name by default; or NULL. */
char *gsi_former_name(const char *target);

/* Saved state is tied to it, so it must stay the same from release to release. */
void gsi_fingerprint(const struct gsi_table *result, const struct gsi_derivation *derivation, char hex[33]);

/* A new object with the table's "identity" and "schema". */
json_t *gsi_basis_new(const struct gsi_table *table);

/* Fails with GSI_E_REFUSED if the table is not as in `basis`, other than by what `wanted` does to it. */
bool gsi_basis_check(const json_t *basis, const struct gsi_table *table, const struct gsi_wanted *wanted,
                     struct gsi_error *error);

#endif
