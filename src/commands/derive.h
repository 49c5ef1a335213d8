/* --derive in place: fills attributes of the source by conditional updates, beside a running application.
 *
 * The in-place machine runs gsi_derive_fill and gsi_derive_check before it adds indexes, so that each item is
 * indexed once, and asks for gsi_derive_verdict before it drops any, or else last of all. The steps use
 * run->store and run->record. */
#ifndef GSI_COMMANDS_DERIVE_H
#define GSI_COMMANDS_DERIVE_H

#include "engine/run.h"

struct gsi_derive;

/* NULL if the request derives nothing. All but the two steps accept NULL. */
struct gsi_derive *gsi_derive_new(struct gsi_run *run);
void gsi_derive_free(struct gsi_derive *derive);

/* A step: takes the lease and writes what is due. With --shard it fills that share and then ends the run
 * itself, as unverified. */
bool gsi_derive_fill(struct gsi_derive *derive);

/* A step: the final pass. It puts what is missing or different in the report, which is no failure yet, and
 * clears the saved state. */
bool gsi_derive_check(struct gsi_derive *derive);

/* True if the final pass found nothing wrong. Otherwise sets the report's state and fails the task with
 * GSI_E_DATA. */
bool gsi_derive_verdict(struct gsi_derive *derive);

/* For the machine's hooks of the same names. They do nothing unless one of the two steps is under way. */
void gsi_derive_progress(struct gsi_derive *derive, struct gsi_progress *progress);
void gsi_derive_checkpoint(struct gsi_derive *derive);

#endif
