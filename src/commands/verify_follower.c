#include "commands/verify_follower.h"

#include "rebuild/state_report.h"
#include "stream/stream.h"

enum { POLL_MS = 500 };

double gsi_verify_follower_poll(struct gsi_verify_follower *follower, struct gsi_run *run)
{
    while (gsi_task_reached(&run->task, follower->due_ms) && gsi_rebuild_look_up(&follower->lookup, run)) {
        const struct gsi_rebuild_state *state = follower->lookup.as_source;
        bool vouches = gsi_rebuild_is_open_into(state, run->target.table) &&
                       gsi_rebuild_target_is_ours(state) && !gsi_rebuild_needs_repair(state);
        follower->until_s =
            vouches ? (double)gsi_stream_position_read_s(gsi_rebuild_older_position(state)) : 0;
        follower->due_ms = gsi_task_now_ms(&run->task) + POLL_MS;
        gsi_rebuild_lookup_free(&follower->lookup);
    }
    return follower->until_s;
}
