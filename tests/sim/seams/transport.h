/* The network between the runs and the service. It takes the place of net/http.c and net/multi.c, and opens
 * no socket. */
#ifndef SIM_SEAMS_TRANSPORT_H
#define SIM_SEAMS_TRANSPORT_H

#include "core/schedule.h"

/* A request that has not arrived by then never does. */
#define LATEST_LANDING MINUTE

void network_choose_faults(void);
void network_end_faults(void);

#endif
