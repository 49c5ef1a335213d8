/* Reads one Scan reply in one pass. */
#ifndef GSI_DATAIO_PAGE_H
#define GSI_DATAIO_PAGE_H

#include "base/task.h"
#include "item/item.h"

struct gsi_page_visitor {
    struct gsi_skimmer *skimmer;
    void (*on_item)(void *user, const struct gsi_item *item);
    void *user;
};

struct gsi_page_facts {
    uint64_t items;
    uint64_t bytes;         /* as DynamoDB counts them; 0 without a visitor */
    double units;           /* 0 if the service did not say */
    struct gsi_span cursor; /* LastEvaluatedKey; empty at the end of the segment */
};

/* Without a visitor it only counts. Fails the task if the reply is not a page. */
bool gsi_page_read(struct gsi_span reply, const struct gsi_page_visitor *visitor,
                   struct gsi_page_facts *facts, struct gsi_task *task);

#endif
