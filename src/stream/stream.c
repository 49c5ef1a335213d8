/* A new shard is started AT its first sequence number, since TRIM_HORIZON would hide trimmed records. An
 * expired iterator is renewed from the last record. A shard that ends calls for a listing, until its children
 * are known.
 *
 * A LATEST iterator may miss the next write, so it is trusted only once it has given a record, in the first
 * sweep: any write that it missed is then older than the reader. A quieter shard is read from its start. */
#include "stream/stream.h"

#include <stdio.h>

#include "stream/discovery.h"

enum {
    RECORDS_PER_PAGE = 1000,
    FEWEST_RECORDS_PER_PAGE = 10,
    SHORT_PAGE_BYTES = 512 * 1024,
    LATEST_PAGES = 2, /* after this many empty ones, a LATEST iterator is given up */
    MANY_PAGES = 50,
    BUSY_MS = 1500,
    /* The service moves through an idle stretch of a shard a little with each call, so a fresh iterator needs
     * more empty pages as evidence, and more still the longer ago the last record was written. */
    COLD_PAGES = 8,
    IDLE_SECONDS_PER_PAGE = 120,
    FIRST_HISTORY_MS = 2000, /* that the first sweep spends on dropping old records */
    /* History is also told by a record's time. Replaying a little does no harm, except to a reader that
     * takes any record for news: its margin is only what our idea of the service's clock may be off by. */
    REPLAY_MARGIN_S = 300,
    CLOCK_MARGIN_S = 8,
    CLOSING_EMPTY_PAGES = 5000, /* that a shard of a stream that is off may give before it seems stuck */
    SAFE_AGE_S = 23 * 3600,     /* records are kept for 24 hours */
};

struct reader {
    struct gsi_call call;
    struct gsi_stream *stream;
    struct gsi_stream_shard *shard;
    bool renewing;
};

struct gsi_stream {
    struct gsi_stream_spec spec;
    struct gsi_task *task;
    char *arn;
    const char *gap;
    unsigned page_records;
    struct gsi_discovery discovery;
    struct gsi_shard_list *list; /* the discovery's */
    struct reader readers[GSI_STREAM_READERS];
    unsigned reading;

    bool established; /* the first sweep is over, or the reader was resumed: it has a position to save */

    double created_s; /* of this reader */
    int64_t began_s;  /* records from before then are not wanted; 0 if all are, or if it is not known */
    int64_t read_s;   /* when the last finished sweep began */

    bool swept; /* a sweep has ended in this run */
    bool sweeping;
    enum gsi_sweep sweep;
    int64_t sweep_began_s;
    uint64_t sweep_began_ms;
    uint64_t rest_until_ms;
};

static void set_gap(struct gsi_stream *stream, const char *why)
{
    if (!stream->gap)
        stream->gap = why;
}

int64_t gsi_stream_deadline(const json_t *position)
{
    return position ? gsi_json_integer(position, "read_at") + SAFE_AGE_S : 0;
}

static void check_age(struct gsi_stream *stream)
{
    if (gsi_client_time(stream->spec.client) > (double)(stream->read_s + SAFE_AGE_S))
        set_gap(stream, "it was last read more than 23 hours ago");
}

static void resume(struct gsi_stream *stream, const json_t *position)
{
    stream->established = stream->discovery.listed = true;
    stream->list->listed_s = stream->read_s = gsi_json_integer(position, "read_at");
    if (!gsi_shard_list_load(stream->list, position))
        set_gap(stream, "it has too many shards for its position to be saved");
    stream->began_s = gsi_json_integer(position, "began_at");
}

struct gsi_stream *gsi_stream_new(const struct gsi_stream_spec *spec)
{
    struct gsi_stream *stream = gsi_alloc(1, sizeof *stream);
    stream->spec = *spec;
    stream->task = gsi_client_task(spec->client);
    stream->arn = gsi_strdup(spec->arn);
    stream->discovery.due = true;
    stream->list = &stream->discovery.list;
    double share = spec->most_records > 0 ? spec->most_records / GSI_STREAM_READERS : RECORDS_PER_PAGE;
    stream->page_records = (unsigned)GSI_CLAMP(share, FEWEST_RECORDS_PER_PAGE, RECORDS_PER_PAGE);
    stream->created_s = gsi_client_time(spec->client);
    stream->read_s = (int64_t)stream->created_s;
    bool is_unread = gsi_json_flag(spec->resume, "unread");
    if (is_unread)
        stream->spec.start = GSI_START_AT_FIRST;
    if (stream->spec.start != GSI_START_AT_FIRST)
        stream->began_s = stream->read_s - (spec->start == GSI_START_NOW ? REPLAY_MARGIN_S : CLOCK_MARGIN_S);
    *stream->list = (struct gsi_shard_list){spec->client, stream->arn,
                                            .in_history = !spec->resume && spec->start != GSI_START_AT_FIRST,
                                            .listed_s = stream->read_s};
    if (is_unread)
        stream->read_s = gsi_json_integer(spec->resume, "read_at");
    else if (spec->resume)
        resume(stream, spec->resume);
    check_age(stream);
    return stream;
}

void gsi_stream_free(struct gsi_stream *stream)
{
    if (!stream)
        return;
    for (size_t i = 0; i < GSI_STREAM_READERS; i++)
        gsi_call_free(&stream->readers[i].call);
    gsi_shard_list_free(stream->list);
    free(stream->arn);
    free(stream);
}

static bool is_closing(const struct gsi_stream *stream)
{
    return stream->sweep == GSI_SWEEP_TO_THE_END;
}

void gsi_stream_sweep(struct gsi_stream *stream, enum gsi_sweep sweep)
{
    stream->sweeping = true;
    stream->sweep = sweep;
    stream->sweep_began_s = (int64_t)gsi_client_time(stream->spec.client);
    stream->sweep_began_ms = gsi_task_now_ms(stream->task);
    gsi_discovery_begin(&stream->discovery, is_closing(stream));
    for (size_t i = 0; i < stream->list->count; i++) {
        stream->list->shards[i]->empty_pages = stream->list->shards[i]->short_pages = 0;
        stream->list->shards[i]->yielded = false;
    }
    check_age(stream);
}

static void take_error(struct gsi_stream *stream, struct gsi_call *call)
{
    if (gsi_error_is(&call->error, "TrimmedDataAccessException") ||
        gsi_error_is(&call->error, "ResourceNotFoundException"))
        set_gap(stream, "records were trimmed before they were read");
    else if (is_closing(stream))
        set_gap(stream, "the service does not show it to its end");
    else
        gsi_call_ok(call);
}

static bool tries_latest(const struct gsi_stream *stream, const struct gsi_stream_shard *shard)
{
    return shard->from_history && stream->spec.start == GSI_START_NOW && !shard->tried_latest;
}

static void renew(struct gsi_stream *stream, struct reader *reader)
{
    const struct gsi_stream_shard *shard = reader->shard;
    const char *type = *shard->last ? "AFTER_SEQUENCE_NUMBER" : "AT_SEQUENCE_NUMBER";
    const char *sequence = *shard->last ? shard->last : shard->first;
    if (shard->from_history) {
        type = tries_latest(stream, shard) ? "LATEST" : "TRIM_HORIZON";
        sequence = NULL;
    }
    gsi_call_start_json(&reader->call, stream->spec.client, GSI_OP_GET_SHARD_ITERATOR,
                        stream->list->call_flags,
                        json_pack("{s:s,s:s,s:s,s:s*}", "StreamArn", stream->arn, "ShardId", shard->id,
                                  "ShardIteratorType", type, "SequenceNumber", sequence));
}

static void start_reading(struct gsi_stream *stream, struct gsi_stream_shard *shard)
{
    struct reader *reader = stream->readers;
    while (reader->call.busy)
        reader++;
    reader->stream = stream;
    reader->shard = shard;
    reader->renewing = !shard->iterator;
    shard->reading = true;
    stream->reading++;
    if (reader->renewing) {
        renew(stream, reader);
        return;
    }
    reader->call.body.size = 0;
    gsi_buf_printf(&reader->call.body, "{\"ShardIterator\":%s,\"Limit\":%u}", shard->iterator,
                   stream->page_records);
    gsi_call_start(&reader->call, stream->spec.client, GSI_OP_GET_RECORDS,
                   GSI_CALL_RAW | stream->list->call_flags);
}

static void set_iterator(struct gsi_stream_shard *shard, struct gsi_span quoted)
{
    free(shard->iterator);
    shard->iterator = quoted.size ? gsi_format("%.*s", (int)quoted.size, quoted.data) : NULL;
}

static unsigned pages_for_idle_time(const struct gsi_stream *stream, const struct gsi_stream_shard *shard)
{
    double idle_s = gsi_client_time(stream->spec.client) - (double)shard->active_s;
    return (unsigned)GSI_CLAMP(idle_s, 0, GSI_SHARD_LIFE_S) / IDLE_SECONDS_PER_PAGE;
}

static void take_iterator(struct gsi_stream *stream, struct reader *reader)
{
    struct gsi_stream_shard *shard = reader->shard;
    const json_t *iterator = json_object_get(reader->call.json, "ShardIterator");
    if (!json_is_string(iterator)) {
        set_gap(stream, "a shard cannot be read");
        return;
    }
    struct gsi_buf quoted = {0};
    gsi_buf_add_json(&quoted, iterator);
    set_iterator(shard, gsi_buf_span(&quoted));
    gsi_buf_free(&quoted);
    if (tries_latest(stream, shard)) {
        shard->tried_latest = true;
    } else {
        shard->from_history = false;
        shard->replaying = shard->replaying || (shard->tried_latest && !*shard->last);
    }
    /* A shard that turns up while the stream is being read has only just opened. */
    shard->empty_pages_required =
        (stream->swept && !shard->replaying ? GSI_STREAM_CAREFUL_PAGES : COLD_PAGES) +
        pages_for_idle_time(stream, shard);
    shard->busy_until_ms = gsi_task_now_ms(stream->task) + BUSY_MS;
}

static void hand_over(void *user, const struct gsi_change *change)
{
    const struct reader *reader = user;
    const struct gsi_stream *stream = reader->stream;
    struct gsi_change marked = *change;
    /* Empty pages may have hidden a backlog until now. A record's time is rounded down to the second. */
    marked.replayed =
        reader->shard->replaying || (!reader->shard->caught_up && change->written_s + 1 <= stream->created_s);
    /* Whatever the first sweep reads was written before that sweep ends, by any clock. */
    bool is_history = !stream->established && stream->spec.start != GSI_START_AT_FIRST &&
                      (stream->spec.start == GSI_START_PAST_HISTORY || reader->shard->replaying);
    bool is_old = gsi_client_service(stream->spec.client)->stamps_records_truly &&
                  change->written_s < (double)stream->began_s;
    if (!is_history && !is_old)
        stream->spec.on_change(stream->spec.user, &marked);
}

/* Whether a short page that has records counts as an empty one, which a shard that is being written to never
 * gives. It counts if its records are new or, in case the clocks differ, after many short pages. */
static bool suggests_the_end(const struct gsi_stream *stream, const struct gsi_stream_shard *shard,
                             double written_s)
{
    return !stream->spec.is_at_rest &&
           (written_s >= (double)stream->sweep_began_s - 1 || shard->short_pages > MANY_PAGES);
}

static void take_records(struct gsi_stream *stream, struct reader *reader)
{
    struct gsi_stream_shard *shard = reader->shard;
    struct gsi_buf *reply = &reader->call.reply;
    struct gsi_record_page page;
    if (!gsi_changes_read(gsi_buf_span(reply), hand_over, reader, &page, stream->task))
        return;
    uint64_t now_ms = gsi_task_now_ms(stream->task);
    if (page.count) {
        (void)snprintf(shard->last, sizeof shard->last, "%.*s", (int)page.last_sequence.size,
                       page.last_sequence.data);
        shard->yielded = shard->ever_yielded = true;
        shard->from_history = false;
        shard->busy_until_ms = now_ms + BUSY_MS;
        shard->active_s = (int64_t)GSI_CLAMP(page.last_written_s, 0, gsi_client_time(stream->spec.client));
        shard->empty_pages_required =
            GSI_MIN(shard->empty_pages_required, COLD_PAGES + pages_for_idle_time(stream, shard));
    }
    set_iterator(shard, page.next_iterator);
    shard->finished = !shard->iterator;
    shard->has_child = shard->has_child || (shard->finished && is_closing(stream));
    /* The shards of a stream that is off do end, so their empty pages lead somewhere. */
    if (page.count || shard->finished ||
        (stream->discovery.is_off && shard->empty_pages < CLOSING_EMPTY_PAGES))
        stream->discovery.progress_ms = now_ms;
    else if (is_closing(stream) && shard->empty_pages > shard->empty_pages_required + COLD_PAGES)
        stream->rest_until_ms = gsi_discovery_next_poll_ms(&stream->discovery);

    bool is_short = page.count < stream->page_records && reply->size < SHORT_PAGE_BYTES;
    shard->short_pages += is_short;
    shard->caught_up = shard->caught_up || (shard->ever_yielded && !page.count);
    bool counts_as_empty = is_short && (!page.count || suggests_the_end(stream, shard, page.last_written_s));
    shard->empty_pages = counts_as_empty ? shard->empty_pages + 1 : 0;
    shard->empty_pages_required -= counts_as_empty && shard->empty_pages_required;
    if (!shard->empty_pages_required)
        shard->replaying = false;
    if (shard->from_history && shard->empty_pages >= LATEST_PAGES) {
        set_iterator(shard, (struct gsi_span){0});
        shard->empty_pages = 0;
    }
    if (!is_short)
        gsi_buf_free(reply);
}

static void collect(struct gsi_stream *stream, struct reader *reader)
{
    reader->shard->reading = false;
    stream->reading--;
    if (gsi_error_is(&reader->call.error, "ExpiredIteratorException"))
        set_iterator(reader->shard, (struct gsi_span){0});
    else if (reader->call.error.code)
        take_error(stream, &reader->call);
    else if (reader->renewing)
        take_iterator(stream, reader);
    else
        take_records(stream, reader);
}

static bool is_swept(const struct gsi_stream *stream, const struct gsi_stream_shard *shard)
{
    if (shard->finished || is_closing(stream))
        return shard->finished;
    if (shard->from_history)
        return false;
    /* A long history must not hold up the first position. Later sweeps read the rest. */
    if (stream->sweep == GSI_SWEEP_GLANCE && !stream->established && shard->replaying && !shard->reading &&
        gsi_task_now_ms(stream->task) - stream->sweep_began_ms > FIRST_HISTORY_MS)
        return true;
    if (stream->sweep == GSI_SWEEP_GLANCE)
        return shard->empty_pages >= (shard->yielded || stream->sweep_began_ms > shard->busy_until_ms
                                          ? 1
                                          : GSI_STREAM_CAREFUL_PAGES);
    return shard->empty_pages >= GSI_STREAM_CAREFUL_PAGES && !shard->empty_pages_required;
}

/* Returns whether any shard is still to be swept. */
static bool read_shards(struct gsi_stream *stream, bool may_read)
{
    bool unswept = false;
    for (size_t i = 0; i < stream->list->count; i++) {
        struct gsi_stream_shard *shard = stream->list->shards[i];
        if (shard->finished && !shard->has_child && !is_closing(stream) && !stream->discovery.due) {
            stream->discovery.due = true;
            gsi_task_wake(stream->task);
        }
        if (shard->unlisted || is_swept(stream, shard))
            continue;
        unswept = true;
        if (may_read && !shard->reading && stream->reading < GSI_STREAM_READERS &&
            gsi_task_reached(stream->task, stream->rest_until_ms))
            start_reading(stream, shard);
    }
    return unswept;
}

bool gsi_stream_step(struct gsi_stream *stream, bool may_read)
{
    if (!stream->sweeping || stream->gap)
        return !stream->gap;
    for (size_t i = 0; i < GSI_STREAM_READERS; i++)
        if (gsi_call_poll(&stream->readers[i].call))
            collect(stream, &stream->readers[i]);
    struct gsi_call *failed = gsi_discovery_tend(&stream->discovery);
    if (failed)
        take_error(stream, failed);
    set_gap(stream, stream->list->gap);
    if (!may_read)
        stream->discovery.progress_ms = gsi_task_now_ms(stream->task);
    bool lists_closed_stream = stream->discovery.is_off && !stream->discovery.all_listed;
    if (is_closing(stream) && !lists_closed_stream &&
        gsi_task_reached(stream->task, stream->discovery.progress_ms + GSI_CLOSING_PATIENCE_MS))
        set_gap(stream, "the service does not show it to its end");
    if (stream->gap || gsi_task_failed(stream->task))
        return false;

    bool unswept = !stream->discovery.listed || read_shards(stream, may_read);
    if (unswept || !gsi_discovery_is_complete(&stream->discovery, stream->sweep == GSI_SWEEP_CAREFUL))
        return false;
    stream->sweeping = false;
    stream->established = stream->swept = true;
    stream->read_s = stream->sweep_began_s;
    return true;
}

const char *gsi_stream_gap(const struct gsi_stream *stream)
{
    return stream->gap;
}

json_t *gsi_stream_first_position(int64_t turned_on_s)
{
    return json_pack("{s:b,s:I}", "unread", true, "read_at", (json_int_t)turned_on_s);
}

json_t *gsi_stream_position(const struct gsi_stream *stream)
{
    if (!stream->established)
        return NULL;
    json_t *position = gsi_shard_list_save(stream->list);
    if (stream->began_s)
        json_object_set_new(position, "began_at", json_integer(stream->began_s));
    json_object_set_new(position, "read_at", json_integer(stream->read_s));
    return position;
}
