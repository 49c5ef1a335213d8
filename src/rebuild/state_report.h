/* Puts a rebuild's state into words. */
#ifndef GSI_REBUILD_STATE_REPORT_H
#define GSI_REBUILD_STATE_REPORT_H

#include "engine/run.h"
#include "rebuild/state.h"

/* Says in the report where the rebuild stands, with the next command and the deadline. Accepts NULL. */
void gsi_rebuild_report(struct gsi_run *run, const struct gsi_rebuild_state *state);

/* After that, for a command that the rebuild's stage does not admit. The error tells the stage, so the
 * summary stays only where it has more to tell. */
void gsi_rebuild_report_refused(struct gsi_run *run, const struct gsi_rebuild_state *state);

/* Fails the task, since `lost`, one of the rebuild's two tables, is not there any more. */
bool gsi_rebuild_refuse_lost(struct gsi_run *run, const struct gsi_rebuild_state *state,
                             const struct gsi_tied_table *lost);

/* Fails the task, since the state is that of a table of the same name in another account or Region. */
bool gsi_rebuild_refuse_namesake(struct gsi_run *run, const struct gsi_rebuild_state *state);

/* Fails the task, since the target holds what add-gsi may not destroy, at `keys` if given. It is `certain`
 * that someone else wrote there, or there is no telling. */
bool gsi_rebuild_refuse_foreign(struct gsi_run *run, const struct gsi_rebuild_state *state,
                                const struct gsi_problem_list *keys, bool certain);

/* For a run that would put the source back in service. */
bool gsi_rebuild_require_no_successor(struct gsi_run *run, const struct gsi_rebuild_state *state);

/* For a run that would report a proved cutover: true, unless the cutover was begun with --keep-target. */
bool gsi_rebuild_require_not_kept(struct gsi_run *run, const struct gsi_rebuild_state *state);

/* Sets "fences" to which table takes the application's writes, where the state tells. */
void gsi_rebuild_report_fences(struct gsi_run *run, const struct gsi_rebuild_state *state);

/* Of the source's stream and the watch, the one that has been read less far. NULL if it has neither. */
const json_t *gsi_rebuild_older_position(const struct gsi_rebuild_state *state);

/* When a stream that the rebuild needs begins to lose records that it has not read; 0 if none will. */
int64_t gsi_rebuild_deadline_s(const struct gsi_rebuild_state *state);

#endif
