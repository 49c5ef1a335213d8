/* Reads replies that hold items, in one pass and without building a tree. */
#ifndef GSI_DATAIO_REPLY_H
#define GSI_DATAIO_REPLY_H

#include "aws/client.h"
#include "item/item.h"

/* Like gsi_reader_member, but passes over members that are null. */
bool gsi_reply_member(struct gsi_reader *reader, struct gsi_span *name);

/* Reads the value of ConsumedCapacity, an object or an array of them, and returns the units. */
double gsi_reply_units(struct gsi_reader *reader);

/* Whether the reply was read to its end without a fault. If not, fails the task. */
bool gsi_reply_finish(struct gsi_reader *reader, struct gsi_task *task, enum gsi_op op);

struct gsi_item_visitor {
    struct gsi_skimmer *skimmer;
    void (*on_item)(void *user, const struct gsi_item *item);
    void *user;
};

struct gsi_page {
    uint64_t items;
    uint64_t bytes;         /* as DynamoDB counts them; 0 without a visitor */
    double units;           /* 0 if the service did not say */
    struct gsi_span cursor; /* LastEvaluatedKey; empty on the last page */
};

/* Reads the reply to a Scan or a Query. Without a visitor it only counts. Fails the task if it is no page. */
bool gsi_page_read(const struct gsi_call *call, const struct gsi_item_visitor *visitor, struct gsi_page *page,
                   struct gsi_task *task);

#endif
