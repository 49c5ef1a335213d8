/* The pause in the application's writes: asking for it, keeping it short, and knowing that it has begun.
 * The pause command, which holds a run back, is another thing: see engine/steering.h. */
#ifndef GSI_REBUILD_PAUSE_H
#define GSI_REBUILD_PAUSE_H

#include "rebuild/context.h"

/* A phase: asks, giving the worst case. */
bool gsi_pause_ask_consent(struct gsi_run *run);

/* A phase: refuses unless the forecast fits --max-pause, --at and --time-limit. */
bool gsi_pause_check(struct gsi_run *run);

/* Follows until it is time for --at, gets the lag down, and checks again. */
extern const struct gsi_phase gsi_pause_approach_flow[];

/* Sets the window, and follows until the source is closed and its stream is quiet. */
extern const struct gsi_phase gsi_pause_begin_flow[];

/* Fails the task, naming the keys of the source that are still written. */
bool gsi_pause_refuse_busy(struct gsi_run *run);

#endif
