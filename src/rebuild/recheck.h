/* What a plan rules out may come about later, and a revert has no plan. Each of these phases refuses one such
 * thing, by the tables' latest descriptions. */
#ifndef GSI_REBUILD_RECHECK_H
#define GSI_REBUILD_RECHECK_H

#include "rebuild/context.h"

/* A fence lets replication pass, so it does not guard a target that has replicas. */
bool gsi_recheck_target_replicas(struct gsi_run *run);

/* The same, and the source's replicas would go on taking writes after a cutover. */
bool gsi_recheck_replicas(struct gsi_run *run);

/* The target must have each index that was planned, and each of the source's that was not given up. */
bool gsi_recheck_indexes(struct gsi_run *run);

/* Nor may a GSI that is given up have had readers, without consent. */
bool gsi_recheck_index_reads(struct gsi_run *run);

/* As gsi_table_next_part, over the source's GSIs that the target lacks. */
bool gsi_next_gsi_given_up(const struct gsi_run *run, struct gsi_table_part *part);

/* Reads rebuild->settings: a rebuild with another --state may have replaced the source meanwhile. */
bool gsi_recheck_retirement(struct gsi_run *run);

#endif
