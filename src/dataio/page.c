#include "dataio/page.h"

#include "dataio/reply.h"

static uint64_t visit_items(struct gsi_reader *reader, const struct gsi_page_visitor *visitor,
                            uint64_t *bytes)
{
    uint64_t count = 0;
    struct gsi_item item;
    for (gsi_reader_array(reader); gsi_reader_element(reader) && gsi_skim(visitor->skimmer, reader, &item);) {
        count++;
        *bytes += item.size;
        visitor->on_item(visitor->user, &item);
    }
    return count;
}

bool gsi_page_read(struct gsi_span reply, const struct gsi_page_visitor *visitor,
                   struct gsi_page_facts *facts, struct gsi_task *task)
{
    *facts = (struct gsi_page_facts){0};
    struct gsi_reader reader = gsi_reader_of(reply);
    double stated = -1;
    struct gsi_span name;
    for (gsi_reader_object(&reader); gsi_reader_member(&reader, &name);) {
        if (gsi_reader_null(&reader))
            continue;
        if (visitor && gsi_span_is(name, "Items"))
            facts->items += visit_items(&reader, visitor, &facts->bytes);
        else if (gsi_span_is(name, "Count"))
            stated = gsi_reader_number(&reader);
        else if (gsi_span_is(name, "LastEvaluatedKey"))
            facts->cursor = gsi_reader_skip(&reader);
        else if (gsi_span_is(name, "ConsumedCapacity"))
            facts->units = gsi_reply_units(&reader);
        else
            gsi_reader_skip(&reader);
    }
    if (gsi_span_is(facts->cursor, "{}"))
        facts->cursor.size = 0;
    if (!visitor && stated >= 0 && stated < UINT32_MAX)
        facts->items = (uint64_t)stated;
    /* Some other service's "{}" must not pass for the end of a segment. */
    if (stated != (double)facts->items)
        reader.failed = true;
    return gsi_reply_finish(&reader, task, GSI_OP_SCAN);
}
