/* Finding the name that a misspelt one was meant to be. */
#ifndef GSI_BASE_NEAREST_H
#define GSI_BASE_NEAREST_H

#include <stddef.h>

/* Set `typed`, leave the rest zeroed, and offer each candidate. */
struct gsi_nearest {
    const char *typed;
    const char *name; /* the closest so far, borrowed; NULL while none is close enough to suggest */
    size_t distance;  /* to `name`: letters added, removed, replaced or swapped, whatever their case */
};

/* If several candidates are equally close, the first is kept. */
void gsi_nearest_offer(struct gsi_nearest *nearest, const char *candidate);

#endif
