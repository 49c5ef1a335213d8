/* What reads and writes of items have in common. */
#ifndef SIM_SERVICE_ITEM_CALLS_H
#define SIM_SERVICE_ITEM_CALLS_H

#include "service/table.h"

/* NULL, with the request refused, unless this is exactly a key of the table. */
const struct item *read_key(struct request *request, const struct table *table, struct gsi_span json);

/* Refuses a batch that is too long, or has a key twice. */
bool check_batch(struct request *request, const struct table *table, const struct item *const *keys,
                 size_t count, size_t most);

/* Whether to leave this part of a batch undone. */
bool leaves_unprocessed(const struct request *request);

/* Ends the reply's object, with the consumed capacity if that was asked for. Returns true. */
bool end_item_reply(struct request *request, const struct table *table, double units);

#endif
