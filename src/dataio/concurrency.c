#include "dataio/concurrency.h"

#include "base/memory.h"

enum {
    DISTANT_US = 20000,
    /* Our own CPU time for a request. More requests than fit into one round trip would only queue here. */
    REQUEST_US = 25,
};

static const double GROW_BELOW = 1.5;
static const double SHRINK_ABOVE = 3;

struct gsi_concurrency gsi_concurrency_of(unsigned smallest, unsigned largest)
{
    return (struct gsi_concurrency){.size = smallest, .smallest = smallest, .largest = largest};
}

void gsi_concurrency_learn(struct gsi_concurrency *concurrency, uint64_t latency_us, uint64_t round_trip_us)
{
    concurrency->total_us += (double)latency_us;
    if (++concurrency->replies < concurrency->size)
        return;
    double mean_us = concurrency->total_us / concurrency->replies;
    /* Measuring afresh at the smallest size lets it follow a lasting change in the route or the
     * items. */
    if (concurrency->size == concurrency->smallest || mean_us < concurrency->unqueued_us)
        concurrency->unqueued_us = mean_us;

    if (mean_us > concurrency->unqueued_us * SHRINK_ABOVE)
        concurrency->size = GSI_MAX(concurrency->size * 3 / 4, concurrency->smallest);
    else if (concurrency->filled && mean_us < concurrency->unqueued_us * GROW_BELOW)
        concurrency->size *= round_trip_us > DISTANT_US ? 4 : 2;
    uint64_t useful = GSI_CLAMP(round_trip_us / REQUEST_US, concurrency->smallest, concurrency->largest);
    concurrency->size = (unsigned)GSI_MIN(concurrency->size, useful);
    concurrency->filled = false;
    concurrency->total_us = 0;
    concurrency->replies = 0;
}
