/* Turning the two tables' streams on and off, and knowing which of them add-gsi turned on. */
#ifndef GSI_REBUILD_STREAMS_H
#define GSI_REBUILD_STREAMS_H

#include "rebuild/context.h"

/* As a rebuild begins: records the owner's stream, if `source` shows one. Should it be off by the time it is
 * needed, the owner may be replacing it, and is waited for. */
void gsi_source_stream_expect(struct gsi_rebuild_state *state, const struct gsi_table *source);

/* Fails the task if the source has a stream that cannot tell which item a change leaves behind under a new
 * primary key. */
bool gsi_source_stream_require_old_images(struct gsi_run *run, bool new_key);

/* Each makes sure that the table has a stream, and records it. A recorded one that is gone is a gap. */
extern const struct gsi_phase gsi_source_stream_on_flow[];
extern const struct gsi_phase gsi_watch_stream_on_flow[];

/* Before the copy: a stream of ours that has only just come on has no history to pass over. */
void gsi_source_stream_start_at_first(struct gsi_run *run);

/* Of the source as its owner has it: without add-gsi's stream, and with one that --close-stream turned off.
 */
struct gsi_settings *gsi_rebuild_new_settings(const struct gsi_run *run,
                                              const struct gsi_rebuild_state *state);

/* Phases that turn the stream off, whoever's it is, and keep its record. */
bool gsi_source_stream_off(struct gsi_run *run);
bool gsi_watch_stream_off(struct gsi_run *run);

/* Flows that turn the stream off, if add-gsi turned it on. */
extern const struct gsi_phase gsi_source_stream_off_flow[];
extern const struct gsi_phase gsi_watch_stream_off_flow[];

/* For a commit that is taken back: gives the source a stream again before it takes writes, and records it
 * from its first record. The flow first waits for late requests. */
bool gsi_source_stream_restore(struct gsi_run *run);
extern const struct gsi_phase gsi_source_stream_restore_flow[];

#endif
