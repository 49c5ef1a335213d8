/* Looks up, again and again, the items on which a table's scan and an index's scan disagreed. */
#ifndef GSI_COMPARE_INDEX_SUSPECTS_H
#define GSI_COMPARE_INDEX_SUSPECTS_H

#include "compare/sieve.h"
#include "dataio/problem_list.h"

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

struct gsi_index_suspects;

/* Borrows both. Adds those of the batch that persist to `missing` or `extra`. */
struct gsi_index_suspects *gsi_index_suspects_new(const struct gsi_counted_indexes *indexes,
                                                  const struct gsi_entry *batch, size_t count,
                                                  uint64_t time_limit_ms);
void gsi_index_suspects_free(struct gsi_index_suspects *suspects);

bool gsi_index_suspects_step(struct gsi_index_suspects *suspects);

#endif
