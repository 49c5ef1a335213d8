/* Where rehearsals are recorded. Each that is running holds the lease of one of the table's few records, so
 * one that can be acquired, and is not empty, is what a killed rehearsal left. */
#ifndef GSI_REHEARSE_SLOTS_H
#define GSI_REHEARSE_SLOTS_H

#include "rehearse/context.h"

/* Removes what earlier rehearsals of the table left, and ends with an empty record held as run->record. */
extern const struct gsi_phase gsi_slots_claim_flow[];

#endif
