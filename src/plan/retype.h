/* What a derivation means for the types of key attributes. */
#ifndef GSI_PLAN_RETYPE_H
#define GSI_PLAN_RETYPE_H

#include "item/derive.h"
#include "schema/table.h"

/* A copy of the table in whose keys an attribute that a rule replaces has that rule's type. */
struct gsi_table *gsi_table_retyped(const struct gsi_table *table, const struct gsi_derivation *derivation);

/* Gives an open part the type that the rules give it. Fails with GSI_E_USAGE if one gives it another. */
bool gsi_settle_derived_type(const struct gsi_table *source, const struct gsi_derivation *derivation,
                             struct gsi_key_part *part, struct gsi_error *error);

#endif
