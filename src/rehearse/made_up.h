/* Items that suit a plan's keys, indexes and rules, and owe nothing to the real table's. Pure. */
#ifndef GSI_REHEARSE_MADE_UP_H
#define GSI_REHEARSE_MADE_UP_H

#include "plan/plan.h"

/* Every item has these two attributes. The first is a string: the rehearsal's token, '/', and the item's
 * number. */
#define GSI_MADE_UP_MARK "add_gsi_rehearsal"
#define GSI_MADE_UP_VERSION "add_gsi_version"

/* One item in its two forms, each without a version. */
struct gsi_made_up_item {
    json_t *before;  /* as the application writes it today */
    json_t *derived; /* as the plan's rules leave it */
};

struct gsi_made_up_items {
    struct gsi_made_up_item *at;
    size_t count;
};

/* Up to `most`, which is under 10,000. Each has a key of its own in `source` and in the plan's result, and is
 * valid for every index of both. Fewer are made where the rules leave no room for more. */
struct gsi_made_up_items gsi_made_up_items_make(const struct gsi_table *source, const struct gsi_plan *plan,
                                                const char *token, size_t most);
void gsi_made_up_items_free(struct gsi_made_up_items *items);

/* The number in an item's mark, or SIZE_MAX. */
size_t gsi_made_up_number(const json_t *item);

/* A new object with the item's attributes of this key. */
json_t *gsi_made_up_key(const json_t *item, const struct gsi_key_schema *key);

#endif
