/* Finds the entries on which two collections disagree, in whatever order they come, in bounded memory.
 *
 * A first pass adds each expected entry's digest to a bucket chosen by its id, and subtracts each actual
 * entry's. If every bucket ends at zero, the collections are equal. Otherwise the entries are listed and
 * paired by id: all of them during the first pass if they fit in memory, or else those of the uneven buckets
 * during a second. */
#ifndef GSI_COMPARE_MATCHER_H
#define GSI_COMPARE_MATCHER_H

#include "dataio/item_keys.h"
#include "dataio/spill.h"

/* An item of a table, or of an index. */
struct gsi_entry {
    struct gsi_digest digest;
    uint32_t expiry_s; /* from when its table may delete it, if it is a table's item */
    uint16_t position; /* of the index, if it is an index's entry */
    bool expected;     /* it comes from the source, or from the index's table */
    bool alone;        /* set when it is taken: no other entry has its id */
    struct gsi_item_keys keys;
};

struct gsi_matcher {
    struct gsi_task *task;
    struct gsi_digest *sums;
    size_t buckets; /* a power of two */
    bool second_pass;
    struct gsi_spill *listed; /* NULL if the first pass lists nothing, and once all have been taken */
    struct gsi_buf record;
    struct gsi_spill_group group;
    size_t group_left; /* payloads of `group` that are still to be taken */
};

/* Unless the entries `may_fit` in memory, the first pass does not try to list them. */
struct gsi_matcher gsi_matcher_of(struct gsi_task *task, size_t buckets, bool may_fit);
void gsi_matcher_free(struct gsi_matcher *matcher);

static inline size_t gsi_matcher_bucket(const struct gsi_matcher *matcher, struct gsi_digest id)
{
    return id.low & (matcher->buckets - 1);
}

/* Takes an entry in either pass. True if the caller is to fill in its keys and list it. */
bool gsi_matcher_add(struct gsi_matcher *matcher, struct gsi_digest id, const struct gsi_entry *entry);
void gsi_matcher_list(struct gsi_matcher *matcher, struct gsi_digest id, const struct gsi_entry *entry);

/* Ends a pass. True if all entries must be added again. */
bool gsi_matcher_needs_another_pass(struct gsi_matcher *matcher);

/* The next listed entry that has no equal counterpart, lent until the next call. False at the end,
 * and when the loop is due a turn. */
bool gsi_matcher_take(struct gsi_matcher *matcher, struct gsi_entry *entry);

#endif
