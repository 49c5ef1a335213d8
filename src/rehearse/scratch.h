/* One rehearsal's scratch tables: their names, the evidence that they are its own, and their removal.
 *
 * Their names hold a random token, which is saved before any is created. Each one's identity is saved as soon
 * as it is seen. The names are worked out from the real table's, so saved state cannot lead to any other
 * table. */
#ifndef GSI_REHEARSE_SCRATCH_H
#define GSI_REHEARSE_SCRATCH_H

#include "engine/run.h"

enum gsi_scratch_role {
    GSI_SCRATCH_SOURCE, /* stands in for the real table */
    GSI_SCRATCH_TARGET,
    GSI_SCRATCH_TRIAL,
    GSI_SCRATCH_STATE,        /* the runs' own, so that they leave no record among real migrations */
    GSI_SCRATCH_TARGET_STATE, /* its namesake in the target's place, in a move */
    GSI_SCRATCH_ROLES
};

struct gsi_scratch;

/* A new string with which the names begin, in every rehearsal of this table. */
char *gsi_scratch_prefix(const char *table);

/* Fills the empty document of run->record for a new rehearsal of run->plan. Save it before creating anything.
 */
void gsi_scratch_begin(struct gsi_run *run);

/* The tables that the document of run->record stands for. NULL if they are not in this run's places. */
struct gsi_scratch *gsi_scratch_new(struct gsi_run *run);
void gsi_scratch_free(struct gsi_scratch *scratch);

const char *gsi_scratch_token(const struct gsi_scratch *scratch);
const char *gsi_scratch_name(const struct gsi_scratch *scratch, enum gsi_scratch_role role);

/* A step, before any table is created. Fails the task if DeleteTable is denied on one of the names. */
bool gsi_scratch_check_removable(struct gsi_scratch *scratch);

/* For every wake-up while tables may be created: looks for those that have not been seen yet. Accepts NULL.
 */
void gsi_scratch_watch(struct gsi_scratch *scratch);

/* A step that stays true, and never fails the task. Deletes what is the rehearsal's, and empties the document
 * unless something is left. Where it was `interrupted`, a table may be on its way, and is waited for. */
bool gsi_scratch_remove(struct gsi_scratch *scratch, bool interrupted);

/* Appends the names of the tables that may still be there, each with the reason if one is known. */
void gsi_scratch_list_left(const struct gsi_scratch *scratch, struct gsi_buf *out);

/* Of tables deleted. */
size_t gsi_scratch_removed(const struct gsi_scratch *scratch);

#endif
