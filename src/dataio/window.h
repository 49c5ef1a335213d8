/* How many requests to keep in flight. It grows while that costs no latency, and shrinks when requests only
 * queue, so a distant Region gets hundreds of connections and a busy local server a few. */
#ifndef GSI_DATAIO_WINDOW_H
#define GSI_DATAIO_WINDOW_H

#include <stdbool.h>
#include <stdint.h>

struct gsi_window {
    unsigned size;
    unsigned smallest;
    unsigned largest;
    bool filled; /* set by the owner when the window held back a request */

    double unqueued_us; /* the mean latency when requests did not wait for each other */
    double total_us;
    unsigned replies;
};

struct gsi_window gsi_window_of(unsigned smallest, unsigned largest);

/* Takes the latency of one successful request, and the shortest round trip that the route has shown. */
void gsi_window_learn(struct gsi_window *window, uint64_t latency_us, uint64_t round_trip_us);

#endif
