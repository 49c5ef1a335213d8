/* Looks up, again and again, the items on which a table's scan and an index's scan disagreed. */
#ifndef GSI_COMPARE_INDEX_SUSPECTS_H
#define GSI_COMPARE_INDEX_SUSPECTS_H

#include "compare/matcher.h"
#include "dataio/problem_list.h"
#include "dataio/scan.h"

/* While the application writes, `eligible` and `indexed` differ a little without anything being wrong. */
struct gsi_index_totals {
    uint64_t eligible;
    uint64_t sparse;
    struct gsi_problem_list invalid;
    uint64_t indexed;
    bool unreadable; /* the service cannot scan the index, so `missing` and `extra` are unknown */

    /* Items that were still missing or extra after several lookups. */
    struct gsi_problem_list missing;
    struct gsi_problem_list extra;
};

/* The indexes being counted. An entry's source key is the table's, and its target key the index's. */
struct gsi_counted_indexes {
    struct gsi_paced_table *paced;
    const struct gsi_index_list *list;
    struct gsi_index_totals *totals; /* by position in `list`, as are the keys */
    struct gsi_key *keys;
    struct gsi_key table_key;
    struct gsi_skimmer *skimmer;
};

/* One item's entries in two indexes must not cancel out. The factors are odd, so no bits are lost. */
static inline struct gsi_digest gsi_index_entry_id(struct gsi_digest table_key_id, uint32_t position)
{
    return (struct gsi_digest){table_key_id.low * (2 * position + 1), table_key_id.high * (2 * position + 1)};
}

struct gsi_index_suspects;

/* Borrows both. Takes the suspects from `matcher`, and adds those that persist to `missing` or `extra`. */
struct gsi_index_suspects *gsi_index_suspects_new(const struct gsi_counted_indexes *indexes,
                                                  struct gsi_matcher *matcher);
void gsi_index_suspects_free(struct gsi_index_suspects *suspects);

bool gsi_index_suspects_step(struct gsi_index_suspects *suspects);

#endif
