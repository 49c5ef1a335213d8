/* The calls of DynamoDB Streams. */
#include <inttypes.h>

#include "core/dice.h"
#include "service/habits.h"
#include "service/operations.h"
#include "service/stream.h"

#define ITERATOR_LIFE (15 * MINUTE)

/* Sequence numbers are too long for 64 bits: this, and then ours. */
#define SEQUENCE_PREFIX "4000000000"
#define SEQUENCE SEQUENCE_PREFIX "%012" PRId64

enum { MOST_SHARDS_PER_PAGE = 100, MOST_RECORDS_PER_PAGE = 1000 };

struct iterator {
    struct shard *shard;
    size_t next;    /* record */
    micros reached; /* the service searches a stretch of time with each call */
    micros skips_before;
    int cold_pages;
    micros issued;
};

/* An iterator's text is its place here, so an old one can be used again. */
static struct iterator *iterators;
static size_t iterator_count, iterator_room;

static bool not_found(struct request *request, const char *what)
{
    return refuse(request, "ResourceNotFoundException", "Requested resource not found: %s", what);
}

static struct stream *find_stream(struct request *request)
{
    const char *arn = wire_text(request->body, "StreamArn");
    for (const struct table *table = newest_table(); table; table = table->older)
        for (struct stream *stream = table->stream; stream; stream = stream->older)
            if (same(stream->arn, arn) && stream->disabled >= stream_horizon())
                return stream;
    not_found(request, format("Stream: %s not found", arn));
    return NULL;
}

static void write_shard(struct request *request, const struct shard *shard)
{
    wire_comma(&request->reply);
    reply(request, "{'ShardId':'%s','SequenceNumberRange':{'StartingSequenceNumber':'" SEQUENCE "'",
          shard->id, shard->first_sequence);
    if (shard->listed_closed_from <= now())
        reply(request, ",'EndingSequenceNumber':'" SEQUENCE "'", shard->last_sequence);
    reply(request, "}");
    if (shard->parent)
        reply(request, ",'ParentShardId':'%s'", shard->parent->id);
    reply(request, "}");
}

bool describe_stream(struct request *request)
{
    static const char *const statuses[] = {"ENABLING", "ENABLED", "DISABLING", "DISABLED"};
    const struct stream *stream = find_stream(request);
    if (!stream)
        return false;
    const char *after = wire_text(request->body, "ExclusiveStartShardId");
    const char *parent = wire_text(request->body, "ShardFilter.ShardId");
    int64_t room = habits.shards_per_page ? habits.shards_per_page : MOST_SHARDS_PER_PAGE;
    int64_t limit = wire_integer(request->body, "Limit");
    room = limit ? GSI_MIN(room, limit) : room;
    reply(
        request,
        "{'StreamDescription':{'StreamArn':'%s','StreamLabel':'%s','StreamStatus':'%s','StreamViewType':'%s',"
        "'TableName':'%s','Shards':[",
        stream->arn, stream->label, statuses[stream->status], stream->view, stream->table->name);
    for (size_t i = stream_place_of(stream, after); i < stream->shard_count; i++) {
        const struct shard *shard = stream->shards[i];
        if (shard->listed_from > now() || shard->closed < stream_horizon() || strcmp(shard->id, after) <= 0 ||
            (*parent && !(shard->parent && same(shard->parent->id, parent))))
            continue;
        if (!room--) {
            reply(request, "],'LastEvaluatedShardId':'%s'}}", after);
            return true;
        }
        write_shard(request, shard);
        after = shard->id;
    }
    reply(request, "]}}");
    return true;
}

static void write_iterator(struct request *request, const char *member, struct iterator iterator)
{
    if (iterator_count == iterator_room)
        iterators = gsi_realloc(iterators, iterator_room = 2 * iterator_room + 256, sizeof *iterators);
    iterator.issued = now();
    iterators[iterator_count] = iterator;
    gsi_buf_printf(&request->reply, "\"%s\":\"%zu\"", member, iterator_count++);
}

static bool check_untrimmed(struct request *request, const struct iterator *iterator)
{
    const struct shard *shard = iterator->shard;
    if (shard->closed < stream_horizon())
        return not_found(request, "Shard does not exist");
    return iterator->next == shard->record_count ||
           shard->records[iterator->next].version->at >= stream_horizon() ||
           refuse(request, "TrimmedDataAccessException",
                  "The operation attempted to read past the oldest record");
}

static bool seek_sequence(struct request *request, struct iterator *iterator, bool after)
{
    const struct shard *shard = iterator->shard;
    const char *text = wire_text(request->body, "SequenceNumber");
    int64_t sequence =
        starts_with(text, SEQUENCE_PREFIX) ? strtoll(text + strlen(SEQUENCE_PREFIX), NULL, 10) : 0;
    if (sequence < shard->first_sequence || (shard->closed != NEVER && sequence > shard->last_sequence))
        return refuse(request, "ValidationException", "Invalid SequenceNumber for the shard");
    for (size_t i = 0; i < shard->record_count && shard->records[i].sequence <= sequence; i++) {
        iterator->next = i + (after || shard->records[i].sequence < sequence);
        iterator->reached = shard->records[i].version->at;
    }
    return true;
}

bool get_shard_iterator(struct request *request)
{
    const struct stream *stream = find_stream(request);
    if (!stream)
        return false;
    const char *id = wire_text(request->body, "ShardId");
    const char *type = wire_text(request->body, "ShardIteratorType");
    size_t place = stream_place_of(stream, id);
    struct shard *shard = place < stream->shard_count ? stream->shards[place] : NULL;
    if (!shard || !same(shard->id, id))
        return not_found(request, "Shard does not exist");
    struct iterator iterator = {shard, .reached = shard->opened, .cold_pages = roll(0, habits.cold_pages)};
    if (same(type, "LATEST")) {
        iterator.next = shard->record_count;
        iterator.reached = now();
        iterator.skips_before = habits.latest_misses ? now() + roll(0, SECOND) : 0;
    } else if (same(type, "TRIM_HORIZON")) {
        while (iterator.next < shard->record_count &&
               shard->records[iterator.next].version->at < stream_horizon())
            iterator.next++;
    } else if (!seek_sequence(request, &iterator, same(type, "AFTER_SEQUENCE_NUMBER"))) {
        return false;
    }
    if (!check_untrimmed(request, &iterator))
        return false;
    shard->reader = request->from.process;
    reply(request, "{");
    write_iterator(request, "ShardIterator", iterator);
    reply(request, "}");
    return true;
}

static void write_image(struct request *request, const char *member, const struct item *item)
{
    if (item) {
        reply(request, ",'%s':", member);
        item_write(item, 0, &request->reply);
    }
}

static void write_record(struct request *request, const struct stream *stream, const struct record *record)
{
    const struct version *version = record->version;
    const struct item *old = version->previous ? version->previous->item : NULL;
    wire_comma(&request->reply);
    reply(request, "{'eventName':'%s',", !version->item ? "REMOVE" : old ? "MODIFY" : "INSERT");
    if (version->by.author == BY_EXPIRY)
        reply(request, "'userIdentity':{'PrincipalId':'dynamodb.amazonaws.com','Type':'Service'},");
    reply(request,
          "'dynamodb':{'ApproximateCreationDateTime':%" PRId64 ",'SequenceNumber':'" SEQUENCE
          "','StreamViewType':'%s'",
          version->at / SECOND, record->sequence, stream->view);
    write_image(request, "Keys", record->row->key);
    write_image(request, "NewImage", strstr(stream->view, "NEW") ? version->item : NULL);
    write_image(request, "OldImage", stream_has_old_images(stream) ? old : NULL);
    reply(request, "}}");
    record->row->record_reader = request->from.process;
}

static void write_page(struct request *request, struct iterator *iterator, int64_t room)
{
    const struct shard *shard = iterator->shard;
    iterator->reached = habits.page_stride ? GSI_MIN(iterator->reached + habits.page_stride, now()) : now();
    if (iterator->next < shard->record_count && chance(habits.short_page_percent))
        room = roll(0, GSI_MIN(room, 3));
    for (; room && iterator->next < shard->record_count; iterator->next++) {
        const struct record *record = &shard->records[iterator->next];
        if (record->shown_from > now() || record->version->at > iterator->reached)
            break;
        if (record->version->at >= iterator->skips_before) {
            write_record(request, shard->stream, record);
            room--;
        }
    }
}

bool get_records(struct request *request)
{
    size_t place = (size_t)wire_integer(request->body, "ShardIterator");
    int64_t limit = wire_integer(request->body, "Limit");
    if (place >= iterator_count)
        return refuse(request, "ValidationException", "Invalid ShardIterator");
    if (limit > MOST_RECORDS_PER_PAGE)
        return refuse(request, "LimitExceededException", "Limit must be at most %d", MOST_RECORDS_PER_PAGE);
    struct iterator iterator = iterators[place];
    if (now() - iterator.issued > ITERATOR_LIFE)
        return refuse(request, "ExpiredIteratorException", "Iterator expired");
    if (!check_untrimmed(request, &iterator))
        return false;
    reply(request, "{'Records':[");
    if (iterator.cold_pages)
        iterator.cold_pages--;
    else
        write_page(request, &iterator, limit ? limit : MOST_RECORDS_PER_PAGE);
    reply(request, "]");
    if (iterator.next < iterator.shard->record_count || iterator.reached < iterator.shard->closed) {
        reply(request, ",");
        write_iterator(request, "NextShardIterator", iterator);
    }
    reply(request, "}");
    return true;
}
