/* Reads one DynamoDB stream: each shard at its own pace, many at once, and a parent before its children.
 *
 * No reply proves that an open shard has no more, so a sweep takes a few short pages in a row from each shard
 * as evidence. Only GSI_SWEEP_TO_THE_END, of a stream that was turned off, is proof. */
#ifndef GSI_STREAM_STREAM_H
#define GSI_STREAM_STREAM_H

#include "aws/client.h"
#include "stream/records.h"

/* Where a stream without a saved position starts. */
enum gsi_stream_start {
    GSI_START_AT_FIRST,
    GSI_START_NOW,          /* all that follows its first position, and maybe some older records */
    GSI_START_PAST_HISTORY, /* the first sweep reads what the open shards hold, and drops it */
};

struct gsi_stream_spec {
    struct gsi_client *client;
    const char *arn;
    const json_t *resume; /* a gsi_stream_position, or NULL; not kept */
    enum gsi_stream_start start;
    bool follows;        /* it reads between sweeps too */
    bool is_shared;      /* with other readers, so its shards are asked less often */
    bool is_at_rest;     /* nobody should write during a sweep, so only empty pages end it */
    double most_records; /* to request at once, or 0 for no limit */
    gsi_change_fn *on_change;
    void *user;
};

enum gsi_sweep {
    /* Reads every shard until it seems to have no more. */
    GSI_SWEEP_UNTIL_QUIET,
    /* Waits until the stream is off, lists it from its start, and reads every shard to its end. It ends in a
     * gap if a shard cannot be accounted for. It may be the first sweep of a resumed reader. */
    GSI_SWEEP_TO_THE_END,
};

enum { GSI_STREAM_QUIET_PAGES = 3 }; /* empty ones in a row, after which a shard counts as quiet */

struct gsi_stream;

struct gsi_stream *gsi_stream_new(const struct gsi_stream_spec *spec);
void gsi_stream_free(struct gsi_stream *stream);

/* Begins a sweep. The last one must be over. */
void gsi_stream_sweep(struct gsi_stream *stream, enum gsi_sweep sweep);

/* True while no sweep is under way and there is no gap. Unless `may_read`, it asks for no more records. */
bool gsi_stream_step(struct gsi_stream *stream, bool may_read);

/* While it is hurried, a reader that follows asks even its idle shards several times a second. */
void gsi_stream_hurry(struct gsi_stream *stream, bool hurried);

/* The time before which all changes seem to have been handed over; 0 without a position. */
double gsi_stream_read_through_s(const struct gsi_stream *stream);

/* How many shards it has yet to finish. */
size_t gsi_stream_shards(const struct gsi_stream *stream);

/* Why records may have been missed, or NULL. The reader is of no more use then. */
const char *gsi_stream_gap(const struct gsi_stream *stream);

/* A new value that covers the records handed over so far. NULL until a fresh reader has its place. */
json_t *gsi_stream_position(const struct gsi_stream *stream);

/* A new position: before the first record of a stream that was turned on at that time. */
json_t *gsi_stream_first_position(int64_t turned_on_s);

/* How many shards a saved position has yet to finish. */
static inline size_t gsi_stream_position_shards(const json_t *position)
{
    return json_object_size(json_object_get(position, "shards"));
}

/* How many shards a listing would have shown when the position was saved, at most. */
size_t gsi_stream_position_listed(const json_t *position);

/* gsi_stream_read_through_s when a position was taken; 0 for NULL. */
int64_t gsi_stream_position_read_s(const json_t *position);

/* The time, in seconds since 1970, by which reading must resume from a saved position; 0 if there is none. */
int64_t gsi_stream_deadline(const json_t *position);

#endif
