/* When to ask a shard again, and what its empty pages are evidence of. No I/O. */
#ifndef GSI_STREAM_SHARD_PACE_H
#define GSI_STREAM_SHARD_PACE_H

#include "stream/shard_list.h"

/* What is known of one stream as a whole. It starts zeroed. */
struct gsi_shard_pace {
    bool is_shared;
    size_t shards;
    unsigned longest_silence; /* the most empty pages that turned out to have more behind them */
};

/* For a shard that has a fresh iterator. One that has `just_opened` has no past to cross. */
void gsi_shard_pace_begin(struct gsi_stream_shard *shard, double now_s, bool just_opened);

/* For a shard whose `active_s` has moved. */
void gsi_shard_pace_note_activity(struct gsi_stream_shard *shard, double now_s);

/* Whether its iterator has given too few empty pages so far for them to mean anything. */
bool gsi_shard_is_cold(const struct gsi_shard_pace *pace, const struct gsi_stream_shard *shard);

/* Sets `rest_ms` after a short page of so many records. */
void gsi_shard_pace_rest(const struct gsi_shard_pace *pace, struct gsi_stream_shard *shard, size_t records);

/* The shortest such rest. */
unsigned gsi_shard_pace_least_rest_ms(const struct gsi_shard_pace *pace);

#endif
