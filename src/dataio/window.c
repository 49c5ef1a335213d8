#include "dataio/window.h"

#include "base/memory.h"

enum {
    DISTANT_US = 20000,
    /* Our own CPU time for a request. More requests than fit into one round trip would only queue here. */
    REQUEST_US = 25,
};

static const double GROW_BELOW = 1.5;
static const double SHRINK_ABOVE = 3;

struct gsi_window gsi_window_of(unsigned smallest, unsigned largest)
{
    return (struct gsi_window){.size = smallest, .smallest = smallest, .largest = largest};
}

void gsi_window_learn(struct gsi_window *window, uint64_t latency_us, uint64_t round_trip_us)
{
    window->total_us += (double)latency_us;
    if (++window->replies < window->size)
        return;
    double mean_us = window->total_us / window->replies;
    /* Measuring afresh at the smallest size lets the window follow a lasting change in the route or the
     * items. */
    if (window->size == window->smallest || mean_us < window->unqueued_us)
        window->unqueued_us = mean_us;

    if (mean_us > window->unqueued_us * SHRINK_ABOVE)
        window->size = GSI_MAX(window->size * 3 / 4, window->smallest);
    else if (window->filled && mean_us < window->unqueued_us * GROW_BELOW)
        window->size *= round_trip_us > DISTANT_US ? 4 : 2;
    uint64_t useful = GSI_CLAMP(round_trip_us / REQUEST_US, window->smallest, window->largest);
    window->size = (unsigned)GSI_MIN(window->size, useful);
    window->filled = false;
    window->total_us = 0;
    window->replies = 0;
}
