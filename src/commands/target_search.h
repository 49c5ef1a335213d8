/* Looks for the table that a new rebuild is to fill.
 *
 * After a revert, the default name belongs to the table that the source has replaced, and that is retired.
 * The search passes over each such table, so that orders then goes to orders_v3. */
#ifndef GSI_COMMANDS_TARGET_SEARCH_H
#define GSI_COMMANDS_TARGET_SEARCH_H

#include "engine/run.h"

/* It starts zeroed. */
struct gsi_target_search {
    struct gsi_record *record; /* of a rebuild from the table that has the name, while that is read */
    struct gsi_error denial;   /* of DescribeTable: the role needs no access to a table that is passed over */
};

/* A step that returns true once. Sets run->target.table, to NULL if the name is free, and may change the name
 * of run->plan->result. `store` has the state of the source's rebuilds. */
bool gsi_target_search_step(struct gsi_target_search *search, struct gsi_run *run, struct gsi_store *store);
void gsi_target_search_free(struct gsi_target_search *search);

#endif
