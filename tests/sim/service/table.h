/* Tables, with every version that each of their items has had and who wrote it. */
#ifndef SIM_SERVICE_TABLE_H
#define SIM_SERVICE_TABLE_H

#include "service/item.h"
#include "service/request.h"

enum { MOST_INDEXES = 8, MOST_DEFINITIONS = 16 };

struct shard;

struct version {
    const struct item *item; /* NULL once deleted */
    struct origin by;
    micros at;
    const struct shard *shard; /* that has its record, or NULL */
    const struct version *previous;
};

/* It outlives its item's deletion. */
struct row {
    uint64_t position; /* in a scan */
    const struct item *key;
    const struct version *latest;
    const struct process *record_reader; /* the last run that was given one of its records */
};

struct key_schema {
    const char *names[2]; /* the second may be NULL */
};

struct capacity {
    int64_t read, write;
};

/* Of a change that DynamoDB allows four times a day. */
struct ration {
    micros last[4]; /* the newest first */
};

struct table_index {
    const char *name;
    struct key_schema key;
    struct gsi_span projection;
    bool local;
    const char *status; /* NULL once deleted */
    bool backfilling;
    struct capacity capacity;
};

struct definition {
    const char *name, *type;
};

struct table {
    const char *name, *arn;
    uint64_t id;
    struct origin creator;
    const char *status; /* NULL once deleted */
    micros found_from;  /* by item calls */
    struct key_schema key;
    struct definition definitions[MOST_DEFINITIONS];
    size_t definition_count;
    struct table_index indexes[MOST_INDEXES];
    size_t index_count;
    struct capacity capacity; /* zero on demand */
    struct capacity warm;
    struct ration decreases, switches_to_on_demand;
    bool leaves_on_demand; /* while it is UPDATING */
    bool protected;
    const char *ttl_attribute;     /* or NULL */
    const char *old_ttl_attribute; /* one that was turned off, and goes on deleting until `old_ttl_ends` */
    micros old_ttl_ends;
    int64_t stated_count; /* ItemCount, which is hours old */

    struct row **rows; /* by position */
    size_t row_count;

    struct stream *stream; /* the latest, on or off */
    struct policy *policy; /* likewise */
    struct description *description;
    struct settings *settings;
    struct table *older; /* every table that has ever been is on one list */
};

struct table *table_new(const char *name, struct origin creator);
struct table *newest_table(void);

/* The table that has this name or ARN, or NULL. */
struct table *table_find(const char *name);

/* The same, but the last to have had it will do. */
struct table *table_find_even_deleted(const char *name);

bool table_is(const struct table *table, const char *status);
struct table_index *table_find_index(struct table *table, const char *name);
const char *table_type_of(const struct table *table, const char *attribute);

/* Why this item cannot be under this key, or NULL. A missing attribute is no fault here. */
const char *table_key_fault(const struct table *table, const struct key_schema *key, const struct item *item);

bool table_has_key(const struct table *table, const struct key_schema *key, const struct item *item);

/* These take an item, or a key, that has the table's key. */
uint64_t table_position(const struct table *table, const struct item *item);
struct row *table_row(const struct table *table, const struct item *item); /* NULL if never written */
size_t table_row_after(const struct table *table, const struct item *item);

size_t table_row_from(const struct table *table, uint64_t position);

/* Accepts NULL. */
const struct item *row_item(const struct row *row);

/* Stores `item` under `key`, or deletes if it is NULL. A write that changes nothing leaves no trace. */
void table_store(struct table *table, const struct item *key, const struct item *item, struct origin by);

/* When a table with this TTL attribute may delete the item, or NEVER. */
micros item_expiry(const struct item *item, const char *ttl_attribute);

void table_set_ttl(struct table *table, const char *attribute);

#endif
