/* Reads a sample of a table, or all of it, into item statistics. */
#ifndef GSI_STATS_ITEM_SAMPLER_H
#define GSI_STATS_ITEM_SAMPLER_H

#include "dataio/scan.h"
#include "stats/item_stats.h"

enum gsi_sample_depth {
    GSI_SAMPLE_FEW,
    GSI_SAMPLE_SOME,
    GSI_SAMPLE_ALL,
    GSI_SAMPLE_UNIQUE, /* all, and whether two items have the same new key */
};

struct gsi_item_sampler;

/* Borrows both. */
struct gsi_item_sampler *gsi_item_sampler_new(struct gsi_paced_table *paced, struct gsi_item_stats *stats,
                                              enum gsi_sample_depth depth);
/* Before the first step: a sample is cut short so that it leaves most of a time limit to other work, and a
 * look at all items goes on from `saved`, if that is a checkpoint of the same statistics. */
void gsi_item_sampler_limit(struct gsi_item_sampler *sampler, uint64_t time_limit_ms, const json_t *saved);

/* A new value; NULL if the keys are too long to save. */
json_t *gsi_item_sampler_checkpoint(const struct gsi_item_sampler *sampler);

void gsi_item_sampler_free(struct gsi_item_sampler *sampler);

/* Stays true once complete. */
bool gsi_item_sampler_step(struct gsi_item_sampler *sampler);

/* A look at a few items, for what marks most of a table's if it marks any, such as signatures. It starts
 * zeroed. */
struct gsi_item_peek {
    struct gsi_item_stats *stats;
    struct gsi_item_sampler *sampler;
};

/* Stays true once complete. Borrows `paced`. */
bool gsi_item_peek_step(struct gsi_item_peek *peek, struct gsi_paced_table *paced);
void gsi_item_peek_free(struct gsi_item_peek *peek);

#endif
