#include "dataio/reply.h"

static double units_of_entry(struct gsi_reader *reader)
{
    double units = 0;
    struct gsi_span name;
    for (gsi_reader_object(reader); gsi_reader_member(reader, &name);) {
        if (gsi_span_is(name, "CapacityUnits"))
            units = gsi_reader_number(reader);
        else
            gsi_reader_skip(reader);
    }
    return units;
}

double gsi_reply_units(struct gsi_reader *reader)
{
    struct gsi_span text = gsi_reader_skip(reader);
    struct gsi_reader value = gsi_reader_of(text);
    if (!text.size || text.data[0] != '[')
        return units_of_entry(&value);
    double units = 0;
    for (gsi_reader_array(&value); gsi_reader_element(&value);)
        units += units_of_entry(&value);
    return units;
}

bool gsi_reply_finish(struct gsi_reader *reader, struct gsi_task *task, enum gsi_op op)
{
    return gsi_reader_finish(reader) ||
           gsi_fail(
               &task->error, GSI_E_NETWORK,
               "%s: the reply is cut short or is not DynamoDB's. Check the endpoint and any proxy, then run "
               "the same command again",
               gsi_op_name(op));
}
