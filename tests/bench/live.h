/* What a live rebuild needs beyond operations.h: the source's stream, a writer, and both tables' fences.
 *
 * Change number N rewrites item N modulo the table's size, in shard N modulo the number of shards. The target
 * loses that item, so it is complete again only once every change has been carried over. */
#ifndef GSI_TESTS_BENCH_LIVE_H
#define GSI_TESTS_BENCH_LIVE_H

#include "https.h"
#include "tables.h"

struct live {
    struct tables *tables;
    struct https_server *server;
    uint64_t shards; /* 0 until a Bench.Set gives it */
    enum { STREAM_NONE, STREAM_ON, STREAM_OFF } stream;
    time_t stream_created_s;
    char *policies[2]; /* of the source and the target */
    unsigned revisions[2];

    uint64_t changes;
    double changes_per_s;
    double written_until_s;
    uv_timer_t writer;

    /* Since the last Bench.Set. */
    uint64_t record_calls, stream_calls, keys_read;
    double lacking_sum; /* of the target's items, at each tick of the writer */
    uint64_t ticks;
    double closed_s, opened_s; /* when a probe first found the source closed, and then the target open */
};

/* An https_server's `answer`, whose user is a struct live. It passes other calls on to answer_operation.
 *
 * Bench.Set takes Shards, Changes (to make at once), PerSecond and ClockOffset, and answers with the counts.
 */
int answer_live(void *user, struct gsi_span operation, struct gsi_span body, struct gsi_buf *reply);

#endif
