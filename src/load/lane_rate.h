/* The pace of one segment's writes, which all go to one partition. Time is an input.
 *
 * A refusal slows it by a step, and a success speeds it by a smaller one. They balance where about one write
 * in eight is refused: just enough to keep a hot partition full. It starts zeroed, with no limit. */
#ifndef GSI_LOAD_LANE_RATE_H
#define GSI_LOAD_LANE_RATE_H

#include <stdbool.h>
#include <stdint.h>

struct gsi_lane_rate {
    double units_per_s; /* 0 for no limit */
    double next_ms;
    uint64_t refused_ms;
};

/* When the next write may go. */
static inline uint64_t gsi_lane_rate_ready_at(const struct gsi_lane_rate *rate)
{
    return rate->units_per_s > 0 ? (uint64_t)rate->next_ms : 0;
}

/* Notes a write. Returns the rate at which it went, for gsi_lane_rate_refused. */
uint16_t gsi_lane_rate_send(struct gsi_lane_rate *rate, uint32_t units, uint64_t now_ms);

void gsi_lane_rate_accepted(struct gsi_lane_rate *rate, uint32_t units, uint64_t now_ms);
void gsi_lane_rate_refused(struct gsi_lane_rate *rate, uint16_t sent_at_rate, uint64_t now_ms);

#endif
