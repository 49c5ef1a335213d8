/* What has to be done to a table to make it as wanted. Pure: no I/O. */
#ifndef GSI_PLAN_PLAN_H
#define GSI_PLAN_PLAN_H

#include "schema/wanted.h"

struct gsi_plan {
    enum gsi_strategy strategy; /* never GSI_STRATEGY_AUTO */
    const char *reason;         /* why this route; static */

    /* The table as it will be, every capacity settled, and every key type unless gsi_plan_open_attribute
     * says otherwise. In a rebuild it has the target's name, and keeps the source's description. An index
     * that the source does not have yet has no status. */
    struct gsi_table *result;

    /* In place, `additions` includes wanted indexes that are still being built. A name in both is replaced.
     */
    struct gsi_index_list additions;
    json_t *drops;     /* an array of the names of indexes that exist */
    json_t *uncounted; /* an object keyed by the indexes that an earlier run left uncounted, or NULL */
    const struct gsi_derivation *derivation; /* borrowed; NULL if there is none */

    /* A rebuild. */
    bool new_key;
    bool offline; /* by request, or because the service has no streams */

    /* Hex. Identifies the resulting key, indexes and derivation: not the route, names of tables or capacity.
     */
    char fingerprint[33];

    struct gsi_item_stats *stats; /* what the item checks found, or NULL; the plan owns it */
};

/* NULL with GSI_E_USAGE for a change that DynamoDB does not allow, or GSI_E_REFUSED for one that could do
 * harm. */
struct gsi_plan *gsi_plan_make(const struct gsi_table *table, const struct gsi_wanted *wanted,
                               struct gsi_error *error);
void gsi_plan_free(struct gsi_plan *plan);

/* An attribute of a key that has to be created, and whose type is not known; NULL if there is none. */
const char *gsi_plan_open_attribute(const struct gsi_plan *plan);

/* Gives such attributes the types that they have in the keys of `other`. */
void gsi_plan_adopt_types(struct gsi_plan *plan, const struct gsi_table *other);

/* Whether only a derivation is left, and the item checks show that every item already follows it. */
bool gsi_plan_is_met(const struct gsi_plan *plan);

size_t gsi_count_gsis(const struct gsi_index_list *indexes);

/* Whether a key, an index or a derived value is new, so that items may not fit it. */
bool gsi_plan_needs_checks(const struct gsi_plan *plan);

/* Whether two items of `source` could have the same key in the result. */
bool gsi_plan_may_collide(const struct gsi_plan *plan, const struct gsi_table *source);

#endif
