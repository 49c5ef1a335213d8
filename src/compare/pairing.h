/* The merges of all the segments that two scans have open, and whether the tables seem to hash alike. Pure.
 *
 * DynamoDB does not promise that one key falls into the same segment of two tables, nor at the same place in
 * it. Until the pairs so far have shown that, a single may have a twin anywhere. */
#ifndef GSI_COMPARE_PAIRING_H
#define GSI_COMPARE_PAIRING_H

#include "base/json.h"
#include "compare/merge.h"

struct gsi_pairing_segment {
    unsigned position;
    uint32_t last_partition; /* of a pair */
    struct gsi_merge merge;
};

/* It starts zeroed, but for the first two. */
struct gsi_pairing {
    bool hurried;         /* a stalled segment may not wait for further pages */
    unsigned larger_side; /* the likelier to have a long run of singles */
    bool trusted;         /* its owner takes the tables to hash alike */
    bool begins_unsure;   /* a segment had given up entries when the checkpoint was taken */
    uint64_t partitions;  /* in which entries have met, until it is trusted */
    uint64_t singles[2];  /* likewise, by side */

    struct gsi_pairing_segment *segments;
    size_t count;
    size_t current;
};

/* See gsi_merge_add. */
void gsi_pairing_add(struct gsi_pairing *pairing, unsigned position, unsigned side,
                     struct gsi_entry_queue *page, struct gsi_span cursor, bool ends_segment);

/* gsi_merge_next, of any segment. */
unsigned gsi_pairing_next(struct gsi_pairing *pairing, struct gsi_entry entries[2]);

/* Whether a side's next page of an open segment is needed now. It keeps the two sides level. */
bool gsi_pairing_wants(const struct gsi_pairing *pairing, unsigned position, unsigned side);

/* Whether it has had a page of this side of the segment, and the segment is not finished. If so, and `cursor`
 * is given, appends the side's gsi_merge_cursor. */
bool gsi_pairing_holds(const struct gsi_pairing *pairing, unsigned position, unsigned side,
                       struct gsi_buf *cursor);

/* Whether so many entries have met, and so few not, that chance is ruled out. */
bool gsi_pairing_seems_alike(const struct gsi_pairing *pairing);

/* After a whole pass: whether no single can have had a twin, since one side had none. */
static inline bool gsi_pairing_was_one_sided(const struct gsi_pairing *pairing)
{
    return !pairing->singles[GSI_EXPECTED] || !pairing->singles[GSI_ACTUAL];
}

json_t *gsi_pairing_save(const struct gsi_pairing *pairing);
/* Adds the evidence to what it has. */
void gsi_pairing_load(struct gsi_pairing *pairing, const json_t *saved);

void gsi_pairing_free(struct gsi_pairing *pairing);

#endif
