/* Under a new primary key, two source items can want one place in the target, and their records come from
 * different shards in any order. So a write that nothing was read for is made conditional. */
#ifndef GSI_REPLICATE_ORIGIN_H
#define GSI_REPLICATE_ORIGIN_H

#include "dataio/item_keys.h"
#include "dataio/write.h"

struct gsi_origin {
    struct gsi_skimmer *skimmer; /* NULL if the target's key determines the source's */
    struct gsi_key key;          /* the source's */
    struct gsi_buf condition;    /* the request's members, up to the values of the source key */
    struct gsi_buf request;
};

/* Borrows `source`. */
void gsi_origin_init(struct gsi_origin *origin, const struct gsi_key_schema *source,
                     const struct gsi_key_schema *target);
void gsi_origin_free(struct gsi_origin *origin);

/* Makes a put or a delete apply only if its place is free, or holds an item with this source key. The write's
 * text is then lent until the next call. */
void gsi_origin_require(struct gsi_origin *origin, const struct gsi_item_keys *keys, struct gsi_write *write);

#endif
