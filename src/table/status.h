/* What a description says of the state of a table and its indexes. Pure. */
#ifndef GSI_TABLE_STATUS_H
#define GSI_TABLE_STATUS_H

#include "base/error.h"
#include "schema/table.h"

/* The first GSI that is not ACTIVE, or NULL. */
const struct gsi_index *gsi_table_changing_index(const struct gsi_table *table);

/* Whether the table and all of its GSIs are ACTIVE. */
bool gsi_table_is_idle(const struct gsi_table *table);

/* Whether warm throughput is being raised, on the table or on a GSI. */
bool gsi_table_is_warming(const struct gsi_table *table);

/* Fails with GSI_E_REFUSED for a table in another account. `action` is such as "rebuild it". */
bool gsi_table_check_own(const struct gsi_table *table, const char *action, struct gsi_error *error);

/* Fails if `now` describes another table than `before`, which had the same name. */
bool gsi_table_check_same(const struct gsi_table *before, const struct gsi_table *now,
                          struct gsi_error *error);

/* For a described index. The status alone does not tell: a change of capacity shows as UPDATING, both during
 * a build and after it. */
bool gsi_index_is_building(const struct gsi_index *index);
bool gsi_index_is_deleting(const struct gsi_index *index);

/* Fails with GSI_E_REFUSED for an index that is built. */
bool gsi_index_check_cancellable(const struct gsi_index *index, struct gsi_error *error);

#endif
