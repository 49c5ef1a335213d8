/* Turning the two tables' streams on and off, and knowing which of them add-gsi turned on. */
#ifndef GSI_REBUILD_STREAMS_H
#define GSI_REBUILD_STREAMS_H

#include "rebuild/context.h"

/* Whether the table's stream is on, and is the recorded one. */
bool gsi_stream_is_current(const struct gsi_stream_state *stream, const struct gsi_table_handle *handle);

/* Phases. Each makes sure that the table has a stream, and records it. A recorded one that is gone is a gap.
 */
bool gsi_source_stream_on(struct gsi_run *run);
bool gsi_watch_stream_on(struct gsi_run *run);

/* Flows that turn the stream off, if add-gsi turned it on. */
extern const struct gsi_phase gsi_source_stream_off_flow[];
extern const struct gsi_phase gsi_watch_stream_off_flow[];

#endif
