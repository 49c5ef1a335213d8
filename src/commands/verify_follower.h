/* What the follower of a live rebuild can tell verify, by its checkpoints. It starts zeroed. */
#ifndef GSI_COMMANDS_VERIFY_FOLLOWER_H
#define GSI_COMMANDS_VERIFY_FOLLOWER_H

#include "rebuild/lookup.h"

struct gsi_verify_follower {
    struct gsi_rebuild_lookup lookup;
    uint64_t due_ms;
    double until_s;
};

/* Reads the rebuild's state now and then, for as long as it is called. Returns the time until which the
 * source's changes have been carried to the run's target and nobody else has written there, or 0. */
double gsi_verify_follower_poll(struct gsi_verify_follower *follower, struct gsi_run *run);

#endif
