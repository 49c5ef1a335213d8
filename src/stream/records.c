#include "stream/records.h"

#include <math.h>
#include <strings.h>

#include "dataio/reply.h"

/* The time is only a hint, so where an emulator sends it as text, the record counts as new. */
static double read_time(struct gsi_reader *reader)
{
    struct gsi_reader value = gsi_reader_of(gsi_reader_skip(reader));
    double time_s = gsi_reader_number(&value);
    return value.failed ? INFINITY : time_s;
}

static void read_details(struct gsi_reader *reader, struct gsi_change *change, struct gsi_record_page *page)
{
    struct gsi_span name;
    for (gsi_reader_object(reader); gsi_reply_member(reader, &name);) {
        if (gsi_span_is(name, "Keys"))
            change->keys = gsi_reader_skip(reader);
        else if (gsi_span_is(name, "OldImage"))
            change->old_image = gsi_reader_skip(reader);
        else if (gsi_span_is(name, "NewImage"))
            change->new_image = gsi_reader_skip(reader);
        else if (gsi_span_is(name, "SequenceNumber"))
            page->last_sequence = gsi_reader_string(reader);
        else if (gsi_span_is(name, "ApproximateCreationDateTime"))
            change->written_s = read_time(reader);
        else
            gsi_reader_skip(reader);
    }
}

/* AWS's documents spell the member both ways. */
static bool is_the_service(struct gsi_reader *reader)
{
    static const char member[] = "PrincipalId";
    bool service = false;
    struct gsi_span name;
    for (gsi_reader_object(reader); gsi_reader_member(reader, &name);) {
        struct gsi_span value = gsi_reader_skip(reader);
        if (name.size == sizeof member - 1 && strncasecmp(name.data, member, name.size) == 0)
            service = gsi_span_is(value, "\"dynamodb.amazonaws.com\"");
    }
    return service;
}

static void note_event(struct gsi_change *change, struct gsi_span name)
{
    change->modified = gsi_span_is(name, "MODIFY");
    change->removed = gsi_span_is(name, "REMOVE");
}

static bool read_record(struct gsi_reader *reader, struct gsi_change *change, struct gsi_record_page *page)
{
    *change = (struct gsi_change){.written_s = INFINITY};
    page->last_sequence = (struct gsi_span){0};
    struct gsi_span name;
    for (gsi_reader_object(reader); gsi_reply_member(reader, &name);) {
        if (gsi_span_is(name, "dynamodb"))
            read_details(reader, change, page);
        else if (gsi_span_is(name, "eventName"))
            note_event(change, gsi_reader_string(reader));
        else if (gsi_span_is(name, "userIdentity"))
            change->expired = is_the_service(reader);
        else
            gsi_reader_skip(reader);
    }
    page->last_written_s = change->written_s;
    change->expired = change->expired && change->removed;
    return (!reader->failed && change->keys.size && page->last_sequence.size) || gsi_reader_fail(reader);
}

bool gsi_changes_read(struct gsi_span reply, gsi_change_fn *on_change, void *user,
                      struct gsi_record_page *page, struct gsi_task *task)
{
    *page = (struct gsi_record_page){0};
    struct gsi_reader reader = gsi_reader_of(reply);
    struct gsi_change change;
    bool has_records = false;
    struct gsi_span name;
    for (gsi_reader_object(&reader); gsi_reply_member(&reader, &name);) {
        if (gsi_span_is(name, "Records")) {
            has_records = true;
            for (gsi_reader_array(&reader);
                 gsi_reader_element(&reader) && read_record(&reader, &change, page); page->count++)
                on_change(user, &change);
        } else if (gsi_span_is(name, "NextShardIterator")) {
            page->next_iterator = gsi_reader_skip(&reader);
        } else {
            gsi_reader_skip(&reader);
        }
    }
    /* Some other service's "{}" must not pass for the end of a shard. */
    if (!has_records)
        gsi_reader_fail(&reader);
    return gsi_reply_finish(&reader, task, GSI_OP_GET_RECORDS);
}
