/* Only an ENABLED stream records. By the time that one is DISABLED, all of its shards are listed as closed.
 */
#include "service/stream.h"

#include <inttypes.h>
#include <time.h>

#include "core/dice.h"
#include "core/trace.h"
#include "service/habits.h"
#include "service/observer.h"

#define SHARD_LIFE (4 * HOUR)

enum { MOST_OPEN_SHARDS = 6, MOST_SHARDS_FROM_HEAT = 16 };

static int64_t last_sequence;

bool stream_is_on(const struct stream *stream)
{
    return stream && stream->status <= ENABLED;
}

bool stream_has_old_images(const struct stream *stream)
{
    return strstr(stream->view, "OLD") != NULL;
}

micros stream_horizon(void)
{
    return now() - DAY - habits.trim_delay;
}

static micros listing_delay(void)
{
    return habits.listing_delay && chance(60) ? roll_scale(100 * MS, habits.listing_delay) : 0;
}

size_t stream_place_of(const struct stream *stream, const char *id)
{
    size_t low = 0;
    for (size_t high = stream->shard_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(stream->shards[middle]->id, id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void end_of_life(void *subject, int64_t tag);

static struct shard *open_shard(struct stream *stream, const struct shard *parent, uint64_t lowest,
                                uint64_t highest)
{
    struct shard *shard = keep(sizeof *shard);
    *shard = (struct shard){.stream = stream,
                            .id = format("shardId-%020" PRId64 "-%08x", now() / MS, (unsigned)roll_bits()),
                            .parent = parent,
                            .lowest = lowest,
                            .highest = highest,
                            .first_sequence = ++last_sequence,
                            .opened = now(),
                            .closed = NEVER,
                            .listed_closed_from = NEVER};
    shard->listed_from = now() + (parent ? listing_delay() : 0);
    stream->shards = gsi_realloc(stream->shards, stream->shard_count + 1, sizeof(struct shard *));
    size_t at = stream_place_of(stream, shard->id);
    memmove(stream->shards + at + 1, stream->shards + at,
            (stream->shard_count++ - at) * sizeof(struct shard *));
    stream->shards[at] = shard;
    /* A large table's shards do not all end together. */
    bool is_staggered = !parent && habits.partitions > MOST_OPEN_SHARDS;
    schedule(roll(is_staggered ? 0 : SHARD_LIFE - 20 * MINUTE, SHARD_LIFE), end_of_life, shard, 0);
    return shard;
}

static void close_shard(struct shard *shard)
{
    shard->closed = now();
    shard->last_sequence = ++last_sequence;
    shard->listed_closed_from = now() + listing_delay();
}

static size_t count_open(const struct stream *stream)
{
    size_t count = 0;
    for (size_t i = 0; i < stream->shard_count; i++)
        count += stream->shards[i]->closed == NEVER;
    return count;
}

static void trace_child(const struct shard *child, enum trace_level level)
{
    TRACE(level, "service", "%s: %s follows %s, and is listed in %s", child->stream->table->name, child->id,
          child->parent->id, length_text(child->listed_from - now()));
}

static void succeed(struct shard *shard, bool split, enum trace_level level)
{
    struct stream *stream = shard->stream;
    split = split && count_open(stream) < (size_t)GSI_MAX(MOST_OPEN_SHARDS, habits.partitions * 11 / 10);
    uint64_t middle = split ? shard->lowest + (shard->highest - shard->lowest) / 2 : shard->highest;
    close_shard(shard);
    trace_child(open_shard(stream, shard, shard->lowest, middle), level);
    if (split)
        trace_child(open_shard(stream, shard, middle + 1, shard->highest), level);
}

static void end_of_life(void *subject, int64_t tag)
{
    (void)tag;
    struct shard *shard = subject;
    if (shard->closed == NEVER && stream_is_on(shard->stream))
        succeed(shard, chance(habits.split_percent), DETAIL);
}

static struct shard *open_shard_at(const struct stream *stream, uint64_t position)
{
    for (size_t i = stream->shard_count; i-- > 0;) {
        struct shard *shard = stream->shards[i];
        if (shard->closed == NEVER && shard->lowest <= position && position <= shard->highest)
            return shard;
    }
    abort();
}

void stream_split_a_shard(struct stream *stream)
{
    if (stream && stream->status == ENABLED)
        succeed(open_shard_at(stream, roll_bits()), true, STORY);
}

static void become_enabled(void *subject, int64_t tag)
{
    (void)tag;
    struct stream *stream = subject;
    if (stream->status != ENABLING)
        return;
    stream->status = ENABLED;
    int count = GSI_MAX(habits.partitions, 1);
    uint64_t width = UINT64_MAX / (uint64_t)count;
    for (int i = 0; i < count; i++)
        open_shard(stream, NULL, width * i, i + 1 == count ? UINT64_MAX : width * (i + 1) - 1);
    TRACE(STORY, "service", "the stream of %s is ENABLED", stream->table->name);
}

void stream_turn_on(struct table *table, const char *view, const struct request *request)
{
    struct stream *stream = keep(sizeof *stream);
    char label[32];
    struct tm parts;
    strftime(label, sizeof label, "%Y-%m-%dT%H:%M:%S", gmtime_r(&(time_t){now() / SECOND}, &parts));
    stream->table = table;
    stream->label = format("%s.%03d", label, (int)(now() % SECOND / MS));
    stream->arn = format("%s/stream/%s", table->arn, stream->label);
    stream->view = view;
    stream->creator = request->from;
    stream->is_owners = request->from.author == BY_OWNER;
    stream->came_late = request->from.late && now() - request->from.sent > 5 * SECOND;
    stream->turned_off = stream->disabled = NEVER;
    stream->older = table->stream;
    table->stream = stream;
    schedule(roll(0, habits.stream_change), become_enabled, stream, 0);
    observe_stream_on(request, stream);
}

static void become_disabled(void *subject, int64_t tag)
{
    (void)tag;
    struct stream *stream = subject;
    stream->status = DISABLED;
    stream->disabled = now();
    for (size_t i = 0; i < stream->shard_count; i++) {
        struct shard *shard = stream->shards[i];
        if (shard->closed == NEVER)
            close_shard(shard);
        shard->listed_from = GSI_MIN(shard->listed_from, now());
        shard->listed_closed_from = GSI_MIN(shard->listed_closed_from, now());
    }
    TRACE(STORY, "service", "the stream of %s is DISABLED", stream->table->name);
}

void stream_turn_off(struct stream *stream)
{
    stream->status = DISABLING;
    stream->turned_off = now();
    schedule(roll(0, habits.stream_change), become_disabled, stream, 0);
}

const struct shard *stream_record(struct stream *stream, struct row *row)
{
    if (!stream || stream->status != ENABLED)
        return NULL;
    struct shard *shard = open_shard_at(stream, row->position);
    shard->records = gsi_realloc(shard->records, shard->record_count + 1, sizeof *shard->records);
    shard->records[shard->record_count++] =
        (struct record){row, row->latest, ++last_sequence, now() + roll(0, habits.record_delay)};
    if (row->latest->by.author == BY_APPLICATION && stream->shard_count < MOST_SHARDS_FROM_HEAT &&
        chance(habits.heat_percent))
        succeed(shard, true, STORY);
    return shard;
}
