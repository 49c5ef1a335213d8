/* What a replication may write in each mode, and what it remembers of its writes in order to decide that. */
#ifndef GSI_REPLICATE_WRITE_RULES_H
#define GSI_REPLICATE_WRITE_RULES_H

#include "replicate/reconciler.h"
#include "replicate/replication_spec.h"

enum gsi_replication_mode gsi_replication_mode(const struct gsi_replication *replication);
void gsi_replication_set_mode(struct gsi_replication *replication, enum gsi_replication_mode mode);

/* From `at_ms` on, GSI_REPLICATE_ALL becomes GSI_REPLICATE_EXPLAINED. A later time does not undo an earlier.
 */
void gsi_replication_end_trust(struct gsi_replication *replication, uint64_t at_ms);

/* The write of this item of the source got no answer. */
void gsi_replication_doubt(struct gsi_replication *replication, struct gsi_span source_item);

/* A reconciler that writes what the replication's mode allows. */
struct gsi_reconciler *gsi_replication_new_reconciler(struct gsi_replication *replication);

/* Whether a record's image may be written with no look at either table. */
bool gsi_replication_trusts_images(void *replication);

#endif
