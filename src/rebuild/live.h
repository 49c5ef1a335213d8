/* A rebuild under writes: the source's stream, and the catch-up that runs behind the other phases.
 *
 * A gap in either stream, or someone else's write to the target, is noted in the state, and the machine
 * starts again from that. So there is one way to deal with each, whether it happened during a run or between
 * two. */
#ifndef GSI_REBUILD_LIVE_H
#define GSI_REBUILD_LIVE_H

#include "rebuild/work.h"

/* One of the two streams, as the state records it. */
struct gsi_stream_role {
    const char *member;    /* in the state */
    const char *lost_flag; /* set in the state if the recorded stream is no longer the table's */
    const char *view;      /* if the tool turns it on */
};

/* A step: makes sure that the party has a stream, and records which, and whether the tool turned it on. */
bool gsi_live_ensure_stream(struct gsi_run *run, struct gsi_table_handle *handle,
                            const struct gsi_stream_role *role);

/* A step: turns the party's stream off if the tool turned it on. */
bool gsi_live_end_stream(struct gsi_run *run, struct gsi_table_handle *handle, const char *member);

/* Whether the party's stream is the one recorded in that member. */
bool gsi_live_has_stream(const struct gsi_run *run, const struct gsi_table_handle *handle,
                         const char *member);

/* Makes the work's catch-up, as yet without a stream. With `withhold` it writes nothing. */
void gsi_live_start(struct gsi_run *run, bool withhold);

/* Has it read the recorded stream, from the recorded position. */
void gsi_live_read_stream(struct gsi_run *run);

/* Puts the catch-up's figures in the report. */
void gsi_live_report(struct gsi_run *run);

/* Phases, and whether they apply. */
bool gsi_live_applies(const struct gsi_run *run);
bool gsi_live_stream_on(struct gsi_run *run);
/* Has the catch-up read ahead while the target is checked, if the recorded stream is still on. */
bool gsi_live_read_ahead(struct gsi_run *run);
/* Starts the catch-up. From its end on, no change to the source goes unnoticed. */
bool gsi_live_follow(struct gsi_run *run);
bool gsi_live_drain(struct gsi_run *run);
bool gsi_live_needs_comparison(const struct gsi_run *run);
/* Compares the tables while the catch-up runs, and reconciles what differs. */
bool gsi_live_compare(struct gsi_run *run);

/* Hooks. */
void gsi_live_tend(struct gsi_run *run);
void gsi_live_checkpoint(struct gsi_run *run);
/* Reports the rebuild's state and the run's figures. */
void gsi_live_conclude(struct gsi_run *run);

#endif
