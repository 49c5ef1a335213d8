/* The service moves through an idle stretch of a shard a little with each call, so a fresh iterator needs
 * more empty pages as evidence, and more still the longer ago the last record was written. How far a call
 * moves is not documented. A small stream allows for the worst. On a large one that would take minutes, so it
 * allows for twice the worst that its shards have shown. */
#include "stream/shard_pace.h"

enum {
    OPENING_PAGES = 3,
    COLD_PAGES = 8,
    IDLE_SECONDS_PER_PAGE = 120,
    SMALL_STREAM_SHARDS = 16,

    /* Every call is billed, and an empty one as much as a full one. */
    LEAST_REST_MS = 250,
    LEAST_SHARED_REST_MS = 500,
    TRICKLE_REST_MS = 1000,
    IDLE_REST_MS = 2000,
    MANY_RECORDS = 10,
};

static unsigned pages_for_idle_time(const struct gsi_stream_shard *shard, double now_s)
{
    return (unsigned)GSI_CLAMP(now_s - (double)shard->active_s, 0, GSI_SHARD_LIFE_S) / IDLE_SECONDS_PER_PAGE;
}

void gsi_shard_pace_begin(struct gsi_stream_shard *shard, double now_s, bool just_opened)
{
    shard->warm_pages = shard->silent_pages = 0;
    shard->cold_pages = just_opened ? OPENING_PAGES : COLD_PAGES;
    shard->idle_pages = pages_for_idle_time(shard, now_s);
}

void gsi_shard_pace_note_activity(struct gsi_stream_shard *shard, double now_s)
{
    shard->idle_pages = GSI_MIN(shard->idle_pages, shard->warm_pages + pages_for_idle_time(shard, now_s));
}

bool gsi_shard_is_cold(const struct gsi_shard_pace *pace, const struct gsi_stream_shard *shard)
{
    unsigned idle_pages = pace->shards <= SMALL_STREAM_SHARDS
                              ? shard->idle_pages
                              : GSI_MIN(shard->idle_pages, 2 * pace->longest_silence);
    return !shard->iterator || shard->warm_pages < shard->cold_pages + idle_pages;
}

unsigned gsi_shard_pace_least_rest_ms(const struct gsi_shard_pace *pace)
{
    return pace->is_shared ? LEAST_SHARED_REST_MS : LEAST_REST_MS;
}

void gsi_shard_pace_rest(const struct gsi_shard_pace *pace, struct gsi_stream_shard *shard, size_t records)
{
    unsigned rest_ms = records >= MANY_RECORDS ? shard->rest_ms / 2 : shard->rest_ms * 3 / 2;
    shard->rest_ms = GSI_CLAMP(rest_ms, gsi_shard_pace_least_rest_ms(pace),
                               (unsigned)(records ? TRICKLE_REST_MS : IDLE_REST_MS));
}
