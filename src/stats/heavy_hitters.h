/* Finds the most frequent value of a stream in fixed memory (Misra and Gries). It starts zeroed. */
#ifndef GSI_STATS_HEAVY_HITTERS_H
#define GSI_STATS_HEAVY_HITTERS_H

#include "item/item.h"

/* A value that makes up more than one in this many always keeps its slot. */
enum { GSI_HEAVY_HITTER_SLOTS = 32 };

struct gsi_heavy_hitter {
    uint64_t hits;        /* since it took its slot: never more than its true count */
    struct gsi_buf label; /* the caller's; emptied when the slot goes to another value */
};

struct gsi_heavy_hitters {
    uint64_t ids[GSI_HEAVY_HITTER_SLOTS];
    uint64_t weights[GSI_HEAVY_HITTER_SLOTS]; /* 0 for a free slot */
    struct gsi_heavy_hitter candidates[GSI_HEAVY_HITTER_SLOTS];
};

/* The value's candidate, or NULL if it got no slot. */
struct gsi_heavy_hitter *gsi_heavy_hitters_add(struct gsi_heavy_hitters *hitters, struct gsi_digest id);

/* The candidate with the most hits, which are 0 if nothing was added. */
const struct gsi_heavy_hitter *gsi_heavy_hitters_top(const struct gsi_heavy_hitters *hitters);

void gsi_heavy_hitters_free(struct gsi_heavy_hitters *hitters);

#endif
