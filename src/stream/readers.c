/* Most shards have a few records or none, so many can be read at once if each reply is kept small. A shard
 * that fills such a reply is read again as a heavy one. That bounds the memory for any number of shards. */
#include "stream/readers.h"

#include <math.h>

enum {
    RECORDS_PER_PAGE = 1000,
    FEWEST_RECORDS_PER_PAGE = 10,
    SHORT_PAGE_BYTES = 512 * 1024,
    LIGHT_REPLY_BYTES = 64 * 1024,
    LIGHT_RECORDS = 100,
    KEPT_REPLY_BYTES = 16 * 1024,
};

static unsigned heavy_limit(const struct gsi_shard_readers *readers)
{
    double share = readers->most_records > 0 ? readers->most_records / GSI_HEAVY_READERS : RECORDS_PER_PAGE;
    return (unsigned)GSI_CLAMP(share, FEWEST_RECORDS_PER_PAGE, RECORDS_PER_PAGE);
}

static unsigned light_limit(const struct gsi_shard_readers *readers)
{
    double fitting = LIGHT_REPLY_BYTES / 2.0 / fmax(readers->record_bytes, 1);
    double share = readers->most_records > 0 ? readers->most_records / GSI_LIGHT_READERS : LIGHT_RECORDS;
    return (unsigned)GSI_CLAMP(fmin(fitting, share), 1, LIGHT_RECORDS);
}

void gsi_shard_readers_queue(struct gsi_shard_readers *readers, struct gsi_stream_shard *shard)
{
    struct gsi_shard_queue *queue = shard->is_light || !shard->iterator ? &readers->light : &readers->heavy;
    shard->busy = true;
    shard->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = shard;
    queue->last = shard;
}

struct gsi_shard_reader *gsi_shard_readers_next(struct gsi_shard_readers *readers)
{
    bool is_heavy = readers->heavy.first && readers->heavy.reading < GSI_HEAVY_READERS;
    if (!is_heavy && (!readers->light.first || readers->light.reading == GSI_LIGHT_READERS))
        return NULL;
    struct gsi_shard_queue *queue = is_heavy ? &readers->heavy : &readers->light;
    unsigned i = 0;
    while (readers->all[i].shard)
        i++;
    readers->used = GSI_MAX(readers->used, i + 1);
    struct gsi_shard_reader *reader = &readers->all[i];
    reader->shard = queue->first;
    queue->first = reader->shard->next;
    queue->reading++;
    reader->renewing = !reader->shard->iterator;
    reader->is_heavy = is_heavy;
    reader->limit = is_heavy ? heavy_limit(readers) : light_limit(readers);
    reader->call.reply_limit = is_heavy ? 0 : LIGHT_REPLY_BYTES;
    return reader;
}

bool gsi_shard_readers_weigh(struct gsi_shard_readers *readers, const struct gsi_shard_reader *reader,
                             size_t records)
{
    size_t bytes = reader->call.reply.size;
    if (records) {
        double weight = readers->record_bytes > 0 ? 1.0 / 8 : 1;
        readers->record_bytes += ((double)bytes / (double)records - readers->record_bytes) * weight;
    }
    bool is_short = records < reader->limit && bytes < SHORT_PAGE_BYTES;
    reader->shard->is_light = is_short && records < light_limit(readers);
    return is_short;
}

void gsi_shard_readers_release(struct gsi_shard_readers *readers, struct gsi_shard_reader *reader)
{
    (reader->is_heavy ? &readers->heavy : &readers->light)->reading--;
    reader->shard->busy = false;
    reader->shard->is_light &= !reader->call.too_large;
    reader->shard = NULL;
    if (reader->call.reply.capacity > KEPT_REPLY_BYTES)
        gsi_buf_free(&reader->call.reply);
}

void gsi_shard_readers_free(struct gsi_shard_readers *readers)
{
    for (unsigned i = 0; i < readers->used; i++)
        gsi_call_free(&readers->all[i].call);
}
