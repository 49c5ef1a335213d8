/* A table's stream: its life, its shards and their records. */
#ifndef SIM_SERVICE_STREAM_H
#define SIM_SERVICE_STREAM_H

#include "service/table.h"

struct record {
    struct row *row;
    const struct version *version;
    int64_t sequence;
    micros shown_from;
};

struct shard {
    struct stream *stream;
    const char *id;
    const struct shard *parent;
    uint64_t lowest, highest; /* positions */
    int64_t first_sequence, last_sequence;
    micros opened, closed;
    micros listed_from, listed_closed_from;
    struct record *records;
    size_t record_count;
    const struct process *reader; /* the last run that asked for an iterator */
};

enum stream_status { ENABLING, ENABLED, DISABLING, DISABLED };

struct stream {
    const struct table *table;
    const char *arn, *label, *view;
    struct origin creator;
    bool is_owners;               /* the owner turned it on, or add-gsi did for the owner */
    bool came_late;               /* so long after add-gsi's request that it may pass for the owner's */
    const struct process *closer; /* the run that turned it off as the owner's */
    enum stream_status status;
    micros turned_off, disabled;
    struct shard **shards; /* by id */
    size_t shard_count;
    struct stream *older; /* of the same table */
};

/* Accepts NULL. */
bool stream_is_on(const struct stream *stream);

bool stream_has_old_images(const struct stream *stream);

/* In `shards`, of the first whose id is not below this. */
size_t stream_place_of(const struct stream *stream, const char *id);

void stream_turn_on(struct table *table, const char *view, const struct request *request);
void stream_turn_off(struct stream *stream);

/* Records the row's latest version if the stream, which may be NULL, is recording. Returns the shard. */
const struct shard *stream_record(struct stream *stream, struct row *row);

/* Ends one open shard before its time, as growth or heat would. */
void stream_split_a_shard(struct stream *stream);

/* What happened before this has been trimmed. */
micros stream_horizon(void);

#endif
