/* Proves new GSIs against their live table: each item that can be in an index is in it, and no other. */
#ifndef GSI_COMPARE_INDEX_COUNT_H
#define GSI_COMPARE_INDEX_COUNT_H

#include "compare/index_suspects.h"

struct gsi_index_count;

/* Borrows the first two. `resume` is a gsi_index_count_checkpoint, or NULL; one of other indexes is ignored.
 */
struct gsi_index_count *gsi_index_count_new(struct gsi_paced_table *paced,
                                            const struct gsi_index_list *indexes, const json_t *resume,
                                            uint64_t time_limit_ms);
void gsi_index_count_free(struct gsi_index_count *count);

/* Stays true once complete. */
bool gsi_index_count_step(struct gsi_index_count *count);

/* A new value, or NULL if there is nothing to save. */
json_t *gsi_index_count_checkpoint(struct gsi_index_count *count);

/* By position in `indexes`; final once the step is complete. */
const struct gsi_index_totals *gsi_index_count_totals(const struct gsi_index_count *count, size_t position);

/* Sets the items read and expected, of the table and the indexes together. */
void gsi_index_count_progress(const struct gsi_index_count *count, struct gsi_progress *progress);

#endif
