/* Waiting for a GSI to be built, and reporting on its count: in place, and after a load. */
#ifndef GSI_ENGINE_INDEX_BUILD_H
#define GSI_ENGINE_INDEX_BUILD_H

#include "compare/index_count.h"
#include "engine/run.h"
#include "table/metrics.h"

/* A step that returns true once the index is ACTIVE. `*metrics` follows its backfill, and is NULL otherwise.
 */
bool gsi_index_build_await(struct gsi_run *run, struct gsi_table_handle *handle, const char *name,
                           struct gsi_metrics **metrics);

/* Adds a finding for each thing that the count found wrong. Fails the task unless the request allows it. */
bool gsi_index_build_judge(struct gsi_run *run, const struct gsi_index_list *indexes,
                           const struct gsi_index_count *count);

/* A new entry for a report's "indexes". `index` is the described one; it and `totals` may be NULL. */
json_t *gsi_index_build_entry(const char *name, const struct gsi_index *index,
                              const struct gsi_index_totals *totals);

#endif
