/* Whether a command may write, given the rebuilds that its tables are part of. */
#ifndef GSI_REBUILD_ADMISSION_H
#define GSI_REBUILD_ADMISSION_H

#include "rebuild/lookup.h"
#include "table/setting.h"

enum gsi_resume_status {
    GSI_RESUME_FRESH,    /* no rebuild has a bearing on this plan */
    GSI_RESUME_BEGUN,    /* this very change was begun as a rebuild: its items were checked then */
    GSI_RESUME_FINISHED, /* it is in sync or done: apply changes nothing, and needs no consent */
};

/* Checks run->plan against the state of the table's own rebuild, and of one whose target the table is. The
 * second may be NULL. A change that was begun as a rebuild stays one, so this may set the plan's strategy,
 * target name and `offline`. Unless fresh, it also sets the report's state and next command. Fails the task
 * with GSI_E_REFUSED for another change to a retired table or to an open rebuild's. */
bool gsi_check_plan_allowed(struct gsi_run *run, const struct gsi_rebuild_state *own,
                            const struct gsi_rebuild_state *as_target, enum gsi_resume_status *status);

/* A step, for a fresh change by a run with other state: fails the task as above if the default state has a
 * rebuild with the table. `lookup` starts zeroed. */
bool gsi_check_default_state(struct gsi_run *run, struct gsi_rebuild_lookup *lookup);

/* A step, before such a run begins a rebuild: removes any aborted one that the same lookup found. An abort
 * without --state would otherwise report this one as undone. */
bool gsi_forget_aborted_rebuild(struct gsi_run *run, struct gsi_rebuild_lookup *lookup);

/* An existing target must have the plan's schema, and be empty. The second check is a step. */
bool gsi_check_target_schema(struct gsi_run *run);
/* The same, against another table than the plan's result. */
bool gsi_check_target_shape(struct gsi_run *run, const struct gsi_table *shape);
bool gsi_check_target_empty(struct gsi_run *run);

/* For a command that writes to a table that the user names. It starts zeroed. */
struct gsi_write_admission {
    struct gsi_rebuild_lookup source[2], target[2]; /* in the --state given, and in the default one */
    struct gsi_setting_reading policy;              /* of the source */
};

/* A step that stays true. */
bool gsi_write_admission_read(struct gsi_write_admission *admission, struct gsi_run *run);
void gsi_write_admission_free(struct gsi_write_admission *admission);

/* Fails the task if the target belongs to an open rebuild. */
bool gsi_check_write_allowed(struct gsi_run *run, const struct gsi_write_admission *admission);

/* Why even an insert needs --overwrite. Each is NULL if it does not. */
struct gsi_write_objections {
    const char *to_any_target;
    const char *to_empty_target; /* which has nothing deleted to revive, unless it is the source's twin in a
                                    rebuild */
};

/* A step that stays true. */
bool gsi_find_write_objections(struct gsi_run *run, struct gsi_write_admission *admission,
                               struct gsi_write_objections *found);

#endif
