/* Measures a table by counting a slice of it, since ItemCount may be hours old, or 0 for a full table. */
#ifndef GSI_DATAIO_PROBE_H
#define GSI_DATAIO_PROBE_H

#include "dataio/paced_call.h"

/* It starts zeroed. */
struct gsi_probe {
    struct gsi_paced_call request;
    size_t level; /* the higher, the thinner the slice */
    uint64_t items_read;
    double most_partition_keys; /* a generous bound on the table's partition keys; 0 if none is known */
};

/* A step that raises the table's `items` and `bytes`, and sets `measured`. Unless it is `thorough` it sends
 * one request, which gives only a lower bound for a large table. */
bool gsi_probe_step(struct gsi_probe *probe, struct gsi_paced_table *paced, bool thorough);

/* A step that returns true once, having found out by consistent reads whether a table holds any item. */
bool gsi_probe_emptiness(struct gsi_probe *probe, struct gsi_client *client, const char *table, bool *empty);

void gsi_probe_free(struct gsi_probe *probe);

#endif
