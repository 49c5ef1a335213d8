/* What copy and verify share: two tables that the user names. */
#ifndef GSI_COMMANDS_PAIR_H
#define GSI_COMMANDS_PAIR_H

#include "engine/worker_share.h"

/* A step: describes both, and fails if they are one table. */
bool gsi_pair_describe(struct gsi_run *run);

/* Fails unless they have the same primary key. */
bool gsi_pair_require_same_key(struct gsi_run *run);

/* A step: gsi_shares_open for a record that is tied to both tables' identities, by default in a file. */
bool gsi_pair_open_record(struct gsi_run *run);

/* What earlier copies and repairs between the two have saved. It starts zeroed. */
struct gsi_pair_history {
    struct gsi_store *store;
    struct gsi_record *of_copy, *of_verify;
    struct gsi_share_walk shares; /* of the copy */
};

/* A step that returns true once: reads both records without their leases, and has the run expect the writes
 * that those runs left unanswered. */
bool gsi_pair_read_history(struct gsi_run *run, struct gsi_pair_history *history);

/* The document of the run's own command, or NULL. */
const json_t *gsi_pair_own_history(const struct gsi_run *run, const struct gsi_pair_history *history);

void gsi_pair_history_free(struct gsi_pair_history *history);

#endif
