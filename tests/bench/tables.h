/* Two tables over one data set: "source" holds every item, and "target" those that have arrived intact. */
#ifndef BENCH_TABLES_H
#define BENCH_TABLES_H

#include "item/item.h"
#include "shapes.h"

struct bucket {
    double units;
    double at_s;
};

struct table {
    const char *name;
    bool *holds; /* by item number */
    uint32_t count;
    char **updates; /* by item number: the members that an update added, or NULL */
    uint32_t update_count;
    bool has_new_key; /* sk and pk have changed places */
    uint32_t *order;  /* item numbers by the hash of their partition key, as a scan finds them */
};

/* The caller sets the first three members. */
struct tables {
    uint32_t items;
    double write_units; /* a second, or 0 for an on-demand table without a limit */
    double
        partition_write_units; /* a second, or 0; there is a partition for each thousand units of the table */

    struct data_set set;
    struct table source;
    struct table target;
    uint32_t *sizes; /* by body; the few bytes by which keys differ are ignored */
    struct gsi_skimmer *skimmer;
    size_t number_slot;
    struct gsi_buf expected;
    struct bucket bucket;
    struct bucket *partitions;
    uint32_t partition_count;

    uint64_t damaged;
    uint64_t accepted;
    uint64_t refused;
    double units_read; /* of the source */
    double units_written;
    double first_write_s;
    double last_write_s;
};

/* How the target starts. A stale one lacks STALE_ITEMS, evenly spread, or all if there are no more. */
enum target_kind { EMPTY_TARGET, COPIED_TARGET, STALE_TARGET, NEW_KEY_TARGET };
enum { STALE_ITEMS = 200000 };

/* False if there is no such shape. */
bool tables_init(struct tables *tables, const char *shape, enum target_kind kind);

static inline uint32_t tables_item_size(const struct tables *tables, uint32_t number)
{
    return tables->sizes[number % tables->set.body_count];
}

/* Places in `order`: where a segment starts, and what follows an item. */
uint32_t tables_segment_start(const struct tables *tables, const struct table *table, uint64_t segment,
                              uint64_t total);
uint32_t tables_place_after(const struct tables *tables, const struct table *table, uint32_t number);

void tables_add_item(const struct tables *tables, const struct table *table, uint32_t number,
                     struct gsi_buf *out);

/* Reads an item and tells which it is. False, counting it as damaged, if it is none of the data set. */
bool tables_recognise(struct tables *tables, struct gsi_reader *reader, uint32_t *number);

/* Charges a write of this item and returns its units, or 0 if there is no capacity for it now. */
uint32_t tables_admit(struct tables *tables, uint32_t number);

#endif
