/* Catch-up and comparison find a target item's source by the source's key, which the item normally holds. If
 * a rebuild renames a part of that key or changes its type, a rule must *carry* the part into the new key in
 * a form that can be turned back. */
#ifndef GSI_ITEM_KEY_CARRIER_H
#define GSI_ITEM_KEY_CARRIER_H

#include "item/derive.h"

#define GSI_NO_CARRIER SIZE_MAX

/* The rule that carries this attribute into the `target` key, or GSI_NO_CARRIER. */
size_t gsi_key_carrier(const struct gsi_derivation *derivation, const char *attribute,
                       const struct gsi_key_schema *target);

/* Fails with GSI_E_USAGE if the rules change the `source` key, and it cannot be restored. */
bool gsi_key_carriers_check(const struct gsi_derivation *derivation, const struct gsi_key_schema *source,
                            const struct gsi_key_schema *target, struct gsi_error *error);

/* Appends the source's key of a target item, as requests spell it. Both keys are on the item's skimmer, and
 * have passed that check. False if the item cannot have come from the source. */
bool gsi_key_restore(const struct gsi_derivation *derivation, const struct gsi_key *source,
                     const struct gsi_key *target, const struct gsi_item *item, struct gsi_buf *out);

#endif
