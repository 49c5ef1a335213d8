/* The items that a scan has found in each segment, and from those an estimate for the whole table. Pure. */
#ifndef GSI_DATAIO_SEGMENT_COUNTS_H
#define GSI_DATAIO_SEGMENT_COUNTS_H

#include "dataio/segments.h"

/* It starts zeroed. */
struct gsi_segment_counts {
    uint64_t items;
    uint64_t lane_items[GSI_LANES_MAX]; /* of each open segment; the owner zeroes one that it closes */
    double squares;                     /* the sum of each segment's items squared, for the variance */
};

void gsi_segment_counts_add(struct gsi_segment_counts *counts, unsigned lane, uint64_t items);

/* The table's items, once a segment has been opened. Until one is finished, that is `at_least` or more.
 * Where the segments are too uneven to tell, it is DescribeTable's `item_count`; if they rule that out too,
 * `*rough` is set. */
double gsi_estimate_items(const struct gsi_segment_counts *counts, const struct gsi_segments *segments,
                          double at_least, double item_count, bool *rough);

#endif
