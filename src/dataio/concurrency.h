/* How many requests to keep in flight. It grows while that costs no latency, and shrinks when requests only
 * queue, so a distant Region gets hundreds of connections and a busy local server a few. */
#ifndef GSI_DATAIO_CONCURRENCY_H
#define GSI_DATAIO_CONCURRENCY_H

#include <stdbool.h>
#include <stdint.h>

struct gsi_concurrency {
    unsigned size;
    unsigned smallest;
    unsigned largest;
    bool filled; /* set by the owner when the size held back a request */

    double unqueued_us; /* the mean latency when requests did not wait for each other */
    double total_us;
    unsigned replies;
};

struct gsi_concurrency gsi_concurrency_of(unsigned smallest, unsigned largest);

/* Takes the latency of one successful request, and the shortest round trip that the route has shown. */
void gsi_concurrency_learn(struct gsi_concurrency *concurrency, uint64_t latency_us, uint64_t round_trip_us);

#endif
