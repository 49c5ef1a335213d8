/* Looks up, again and again, the items on which a table's scan and an index's scan disagreed. */
#ifndef GSI_COMPARE_INDEX_SUSPECTS_H
#define GSI_COMPARE_INDEX_SUSPECTS_H

#include "compare/index_count.h"
#include "dataio/spill.h"

/* An entry that the table's scan calls for, or that the index's scan saw. */
struct gsi_index_entry {
    size_t position; /* of the index */
    bool in_index;
    struct gsi_span table_key; /* set by unpacking; both as requests spell them */
    struct gsi_span index_key;
};

/* Appends the entry as a spill's payload. */
void gsi_index_entry_pack(struct gsi_index_entry entry, const struct gsi_key *table_key,
                          const struct gsi_key *index_key, const struct gsi_item *item, struct gsi_buf *out);
struct gsi_index_entry gsi_index_entry_unpack(struct gsi_span packed);

struct gsi_index_suspects;

/* Borrows all three. What persists is added to `missing` or `extra` of the index's tally. */
struct gsi_index_suspects *gsi_index_suspects_new(struct gsi_paced_table *paced,
                                                  const struct gsi_index_list *indexes,
                                                  struct gsi_index_totals *totals);
void gsi_index_suspects_free(struct gsi_index_suspects *suspects);

/* Before the first step: an entry that only one of the two scans had. */
void gsi_index_suspects_add(struct gsi_index_suspects *suspects, struct gsi_span packed);

/* A step: whether more may be added now (gsi_spill_is_ready). */
bool gsi_index_suspects_is_ready(struct gsi_index_suspects *suspects);

bool gsi_index_suspects_step(struct gsi_index_suspects *suspects);

#endif
