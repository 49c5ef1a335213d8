/* Finds, in saved state, the rebuilds that involve a table. It takes no lease, and creates nothing. */
#ifndef GSI_REBUILD_LOOKUP_H
#define GSI_REBUILD_LOOKUP_H

#include "engine/run.h"
#include "rebuild/state.h"

/* While a rebuild is open, target#TARGET points to the source's name. In a move that pointer is beside the
 * target, and holds the target's identity and the source's ARN. */
#define GSI_TARGET_POINTER "target"

struct gsi_rebuild_lookup {
    bool in_default_state; /* the caller may set this, to look there whatever --state says */

    /* Results, once the step is complete. Each state is NULL if there is none. */
    const struct gsi_rebuild_state *as_source; /* the table's own rebuild, open or done */
    const struct gsi_rebuild_state *as_target; /* the open rebuild whose target it is */
    bool denied;                               /* the role may not read the state, which then reads as none */
    bool running;                              /* a run seems to be working on either */

    struct gsi_store *store;
    struct gsi_record *own_record, *pointer, *other_record;
    struct gsi_rebuild_state own, other;
    struct gsi_control *target_control; /* for the target of the table's own rebuild */
    bool target_sought;
    struct gsi_table *target;         /* the table that has the name of `own`'s target, if one was found */
    struct gsi_rebuild_lookup *later; /* of that target, if it is gone; `depth` counts how many come before */
    unsigned depth;
};

/* A step that stays true, on a lookup that starts zeroed. `handle` is one of the run's two tables. It needs
 * no description, so it can run beside DescribeTable. */
bool gsi_rebuild_lookup_step(struct gsi_rebuild_lookup *lookup, struct gsi_run *run,
                             const struct gsi_table_handle *handle, const char *table);
/* Leaves it zeroed. */
void gsi_rebuild_lookup_free(struct gsi_rebuild_lookup *lookup);

/* Whether the run has a --state, which does not show the rebuilds in the default one. */
bool gsi_has_other_state(const struct gsi_run *run);

/* gsi_rebuild_lookup_step for the run's own table. */
bool gsi_rebuild_look_up(struct gsi_rebuild_lookup *lookup, struct gsi_run *run);

/* Fails the task if the lookup was denied. */
bool gsi_rebuild_lookup_require_readable(const struct gsi_rebuild_lookup *lookup, struct gsi_run *run);

/* NULL in place of a state that has no bearing on its table: none, aborted, or done with the
 * target deleted since and no successor. */
const struct gsi_rebuild_state *gsi_rebuild_if_relevant(const struct gsi_rebuild_state *state);

/* The ARN of the source of an open move into the table of this identity, or of any for NULL; else NULL. */
const char *gsi_rebuild_moving_from(const struct gsi_rebuild_lookup *lookup, const char *identity);

/* The same for a described table, which may be NULL. */
const char *gsi_rebuild_moving_into(const struct gsi_rebuild_lookup *lookup, const struct gsi_table *table);

/* Fails the task, since `table` is the target of an open move from `source_arn`. */
bool gsi_rebuild_refuse_arriving(struct gsi_run *run, const char *table, const char *source_arn);

#endif
