/* Measures a table by counting a slice of it, since ItemCount may be hours old, or 0 for a full table. */
#ifndef GSI_DATAIO_PROBE_H
#define GSI_DATAIO_PROBE_H

#include "dataio/paced_call.h"

/* It starts zeroed. */
struct gsi_probe {
    struct gsi_paced_call request;
    size_t level;
    uint64_t items_read;
    double most_spread_items; /* a generous bound on those under different keys; 0 if there is none */
};

/* Raises the table's `items` and `bytes`, and sets `measured`. Only `thorough` tells large from huge. */
bool gsi_probe_step(struct gsi_probe *probe, struct gsi_paced_table *paced, bool thorough);

/* A step that returns true once, having found out by consistent reads whether a table holds any item. */
bool gsi_probe_emptiness(struct gsi_probe *probe, struct gsi_client *client, const char *table, bool *empty);

void gsi_probe_free(struct gsi_probe *probe);

#endif
