/* The key of a table or an index, and what an item holds for it. */
#ifndef GSI_ITEM_KEY_H
#define GSI_ITEM_KEY_H

#include "item/item.h"

enum { GSI_KEY_MAX_PARTS = 8, GSI_NAME_BYTES = 256 };

/* Each limit is for the sum of that key's parts. */
enum { GSI_PARTITION_KEY_MAX_BYTES = 2048, GSI_SORT_KEY_MAX_BYTES = 1024 };

struct gsi_key_part {
    char name[GSI_NAME_BYTES];
    enum gsi_type type;
};

/* A plain value. The first `hash_count` parts are the partition key, the rest the sort key. */
struct gsi_key_schema {
    size_t count;
    size_t hash_count;
    struct gsi_key_part parts[GSI_KEY_MAX_PARTS];
};

/* The same names in the same roles and order, with the same types. */
bool gsi_key_schema_equal(const struct gsi_key_schema *a, const struct gsi_key_schema *b);

/* A key schema tied to one skimmer's slots. */
struct gsi_key {
    const struct gsi_key_schema *schema;
    size_t slots[GSI_KEY_MAX_PARTS];
};

/* Borrows `schema`. */
struct gsi_key gsi_key_watch(struct gsi_skimmer *skimmer, const struct gsi_key_schema *schema);

enum gsi_key_verdict {
    GSI_KEY_VALID,
    GSI_KEY_ABSENT, /* a part is missing and those present are valid: sparse, for an index */
    GSI_KEY_WRONG_TYPE,
    GSI_KEY_EMPTY,
    GSI_KEY_TOO_LONG,
};

/* Sets `part`, if given, to the part at fault. A part whose type is not known yet may be S, N or B. */
enum gsi_key_verdict gsi_key_check(const struct gsi_key *key, const struct gsi_item *item, size_t *part);

/* Appends why the key is not valid, such as "customer is N, not S". */
void gsi_key_explain(const struct gsi_key *key, const struct gsi_item *item, struct gsi_buf *out);

/* Appends the key as requests spell it, {"pk":{"S":"a"}}, leaving out absent parts. */
void gsi_key_json(const struct gsi_key *key, const struct gsi_item *item, struct gsi_buf *out);

/* Identifies the key's value, whatever its spelling and names. Any of its bits may choose a bucket. */
struct gsi_digest gsi_key_id(const struct gsi_key *key, const struct gsi_item *item);

/* The same for the partition key alone. */
struct gsi_digest gsi_key_partition_id(const struct gsi_key *key, const struct gsi_item *item);

#endif
