/* The route of a rehearsal: apply, cutover, revert and the cutover back, as ordinary runs under a live
 * application. */
#ifndef GSI_REHEARSE_ROUTE_H
#define GSI_REHEARSE_ROUTE_H

#include "rehearse/context.h"

/* Lists the checks that the rehearsal's route has. */
void gsi_route_list_checks(struct gsi_rehearsal *rehearsal);

/* A command that fails ends the route, and is left in `route_error`: the task goes on. */
extern const struct gsi_phase gsi_rehearsed_route_flow[];

#endif
