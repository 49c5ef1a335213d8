/* The end of a rebuild, once nothing is left to prove. */
#ifndef GSI_REBUILD_HANDOVER_H
#define GSI_REBUILD_HANDOVER_H

#include "rebuild/context.h"

/* A step: adds whatever capacity the source has gained, so that a cutover has little of that left to do. */
bool gsi_handover_add_capacity(struct gsi_run *run);

/* The last point at which --hook or a pause can hold a cutover back. gsi_handover_prepare_flow starts with
 * it. */
extern const struct gsi_phase gsi_handover_gate_flow[];

/* Gives the target the source's capacity, and the settings that leave the rebuild abortable. */
extern const struct gsi_phase gsi_handover_prepare_flow[];

/* Phases that lead to GSI_STAGE_CUTTING_OVER. From then on add-gsi writes no item to the target. */
bool gsi_handover_begin_proved(struct gsi_run *run);
bool gsi_handover_begin_unproved(struct gsi_run *run);

/* From that stage to GSI_STAGE_DONE. */
extern const struct gsi_phase gsi_handover_flow[];

/* The phase that runs the command of --switch. */
bool gsi_handover_switch(struct gsi_run *run);

#endif
