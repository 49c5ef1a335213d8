/* The benchmark's data sets. Item number N is its key, pk (S) and sk (N, equal to N), and then one of a few
 * prepared bodies, so that a table of any size takes little memory and no time to make. */
#ifndef BENCH_SHAPES_H
#define BENCH_SHAPES_H

#include <stdint.h>

#include "base/buf.h"

struct data_set {
    uint64_t items_per_partition_key;
    size_t key_padding;
    size_t body_count;
    struct gsi_buf *bodies; /* each from the comma after the key to the closing brace */
};

/* NULL after the last. */
const char *shape_name(size_t index);

/* False if there is no such shape. */
bool data_set_init(struct data_set *set, const char *shape);
void data_set_free(struct data_set *set);

/* Appends the opening brace and the key's members. */
void data_set_add_key(const struct data_set *set, uint64_t number, struct gsi_buf *out);
void data_set_add_item(const struct data_set *set, uint64_t number, struct gsi_buf *out);

static inline struct gsi_span data_set_body(const struct data_set *set, uint64_t number)
{
    return gsi_buf_span(&set->bodies[number % set->body_count]);
}

/* Spreads numbers evenly and without a pattern; SplitMix64's last step. */
static inline uint64_t scatter(uint64_t x)
{
    x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
    return x ^ x >> 31;
}

#endif
