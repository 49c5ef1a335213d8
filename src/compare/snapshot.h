/* Tells whether a table's items have changed between two scans, in constant memory. */
#ifndef GSI_COMPARE_SNAPSHOT_H
#define GSI_COMPARE_SNAPSHOT_H

#include "dataio/paced_table.h"

struct gsi_snapshot;

/* Borrows `paced`. `ttl` is the attribute by which the table expires items, or NULL. */
struct gsi_snapshot *gsi_snapshot_new(struct gsi_paced_table *paced, const char *ttl);
void gsi_snapshot_free(struct gsi_snapshot *snapshot);

/* A step that returns true once: the first scan. */
bool gsi_snapshot_take(struct gsi_snapshot *snapshot);

/* A step that returns true once: the second. Items that may have expired by its end do not count. */
bool gsi_snapshot_check(struct gsi_snapshot *snapshot, bool *unchanged);

/* Does nothing for NULL, or between the scans. */
void gsi_snapshot_progress(const struct gsi_snapshot *snapshot, struct gsi_progress *progress);

#endif
