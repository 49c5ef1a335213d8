/* The indexes that a run in place set out to count, and that no count has passed yet. A later run finds them
 * ACTIVE, and only this record tells it that the work is not done.
 *
 * A change in place needs no home folder, so the default file is done without if it cannot be used. Each
 * function is a step that returns true once, and has run->record meanwhile. */
#ifndef GSI_COMMANDS_OWED_COUNTS_H
#define GSI_COMMANDS_OWED_COUNTS_H

#include "engine/run.h"

/* Sets run->plan->uncounted. */
bool gsi_owed_counts_read(struct gsi_run *run);

/* Adds these indexes to the record, or takes them out. */
bool gsi_owed_counts_set(struct gsi_run *run, const struct gsi_index_list *indexes, bool owed);

#endif
