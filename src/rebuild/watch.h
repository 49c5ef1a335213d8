/* The watch on the target's stream, from turning it on to reading its end. */
#ifndef GSI_REBUILD_WATCH_H
#define GSI_REBUILD_WATCH_H

#include "rebuild/context.h"

/* Holds the replication, turns the watch on if need be, and reads it up to now. */
extern const struct gsi_phase gsi_watch_open_flow[];

/* Holds the replication, and lets its writes land. Then, if the stream is add-gsi's own, turns it off and
 * reads it to its end. Sets `watch_proved`. */
extern const struct gsi_phase gsi_watch_close_flow[];

/* Closes it, and opens a new one. `watch_proved` then says whether the target is still known to be ours. */
extern const struct gsi_phase gsi_watch_renew_flow[];

#endif
