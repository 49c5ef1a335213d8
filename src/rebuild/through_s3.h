/* --load s3://...: DynamoDB exports the source, and makes the target by importing that.
 *
 * The import's own description names the table that it made, which is the evidence that the table is ours.
 * Its items are another matter: it has stood open, so it is treated as any unguarded target is. Once it is
 * guarded, one comparison inserts what is missing, and replaces only what the source's stream explains. */
#ifndef GSI_REBUILD_THROUGH_S3_H
#define GSI_REBUILD_THROUGH_S3_H

#include "rebuild/context.h"

static inline bool gsi_rebuild_imports(const struct gsi_run *run)
{
    return gsi_state_of(run)->load.route.kind == GSI_LOAD_S3;
}

/* Whether an import has been, or may have been, requested. */
static inline bool gsi_rebuild_has_import(const struct gsi_run *run)
{
    return gsi_state_of(run)->load.import.token != NULL;
}

/* In place of creating the target. Ends with it ACTIVE and tied. Any stream of the source must be on. */
extern const struct gsi_phase gsi_through_s3_flow[];

/* Finds an export whose request got no answer, so that the report can say what is left in the bucket. */
extern const struct gsi_phase gsi_export_find_flow[];

/* For an abort: waits for the end of an import, which nothing can cancel, and ties any table that it made. */
extern const struct gsi_phase gsi_import_await_flow[];

/* For an offline rebuild, which would otherwise report the items that the import lost as a difference. */
extern const struct gsi_phase gsi_import_repair_flow[];

/* Where someone else's items have stopped the check of an import. It only inserts what the target lacks,
 * which cutover --keep-target needs. */
extern const struct gsi_phase gsi_import_fill_flow[];

void gsi_through_s3_progress(const struct gsi_run *run, struct gsi_progress *progress);

/* Says what is left in the bucket. */
void gsi_through_s3_conclude(struct gsi_run *run);

#endif
