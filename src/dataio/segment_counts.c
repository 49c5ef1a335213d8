#include "dataio/segment_counts.h"

#include <math.h>

/* Below this relative standard error, the estimate is used as it is. */
static const double TRUSTED_ERROR = 0.1;

void gsi_segment_counts_add(struct gsi_segment_counts *counts, unsigned lane, uint64_t items)
{
    counts->squares += (double)items * (double)(items + 2 * counts->lane_items[lane]);
    counts->lane_items[lane] += items;
    counts->items += items;
}

static double unfinished_items(const struct gsi_segment_counts *counts)
{
    double items = 0;
    for (unsigned i = 0; i < GSI_LANES_MAX; i++)
        items += (double)counts->lane_items[i];
    return items;
}

/* A segment that is partly read counts as no smaller than the finished ones. */
static double scale_up(const struct gsi_segment_counts *counts, const struct gsi_segments *segments,
                       double at_least)
{
    unsigned finished = segments->opened;
    for (unsigned i = 0; i < GSI_LANES_MAX; i++)
        finished -= segments->lanes[i].open;
    double finished_items = (double)counts->items - unfinished_items(counts);
    double items = finished_items;
    for (unsigned i = 0; i < GSI_LANES_MAX; i++)
        if (segments->lanes[i].open)
            items += fmax((double)counts->lane_items[i], finished_items / GSI_MAX(finished, 1));
    return fmax(items * segments->count / segments->opened, finished ? 0 : at_least);
}

/* A partition key's items share a segment, so large collections make segments uneven, and leave some of them
 * partly read. The sample is then a worse measure than an ItemCount that it cannot rule out. */
double gsi_estimate_items(const struct gsi_segment_counts *counts, const struct gsi_segments *segments,
                          double at_least, double item_count, bool *rough)
{
    double estimate = scale_up(counts, segments, at_least);
    double seen = fmax((double)counts->items, 1);
    double relative_error = sqrt(fmax(0, counts->squares / (seen * seen) - 1.0 / segments->opened));
    bool mostly_cut_short = unfinished_items(counts) > seen / 2;
    bool is_trusted = relative_error < TRUSTED_ERROR && !mostly_cut_short;
    double margin = 1 + 3 * fmax(relative_error, TRUSTED_ERROR);
    bool rules_out_count =
        item_count < fmax(seen, estimate / margin) || (item_count > estimate * margin && !mostly_cut_short);
    *rough = !is_trusted && rules_out_count;
    return is_trusted || rules_out_count ? estimate : item_count;
}
