/* Names the one limit that holds a run back. Pure. */
#ifndef GSI_ENGINE_BOTTLENECK_H
#define GSI_ENGINE_BOTTLENECK_H

#include "dataio/pacer.h"

/* The reads or the writes of one table. */
struct gsi_paced_traffic {
    const struct gsi_pacer *pacer; /* with its strain up to date */
    const char *table;
    bool writes;
    bool is_held; /* by a write deadline, so its requests are not even sent */
};

/* Appends the limit, or returns false if the run waits for something else. List the writes first: while a
 * buffer fills, reads may be at their limit too. `cpu_share` is of the time that the loop was not waiting. */
bool gsi_bottleneck_name(const struct gsi_paced_traffic *traffic, size_t count, double cpu_share,
                         struct gsi_buf *out);

#endif
