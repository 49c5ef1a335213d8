/* The requests under way on one stream: which shards wait for one, and how much each may ask for. */
#ifndef GSI_STREAM_READERS_H
#define GSI_STREAM_READERS_H

#include "stream/shard_list.h"

enum {
    /* Shards that are read at once. A heavy one may have a backlog, and gets whole pages of up to 1 MB. */
    GSI_HEAVY_READERS = 12,
    GSI_LIGHT_READERS = 128,
};

struct gsi_shard_reader {
    struct gsi_call call;
    struct gsi_stream_shard *shard;
    bool renewing; /* it asks for an iterator, and not for records */
    bool is_heavy;
    unsigned limit; /* of records */
    double asked_s;
    uint64_t sweep; /* the number of the sweep that had begun by then */
};

struct gsi_shard_queue {
    struct gsi_stream_shard *first, *last;
    unsigned reading;
};

/* Set `most_records`, and zero the rest. */
struct gsi_shard_readers {
    double most_records; /* to request at once, of each kind of shard; or 0 for no limit */

    struct gsi_shard_reader all[GSI_HEAVY_READERS + GSI_LIGHT_READERS];
    unsigned used; /* none past this has ever been started */
    struct gsi_shard_queue heavy, light;
    double record_bytes; /* on the wire; a running mean */
};

/* The shard is busy from now until its reader is released. */
void gsi_shard_readers_queue(struct gsi_shard_readers *readers, struct gsi_stream_shard *shard);

/* An idle reader that has been given the next shard in turn, and whose call is to be started; or NULL. */
struct gsi_shard_reader *gsi_shard_readers_next(struct gsi_shard_readers *readers);

/* Learns from a reader's page of so many records. Returns whether the page was short of its limits. */
bool gsi_shard_readers_weigh(struct gsi_shard_readers *readers, const struct gsi_shard_reader *reader,
                             size_t records);

void gsi_shard_readers_release(struct gsi_shard_readers *readers, struct gsi_shard_reader *reader);
void gsi_shard_readers_free(struct gsi_shard_readers *readers);

#endif
