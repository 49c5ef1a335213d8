/* The saved state of a rebuild or a copy (schemas/state.schema.json): its stage, and what it is tied to. */
#ifndef GSI_REBUILD_STAGE_H
#define GSI_REBUILD_STAGE_H

#include "engine/run.h"

/* In order, but for the last. A copy knows only copying and verifying. */
enum gsi_stage {
    GSI_STAGE_NONE,
    GSI_STAGE_CREATING,
    GSI_STAGE_COPYING,
    GSI_STAGE_VERIFYING,
    GSI_STAGE_IN_SYNC,
    GSI_STAGE_CUTTING_OVER, /* proved: the target is the application's from here on */
    GSI_STAGE_DONE,
    GSI_STAGE_ABORTING,
};

enum gsi_stage gsi_stage_of(const json_t *state);

static inline enum gsi_stage gsi_run_stage(const struct gsi_run *run)
{
    return gsi_stage_of(gsi_run_state(run));
}

void gsi_stage_set(struct gsi_run *run, enum gsi_stage stage);

/* A step: saves the state at this stage, and returns true once that is durable. */
bool gsi_stage_reach(struct gsi_run *run, enum gsi_stage stage);

/* Whether the rebuild follows the source's stream. */
bool gsi_state_is_live(const json_t *state);

/* `role` is "source" or "target". */
void gsi_state_tie(json_t *state, const char *role, const struct gsi_table *table);
/* Whether `table`, which may be NULL, is the very one that the state was tied to. */
bool gsi_state_is_tied(const json_t *state, const char *role, const struct gsi_table *table);

/* Fails the task, since that table is not there any more. */
bool gsi_state_refuse_lost(struct gsi_run *run, const json_t *state, const char *role);

/* Says in the report what the rebuild's state is, with the next command and the deadline. */
void gsi_stage_report(struct gsi_run *run, const json_t *state);

#endif
