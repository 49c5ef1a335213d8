/* The hooks of struct gsi_machine that the machines of a rebuild share. For --hook, see engine/hook.h.
 *
 * A gap in either stream, a changed fence, or someone else's write to the target becomes an event, and the
 * machine starts again from the saved state. So there is one way to deal with each, whether it happened
 * during a run or between two. */
#ifndef GSI_REBUILD_HOOKS_H
#define GSI_REBUILD_HOOKS_H

#include "rebuild/window.h"

void gsi_rebuild_tend(struct gsi_run *run);
void gsi_rebuild_progress(struct gsi_run *run, struct gsi_progress *progress);
void gsi_rebuild_checkpoint(struct gsi_run *run);
void gsi_rebuild_conclude(struct gsi_run *run);
void gsi_rebuild_release(struct gsi_run *run);
bool gsi_rebuild_undo(struct gsi_run *run, enum gsi_code outcome);
enum gsi_pausing gsi_rebuild_pausing(const struct gsi_run *run);
void gsi_rebuild_on_pause(struct gsi_run *run, bool paused);

/* A machine whose data begins with a struct gsi_rebuild. Its own two hooks end by calling the shared ones. */
#define GSI_REBUILD_MACHINE(its_flow, data_type, tend_hook, release_hook)                      \
    {                                                                                          \
        .flow = (its_flow), .data_size = sizeof(data_type), .tend = (tend_hook),               \
        .progress = gsi_rebuild_progress, .checkpoint = gsi_rebuild_checkpoint,                \
        .conclude = gsi_rebuild_conclude, .release = (release_hook), .undo = gsi_rebuild_undo, \
        .pausing = gsi_rebuild_pausing, .on_pause = gsi_rebuild_on_pause                       \
    }

#endif
