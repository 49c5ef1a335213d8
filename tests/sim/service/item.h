/* An item, which never changes. Two are equal if they have the same names, with the same bytes as values. */
#ifndef SIM_SERVICE_ITEM_H
#define SIM_SERVICE_ITEM_H

#include "core/wire.h"

struct attribute {
    struct gsi_span name;
    struct gsi_span value; /* such as {"S":"a"} */
};

struct item {
    size_t bytes;
    size_t count;
    struct attribute attributes[]; /* by name */
};

const struct item *item_parse(struct gsi_span json);

/* Empty if there is no such attribute, or no item. */
struct gsi_span item_get(const struct item *item, const char *name);

/* A copy with this attribute, or without it if `value` is empty. */
const struct item *item_with(const struct item *item, const char *name, struct gsi_span value);

/* NULL equals only NULL. */
bool item_equal(const struct item *a, const struct item *b);

/* The service keeps no order among attributes, so `first` says where to begin. */
void item_write(const struct item *item, size_t first, struct gsi_buf *out);

/* For the trace. */
const char *item_text(const struct item *item);

#endif
