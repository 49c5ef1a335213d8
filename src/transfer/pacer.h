/* A token bucket that backs off when the table throttles, and recovers gradually. Time is an input. */
#ifndef GSI_TRANSFER_PACER_H
#define GSI_TRANSFER_PACER_H

#include "transfer/budget.h"

struct gsi_pacer {
    struct gsi_budget budget;
    double used; /* units so far */
};

#endif
