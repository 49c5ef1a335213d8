/* Reads the source's items into the plan's statistics. Under a time limit, a look at all goes on across runs.
 */
#ifndef GSI_COMMANDS_ITEM_CHECK_H
#define GSI_COMMANDS_ITEM_CHECK_H

#include "engine/run.h"
#include "stats/item_sampler.h"

/* It starts zeroed. Its owner frees the sampler. */
struct gsi_item_check {
    struct gsi_item_sampler *sampler;
    uint64_t due_ms; /* for its next checkpoint */
    bool done;
};

/* A step before a look at all items. */
bool gsi_item_check_open(struct gsi_run *run);

/* Sets run->plan->stats. Stays true once complete. */
bool gsi_item_check_step(struct gsi_item_check *check, struct gsi_run *run, enum gsi_sample_depth depth);

void gsi_item_check_checkpoint(struct gsi_item_check *check, struct gsi_run *run);

#endif
