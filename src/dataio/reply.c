#include "dataio/reply.h"

bool gsi_reply_member(struct gsi_reader *reader, struct gsi_span *name)
{
    while (gsi_reader_member(reader, name))
        if (!gsi_reader_null(reader))
            return true;
    return false;
}

double gsi_reply_units(struct gsi_reader *reader)
{
    struct gsi_span text = gsi_reader_skip(reader);
    struct gsi_reader value = gsi_reader_of(text);
    double units = 0;
    if (text.size && text.data[0] == '[') {
        for (gsi_reader_array(&value); gsi_reader_element(&value);)
            units += gsi_reply_units(&value);
        return units;
    }
    struct gsi_span name;
    for (gsi_reader_object(&value); gsi_reply_member(&value, &name);) {
        if (gsi_span_is(name, "CapacityUnits"))
            return gsi_reader_number(&value);
        gsi_reader_skip(&value);
    }
    return 0;
}

bool gsi_reply_finish(struct gsi_reader *reader, struct gsi_task *task, enum gsi_op op)
{
    return gsi_reader_finish(reader) ||
           gsi_fail(&task->error, GSI_E_NETWORK,
                    "%s: the reply is cut short or is not DynamoDB's. Check the endpoint and any proxy, then "
                    "run the same command again",
                    gsi_op_name(op));
}

static void visit_items(struct gsi_reader *reader, const struct gsi_item_visitor *visitor,
                        struct gsi_page *page)
{
    struct gsi_item item;
    for (gsi_reader_array(reader); gsi_reader_element(reader) && gsi_skim(visitor->skimmer, reader, &item);) {
        page->items++;
        page->bytes += item.size;
        visitor->on_item(visitor->user, &item);
    }
}

bool gsi_page_read(const struct gsi_call *call, const struct gsi_item_visitor *visitor, struct gsi_page *page,
                   struct gsi_task *task)
{
    *page = (struct gsi_page){0};
    struct gsi_reader reader = gsi_reader_of(gsi_buf_span(&call->reply));
    double count = -1;
    struct gsi_span name;
    for (gsi_reader_object(&reader); gsi_reply_member(&reader, &name);) {
        if (visitor && gsi_span_is(name, "Items"))
            visit_items(&reader, visitor, page);
        else if (gsi_span_is(name, "Count"))
            count = gsi_reader_number(&reader);
        else if (gsi_span_is(name, "LastEvaluatedKey"))
            page->cursor = gsi_reader_skip(&reader);
        else if (gsi_span_is(name, "ConsumedCapacity"))
            page->units = gsi_reply_units(&reader);
        else
            gsi_reader_skip(&reader);
    }
    if (gsi_span_is(page->cursor, "{}"))
        page->cursor.size = 0;
    if (!visitor && count >= 0 && count < UINT32_MAX)
        page->items = (uint64_t)count;
    /* Some other service's "{}" must not pass for the end of a segment. */
    if (count != (double)page->items)
        gsi_reader_fail(&reader);
    return gsi_reply_finish(&reader, task, GSI_OP_SCAN);
}
