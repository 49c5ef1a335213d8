/* Finds where two collections disagree, in whatever order their entries come, in fixed memory. Pure.
 *
 * Each expected entry's digest is added to a bucket chosen by its id, and each actual entry's is subtracted.
 * If every bucket ends at zero, the collections are equal. Otherwise the uneven buckets become a filter for
 * another pass, which has buckets of its own, chosen independently. Sums of parts can be added together. */
#ifndef GSI_COMPARE_BUCKETS_H
#define GSI_COMPARE_BUCKETS_H

#include "base/json.h"
#include "compare/entry.h"

enum {
    GSI_SAVED_BUCKETS = 8192,
    GSI_BUCKETS_MAX = 1024 * 1024,
    GSI_FILTERS_MAX = 8,
};

struct gsi_bucket_filter {
    uint64_t *bits; /* set for an uneven bucket */
    size_t buckets;
    double share; /* of the bits that are set */
};

struct gsi_buckets {
    uint64_t *sums;
    size_t count; /* a power of two, at least 64 */
    struct gsi_bucket_filter filters[GSI_FILTERS_MAX];
    unsigned passes; /* that have ended, each of which left a filter */
};

struct gsi_buckets gsi_buckets_of(size_t count);
void gsi_buckets_free(struct gsi_buckets *buckets);

/* Whether every earlier pass left this id in doubt. */
bool gsi_buckets_admit(const struct gsi_buckets *buckets, struct gsi_digest id);

void gsi_buckets_add(struct gsi_buckets *buckets, const struct gsi_entry *entry);
bool gsi_buckets_are_even(const struct gsi_buckets *buckets);
void gsi_buckets_clear(struct gsi_buckets *buckets);

/* Makes the sums a filter, and clears them. There must have been fewer than GSI_FILTERS_MAX passes. */
void gsi_buckets_end_pass(struct gsi_buckets *buckets);

/* The share of all ids that it admits. */
double gsi_buckets_admitted_share(const struct gsi_buckets *buckets);

/* Sets the members "buckets" and "filters". Sums fold into GSI_SAVED_BUCKETS, but filters do not: false if
 * one has more. */
bool gsi_buckets_save(const struct gsi_buckets *buckets, json_t *saved);

/* Adds saved sums to its own, which fold to the smaller number of buckets, and takes any filters. False if
 * they are damaged. */
bool gsi_buckets_load(struct gsi_buckets *buckets, const json_t *saved);

#endif
