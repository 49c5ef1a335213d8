/* A new shard is started AT its first sequence number, since TRIM_HORIZON would hide trimmed records. An
 * expired iterator is renewed from the last record. A shard that ends calls for a listing, until its children
 * are known.
 *
 * A LATEST iterator may miss the next write, so it is trusted only once it has given a record, before the
 * first position: any write that it missed is then older than that. A quieter shard is read from its start.
 *
 * A shard that has more is queued again at once. All else is decided by a review of every shard, which comes
 * the less often the more there are. */
#include "stream/stream.h"

#include <math.h>
#include <stdio.h>

#include "stream/discovery.h"
#include "stream/readers.h"
#include "stream/shard_pace.h"

enum {
    SHARDS_REVIEWED_PER_MS = 200,
    MANY_PAGES = 50, /* see suggests_the_end */

    /* The more shards share the writes, the longer a LATEST iterator is given to see one. */
    LATEST_PAGES = 2,
    LATEST_MS_PER_SHARD = 5,
    LONGEST_LATEST_MS = 2000,
    /* Where old records can be told by their time, the first position waits only this long for a shard's
     * old records to be read. */
    FIRST_HISTORY_MS = 2000,
    /* A record's time may be cut to the minute. Replaying that much does no harm, except to a reader that
     * takes any record for news: its margin is only what our idea of the service's clock may be off by. */
    CLOCK_MARGIN_S = 8,
    REPLAY_MARGIN_S = 60 + CLOCK_MARGIN_S,
    ORDER_MARGIN_S = 2,

    CLOSED_EMPTY_PAGES = 5000, /* that a closed shard may give before it seems stuck */
    SAFE_AGE_S = (GSI_STREAM_KEEPS_HOURS - 1) * 3600,
};

struct gsi_stream {
    struct gsi_stream_spec spec;
    struct gsi_task *task;
    char *arn;
    const char *gap;
    struct gsi_discovery discovery;
    struct gsi_shard_list *list; /* the discovery's */
    struct gsi_shard_readers readers;
    struct gsi_shard_pace pace;
    bool hurried;
    uint64_t reviewed_ms;
    uint64_t review_ms; /* when the next review is due */

    bool established;         /* it has a place in every shard, and so a position to save */
    bool has_read_all_shards; /* each has been read up to the time at which this reader was created */

    double created_s;       /* of this reader */
    uint64_t first_read_ms; /* when it first asked for an iterator or for records, or 0 */
    int64_t began_s;        /* records from before then are not wanted; 0 if all are, or if it is not known */
    int64_t ordered_s;      /* a record from before then may be followed by one that was passed over */
    double read_s;          /* see gsi_stream_read_through_s */

    bool sweeping;
    enum gsi_sweep sweep;
    uint64_t sweeps; /* begun */
    int64_t sweep_began_s;
};

static void set_gap(struct gsi_stream *stream, const char *why)
{
    if (!stream->gap)
        stream->gap = why;
}

static double now_s(const struct gsi_stream *stream)
{
    return gsi_client_time(stream->spec.client);
}

static bool stamps_truly(const struct gsi_stream *stream)
{
    return gsi_client_service(stream->spec.client)->stamps_records_truly;
}

static void check_age(struct gsi_stream *stream)
{
    if (now_s(stream) > stream->read_s + SAFE_AGE_S)
        set_gap(stream, "it was last read more than 23 hours ago");
}

static void resume(struct gsi_stream *stream, const json_t *position)
{
    stream->established = stream->discovery.listed = true;
    stream->list->listed_s = gsi_json_integer(position, "read_at");
    if (!gsi_shard_list_load(stream->list, position))
        set_gap(stream, "its position was not saved");
    stream->began_s = gsi_json_integer(position, "began_at");
    /* 0.1.0 read children beside their parents. */
    stream->ordered_s = json_object_get(position, "ordered_from")
                            ? gsi_json_integer(position, "ordered_from")
                            : (int64_t)stream->created_s + ORDER_MARGIN_S;
}

struct gsi_stream *gsi_stream_new(const struct gsi_stream_spec *spec)
{
    struct gsi_stream *stream = gsi_alloc(1, sizeof *stream);
    stream->spec = *spec;
    stream->task = gsi_client_task(spec->client);
    stream->arn = gsi_strdup(spec->arn);
    stream->list = &stream->discovery.list;
    stream->readers.most_records = spec->most_records;
    stream->pace.is_shared = spec->is_shared;
    stream->created_s = now_s(stream);
    stream->read_s = spec->resume ? gsi_json_number(spec->resume, "read_at") : stream->created_s;
    bool is_unread = gsi_json_flag(spec->resume, "unread");
    if (is_unread)
        stream->spec.start = GSI_START_AT_FIRST;
    if (stream->spec.start != GSI_START_AT_FIRST)
        stream->began_s =
            (int64_t)stream->created_s - (spec->start == GSI_START_NOW ? REPLAY_MARGIN_S : CLOCK_MARGIN_S);
    *stream->list = (struct gsi_shard_list){
        spec->client, stream->arn, .in_history = !spec->resume && spec->start != GSI_START_AT_FIRST,
        .listed_s = (int64_t)(is_unread ? stream->read_s : stream->created_s)};
    if (spec->resume && !is_unread)
        resume(stream, spec->resume);
    check_age(stream);
    return stream;
}

void gsi_stream_free(struct gsi_stream *stream)
{
    if (!stream)
        return;
    gsi_shard_readers_free(&stream->readers);
    gsi_shard_list_free(stream->list);
    free(stream->arn);
    free(stream);
}

static bool is_closing(const struct gsi_stream *stream)
{
    return stream->sweep == GSI_SWEEP_TO_THE_END;
}

static void review_by(struct gsi_stream *stream, uint64_t at_ms)
{
    at_ms = GSI_MAX(at_ms, stream->reviewed_ms + stream->list->count / SHARDS_REVIEWED_PER_MS);
    stream->review_ms = GSI_MIN(stream->review_ms, at_ms);
}

void gsi_stream_sweep(struct gsi_stream *stream, enum gsi_sweep sweep)
{
    stream->sweeping = true;
    stream->sweep = sweep;
    stream->sweeps++;
    stream->sweep_began_s = (int64_t)now_s(stream);
    stream->review_ms = 0;
    gsi_discovery_begin(&stream->discovery, is_closing(stream));
    for (size_t i = 0; i < stream->list->count; i++) {
        struct gsi_stream_shard *shard = stream->list->shards[i];
        shard->empty_pages = shard->short_pages = 0;
        shard->swept = false;
    }
    check_age(stream);
}

void gsi_stream_hurry(struct gsi_stream *stream, bool hurried)
{
    if (hurried && !stream->hurried)
        stream->review_ms = 0;
    stream->hurried = hurried;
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

/* Reading one shard. */

static bool tries_latest(const struct gsi_stream *stream, const struct gsi_stream_shard *shard)
{
    return shard->from_history && stream->spec.start == GSI_START_NOW && !shard->latest_until_ms;
}

static void ask_for_iterator(struct gsi_stream *stream, struct gsi_shard_reader *reader)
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

static void start_reading(struct gsi_stream *stream, struct gsi_shard_reader *reader)
{
    reader->asked_s = now_s(stream);
    reader->sweep = stream->sweeps;
    if (!stream->first_read_ms)
        stream->first_read_ms = gsi_task_now_ms(stream->task);
    if (reader->renewing) {
        ask_for_iterator(stream, reader);
        return;
    }
    reader->call.body.size = 0;
    gsi_buf_printf(&reader->call.body, "{\"ShardIterator\":%s,\"Limit\":%u}", reader->shard->iterator,
                   reader->limit);
    gsi_call_start(&reader->call, stream->spec.client, GSI_OP_GET_RECORDS,
                   GSI_CALL_RAW | stream->list->call_flags);
}

static void set_iterator(struct gsi_stream_shard *shard, struct gsi_span quoted)
{
    free(shard->iterator);
    shard->iterator = quoted.size ? gsi_format("%.*s", (int)quoted.size, quoted.data) : NULL;
}

static void take_iterator(struct gsi_stream *stream, const struct gsi_shard_reader *reader)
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
    shard->is_light = tries_latest(stream, shard);
    if (tries_latest(stream, shard)) {
        shard->latest_until_ms = gsi_task_now_ms(stream->task) +
                                 GSI_MIN(LATEST_MS_PER_SHARD * stream->list->count, LONGEST_LATEST_MS);
    } else {
        shard->from_history = false;
        shard->replaying = shard->replaying || (shard->latest_until_ms && !*shard->last);
    }
    /* A shard that turns up while the stream is being read has only just opened. */
    gsi_shard_pace_begin(shard, now_s(stream), stream->has_read_all_shards && !shard->replaying);
}

/* The page that is being read. */
struct page {
    struct gsi_stream *stream;
    const struct gsi_stream_shard *shard;
    bool has_old_record; /* from before this reader */
};

/* Marks a record, and passes it on unless it is from before reading began. */
static void hand_over(void *user, const struct gsi_change *change)
{
    struct page *page = user;
    const struct gsi_stream *stream = page->stream;
    struct gsi_change marked = *change;
    /* Empty pages may have hidden a backlog until now. A record's time is rounded down to the second. */
    page->has_old_record |= change->written_s + 1 <= stream->created_s;
    marked.replayed =
        page->shard->replaying || (!page->shard->caught_up && change->written_s <= stream->created_s);
    marked.in_order = stream->spec.start == GSI_START_AT_FIRST ||
                      (stream->established && change->written_s >= (double)stream->ordered_s);
    /* A shard this old may have been read once and forgotten since. Its children are then not read again. */
    marked.in_order &= change->written_s > now_s(stream) - GSI_STREAM_KEEPS_HOURS * 3600;
    /* Whatever is read before the first position was written before it, by any clock. */
    bool is_history = !stream->established && stream->spec.start != GSI_START_AT_FIRST;
    bool is_unwanted = stamps_truly(stream) && change->written_s < (double)stream->began_s;
    if (!is_history && !is_unwanted)
        stream->spec.on_change(stream->spec.user, &marked);
}

/* Whether a short page that has records counts as an empty one, which a shard that is being written to never
 * gives. It counts if its records are new or, in case the clocks differ, after many short pages. */
static bool suggests_the_end(const struct gsi_stream *stream, const struct gsi_shard_reader *reader,
                             double written_s)
{
    double since_s = stream->sweeping ? (double)stream->sweep_began_s : stream->created_s;
    return !stream->spec.is_at_rest && (written_s >= since_s - 1 || reader->shard->short_pages > MANY_PAGES);
}

static void note_records(struct gsi_stream *stream, struct gsi_stream_shard *shard,
                         const struct gsi_record_page *page)
{
    (void)snprintf(shard->last, sizeof shard->last, "%.*s", (int)page->last_sequence.size,
                   page->last_sequence.data);
    shard->ever_yielded = true;
    shard->from_history = false;
    shard->active_s = (int64_t)GSI_CLAMP(page->last_written_s, 0, now_s(stream));
    if (isfinite(page->last_written_s))
        shard->read_through_s = fmax(shard->read_through_s, (double)shard->active_s);
    gsi_shard_pace_note_activity(shard, now_s(stream));
}

/* Counts the page toward the evidence that its shard has no more. */
static void note_evidence(struct gsi_stream *stream, const struct gsi_shard_reader *reader, bool is_short,
                          const struct gsi_record_page *page)
{
    struct gsi_stream_shard *shard = reader->shard;
    shard->short_pages += is_short;
    bool counts_as_empty = is_short && !shard->finished &&
                           (!page->count || suggests_the_end(stream, reader, page->last_written_s));
    shard->caught_up = shard->caught_up || (shard->ever_yielded && !page->count);
    shard->empty_pages = counts_as_empty && reader->sweep == stream->sweeps ? shard->empty_pages + 1 : 0;
    shard->warm_pages += counts_as_empty;
    if (!counts_as_empty || shard->from_history || gsi_shard_is_cold(&stream->pace, shard))
        return;
    shard->replaying = false;
    shard->read_through_s = reader->asked_s;
    shard->swept |= !is_closing(stream) && !shard->has_child && shard->empty_pages >= GSI_STREAM_QUIET_PAGES;
}

/* Returns whether the page was short. */
static bool take_records(struct gsi_stream *stream, const struct gsi_shard_reader *reader)
{
    struct gsi_stream_shard *shard = reader->shard;
    struct page reading = {stream, shard};
    struct gsi_record_page page;
    if (!gsi_changes_read(gsi_buf_span(&reader->call.reply), hand_over, &reading, &page, stream->task))
        return false;
    if (page.count)
        note_records(stream, shard, &page);
    set_iterator(shard, page.next_iterator);
    shard->finished = !shard->iterator;
    shard->has_child = shard->has_child || (shard->finished && is_closing(stream));
    if (reading.has_old_record || (shard->finished && !stream->has_read_all_shards))
        stream->pace.longest_silence = GSI_MAX(stream->pace.longest_silence, shard->silent_pages);
    shard->silent_pages = page.count ? 0 : shard->silent_pages + 1;
    /* The shards of a stream that is off do end, so their empty pages lead somewhere. */
    if (page.count || shard->finished ||
        (stream->discovery.is_off && shard->empty_pages < CLOSED_EMPTY_PAGES))
        stream->discovery.progress_ms = gsi_task_now_ms(stream->task);

    bool is_short = gsi_shard_readers_weigh(&stream->readers, reader, page.count);
    note_evidence(stream, reader, is_short, &page);
    if (is_short)
        gsi_shard_pace_rest(&stream->pace, shard, page.count);
    if (shard->from_history && shard->silent_pages >= LATEST_PAGES &&
        gsi_task_now_ms(stream->task) >= shard->latest_until_ms)
        set_iterator(shard, (struct gsi_span){0});
    return is_short;
}

/* When to ask a shard that is neither finished nor busy. */
static uint64_t due_ms(const struct gsi_stream *stream, const struct gsi_stream_shard *shard)
{
    if (!shard->iterator || !shard->rests_from_ms)
        return 0;
    if (shard->from_history)
        return shard->latest_until_ms;
    if (stream->discovery.is_off || shard->has_child) /* the shard is closed, so read it to its end */
        return shard->empty_pages < CLOSED_EMPTY_PAGES ? 0 : shard->rests_from_ms + shard->rest_ms;
    if (gsi_shard_is_cold(&stream->pace, shard) || (stream->sweeping && !shard->swept && !is_closing(stream)))
        return 0;
    if (!stream->spec.follows && !is_closing(stream))
        return UINT64_MAX;
    return shard->rests_from_ms +
           (stream->hurried ? gsi_shard_pace_least_rest_ms(&stream->pace) : shard->rest_ms);
}

static void collect(struct gsi_stream *stream, struct gsi_shard_reader *reader)
{
    struct gsi_stream_shard *shard = reader->shard;
    bool may_rest = false;
    if (gsi_error_is(&reader->call.error, "ExpiredIteratorException"))
        set_iterator(shard, (struct gsi_span){0});
    else if (reader->call.error.code && (!reader->call.too_large || reader->is_heavy || reader->renewing))
        take_error(stream, &reader->call);
    else if (reader->renewing)
        take_iterator(stream, reader);
    else if (!reader->call.too_large)
        may_rest = take_records(stream, reader);
    gsi_shard_readers_release(&stream->readers, reader);
    uint64_t now_ms = gsi_task_now_ms(stream->task);
    shard->rests_from_ms = may_rest ? now_ms : 0;
    if (!shard->finished && due_ms(stream, shard) <= now_ms)
        gsi_shard_readers_queue(&stream->readers, shard);
    review_by(stream, now_ms);
}

/* Reviewing all shards. */

/* Whether the first position can be taken without reading more of this shard. */
static bool has_place(const struct gsi_stream *stream, const struct gsi_stream_shard *shard)
{
    if (shard->finished || stream->spec.start == GSI_START_AT_FIRST)
        return true;
    return !shard->from_history &&
           (!shard->replaying || (stamps_truly(stream) &&
                                  gsi_task_now_ms(stream->task) - stream->first_read_ms > FIRST_HISTORY_MS));
}

static void establish(struct gsi_stream *stream)
{
    if (stream->established)
        return;
    stream->established = true;
    if (stream->spec.start != GSI_START_AT_FIRST)
        stream->ordered_s = (int64_t)now_s(stream) + ORDER_MARGIN_S;
    gsi_task_wake(stream->task);
}

/* What a review finds of all the shards together. */
struct review {
    bool all_placed, all_swept;
    double read_through_s;
};

static void review_shard(struct gsi_stream *stream, struct gsi_stream_shard *shard, struct review *review)
{
    if (shard->finished && (shard->has_child || is_closing(stream)))
        return;
    review->all_swept &= shard->swept;
    review->all_placed &= has_place(stream, shard);
    if (shard->finished)
        gsi_discovery_seek_children(&stream->discovery, stream->sweeping && !shard->swept);
    if (shard->unlisted || gsi_shard_awaits_parent(shard))
        return;
    if (shard->parent)
        shard->read_through_s = fmax(shard->read_through_s, shard->parent->read_through_s);
    review->read_through_s = fmin(review->read_through_s, shard->read_through_s);
    if (shard->finished || shard->busy)
        return;
    uint64_t at_ms = due_ms(stream, shard);
    if (at_ms <= stream->reviewed_ms)
        gsi_shard_readers_queue(&stream->readers, shard);
    else
        review_by(stream, at_ms);
}

static void review(struct gsi_stream *stream)
{
    struct review review = {true, true, now_s(stream)};
    stream->reviewed_ms = gsi_task_now_ms(stream->task);
    stream->review_ms = UINT64_MAX;
    stream->pace.shards = stream->list->count;
    for (size_t i = 0; i < stream->list->count; i++)
        review_shard(stream, stream->list->shards[i], &review);
    if (!gsi_shard_list_has_hole(stream->list))
        stream->read_s = fmax(stream->read_s, review.read_through_s);
    stream->has_read_all_shards |= review.read_through_s >= stream->created_s;
    if (review.all_placed && stream->spec.follows)
        establish(stream);
    if (stream->sweeping && review.all_swept && gsi_discovery_is_complete(&stream->discovery)) {
        stream->sweeping = false;
        stream->has_read_all_shards = true;
        stream->read_s = fmax(stream->read_s, (double)stream->sweep_began_s);
        establish(stream);
    }
    check_age(stream);
}

static void tend_discovery(struct gsi_stream *stream, bool may_read)
{
    struct gsi_discovery *discovery = &stream->discovery;
    uint64_t pages = stream->list->pages;
    struct gsi_call *failed = gsi_discovery_tend(discovery);
    if (failed)
        take_error(stream, failed);
    set_gap(stream, stream->list->gap);
    if (pages != stream->list->pages)
        review_by(stream, 0);
    if (!may_read)
        discovery->progress_ms = gsi_task_now_ms(stream->task);
    bool lists_closed_stream = discovery->is_off && !discovery->all_listed;
    if (is_closing(stream) && !lists_closed_stream &&
        gsi_task_reached(stream->task, discovery->progress_ms + GSI_CLOSING_PATIENCE_MS))
        set_gap(stream, "the service does not show it to its end");
}

bool gsi_stream_step(struct gsi_stream *stream, bool may_read)
{
    if (stream->gap || (!stream->sweeping && (!stream->spec.follows || is_closing(stream))))
        return !stream->gap;
    for (unsigned i = 0; i < stream->readers.used; i++)
        if (gsi_call_poll(&stream->readers.all[i].call))
            collect(stream, &stream->readers.all[i]);
    tend_discovery(stream, may_read);
    if (stream->gap || gsi_task_failed(stream->task))
        return false;
    if (stream->discovery.listed && gsi_task_now_ms(stream->task) >= stream->review_ms)
        review(stream);
    if (stream->discovery.listed && stream->review_ms != UINT64_MAX &&
        gsi_task_reached(stream->task, stream->review_ms))
        gsi_task_wake(stream->task);
    for (struct gsi_shard_reader *reader = NULL;
         may_read && (reader = gsi_shard_readers_next(&stream->readers));)
        start_reading(stream, reader);
    return !stream->sweeping && !stream->gap;
}

double gsi_stream_read_through_s(const struct gsi_stream *stream)
{
    return stream->established ? stream->read_s : 0;
}

size_t gsi_stream_shards(const struct gsi_stream *stream)
{
    return stream->list->count;
}

const char *gsi_stream_gap(const struct gsi_stream *stream)
{
    return stream->gap;
}

/* Saved positions. */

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
    json_object_set_new(position, "ordered_from", json_integer(stream->ordered_s));
    json_object_set_new(position, "read_at", json_integer((json_int_t)stream->read_s));
    return position;
}

int64_t gsi_stream_position_read_s(const json_t *position)
{
    return gsi_json_integer(position, "read_at");
}

int64_t gsi_stream_deadline(const json_t *position)
{
    return position ? gsi_stream_position_read_s(position) + SAFE_AGE_S : 0;
}

size_t gsi_stream_position_listed(const json_t *position)
{
    struct gsi_done_shards done = {0};
    (void)gsi_done_shards_load(&done, json_object_get(position, "done"));
    size_t count = done.by_hash.count + gsi_stream_position_shards(position);
    gsi_done_shards_free(&done);
    return count;
}
