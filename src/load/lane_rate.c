#include "load/lane_rate.h"

#include <math.h>

#include "table/throughput.h"

enum {
    SLOWEST_UNITS_PER_S = 2,
    SLACK_MS = 50, /* writes may run this far ahead of the pace */
    CALM_MS = 1000,
};

static const double SLOWING = 0.98;
static const double SPEEDING = 1.003;
static const double DEEPEST_CUT = 0.6;

uint16_t gsi_lane_rate_send(struct gsi_lane_rate *rate, uint32_t units, uint64_t now_ms)
{
    if (rate->units_per_s == 0)
        return GSI_PARTITION_WRITES_PER_S;
    rate->next_ms = fmax(rate->next_ms, (double)now_ms - SLACK_MS) + units * 1000.0 / rate->units_per_s;
    return (uint16_t)rate->units_per_s;
}

void gsi_lane_rate_accepted(struct gsi_lane_rate *rate, uint32_t units, uint64_t now_ms)
{
    if (rate->units_per_s == 0)
        return;
    rate->units_per_s *= SPEEDING;
    /* Without refusals for a while, the partition has room again: the rate nearly triples each second. */
    if (now_ms - rate->refused_ms > CALM_MS)
        rate->units_per_s += units;
    if (rate->units_per_s > 2 * GSI_PARTITION_WRITES_PER_S)
        rate->units_per_s = 0;
}

void gsi_lane_rate_refused(struct gsi_lane_rate *rate, uint16_t sent_at_rate, uint64_t now_ms)
{
    /* Hundreds of writes may have been sent at one rate, so their refusals together cut it only so far. */
    double least = fmax(sent_at_rate * DEEPEST_CUT, SLOWEST_UNITS_PER_S);
    double present = rate->units_per_s > 0 ? rate->units_per_s : GSI_PARTITION_WRITES_PER_S;
    rate->units_per_s = fmax(present * SLOWING, fmin(present, least));
    rate->refused_ms = now_ms;
}
