/* Turning a stream on so that a later run knows it for add-gsi's.
 *
 * DynamoDB does not say who turned a stream on. So an intent is saved, with its view type and its time, for
 * as long as a request of ours may be under way. */
#ifndef GSI_REBUILD_STREAM_INTENT_H
#define GSI_REBUILD_STREAM_INTENT_H

#include "rebuild/context.h"

/* By its label. 0 if that cannot be read. */
int64_t gsi_stream_turned_on_s(const struct gsi_table *table);

/* A step: gsi_control_set_stream, which keeps the intent up to date but does not save it. */
bool gsi_stream_request(struct gsi_table_handle *handle, struct gsi_stream_state *stream, const char *view);

/* Whether the table's stream came of the intent. `stream` is a member of `state`. */
bool gsi_stream_is_intended(const struct gsi_rebuild_state *state, const struct gsi_stream_state *stream,
                            const struct gsi_table *table);

/* Reports a stream that may come of a request that landed late, or be the owner's. Accepts a NULL table. */
void gsi_stream_report_if_doubtful(struct gsi_run *run, const struct gsi_stream_state *stream,
                                   const struct gsi_table *table);

/* Puts the table's stream in place of the intent. Returns true. */
bool gsi_stream_record(struct gsi_stream_state *stream, const struct gsi_table *table, bool own);

/* A step that ends with a stream recorded, whoever's it is. The handle's description must be fresh from
 * gsi_control_confirm_stream. */
bool gsi_stream_turn_on(struct gsi_run *run, struct gsi_table_handle *handle, struct gsi_stream_state *stream,
                        const char *view);

#endif
