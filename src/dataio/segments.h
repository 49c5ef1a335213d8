/* Which segments of a scan are done, open and still to come. Pure.
 *
 * Segments open in bit-reversed order, so those open at any time lie evenly over the hash range, and with it
 * over the partitions. A lane is the place of one open segment. */
#ifndef GSI_DATAIO_SEGMENTS_H
#define GSI_DATAIO_SEGMENTS_H

#include "base/json.h"

enum { GSI_LANES_MAX = 256 };

/* Worker `index` of `count`; zeroed for the whole table. */
struct gsi_worker_share {
    unsigned index;
    unsigned count;
};

struct gsi_lane {
    bool open;
    unsigned position;     /* in the order of opening */
    struct gsi_buf cursor; /* the key to go on after; empty at the start */
};

struct gsi_segments {
    unsigned count; /* in this worker's share, a power of two; 0 until chosen */
    unsigned opened;
    struct gsi_worker_share share;
    struct gsi_lane lanes[GSI_LANES_MAX];
};

/* The number of segments for a table of this size. Each costs a read unit, however empty. */
unsigned gsi_segments_for(double items, double bytes, double read_units_per_s);

/* The smallest power of two that is not less than `wanted`, up to `most`, which must be a power of two. */
unsigned gsi_power_of_two(double wanted, unsigned most);

/* Opens the next segment in a free lane. False if no segment is left. */
bool gsi_segments_open(struct gsi_segments *segments, struct gsi_lane *lane);

/* Appends the Segment and TotalSegments members for a lane, each with a comma before it. */
void gsi_segments_add_members(const struct gsi_segments *segments, const struct gsi_lane *lane,
                              struct gsi_buf *out);

/* A new checkpoint, to which the caller adds each open lane. */
json_t *gsi_segments_save(const struct gsi_segments *segments);

/* Adds a lane. `room` is the bytes left for cursors: a segment whose cursor does not fit will start over,
 * and `room` is then 0. */
void gsi_segments_save_lane(json_t *saved, const struct gsi_lane *lane, struct gsi_span cursor, size_t *room);

/* False if `saved` is not a checkpoint. */
bool gsi_segments_load(struct gsi_segments *segments, const json_t *saved);

void gsi_segments_free(struct gsi_segments *segments);

#endif
