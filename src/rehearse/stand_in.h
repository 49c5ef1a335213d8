/* The scratch table that stands in for the real one: its schema and settings, with little capacity, and with
 * nothing that would reach the real one's consumers or keep it from being deleted. */
#ifndef GSI_REHEARSE_STAND_IN_H
#define GSI_REHEARSE_STAND_IN_H

#include "rehearse/context.h"

/* Of a provisioned stand-in and each of its GSIs. Auto scaling and --load-wcu may double them. */
enum { GSI_STAND_IN_READ_UNITS = 20, GSI_STAND_IN_WRITE_UNITS = 15 };

/* Creates it as the rehearsal's `old` table, fills it, and gives it its settings. */
extern const struct gsi_phase gsi_stand_in_flow[];

#endif
