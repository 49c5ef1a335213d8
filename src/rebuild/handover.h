/* The end of a rebuild, once nothing is left to prove: phases for cutover, and for an offline apply. */
#ifndef GSI_REBUILD_HANDOVER_H
#define GSI_REBUILD_HANDOVER_H

#include "rebuild/work.h"

/* From here on the tool writes no item to the target. */
bool gsi_handover_begin(struct gsi_run *run);
bool gsi_handover_end_stream(struct gsi_run *run);
bool gsi_handover_end_watch(struct gsi_run *run);
bool gsi_handover_carry_settings(struct gsi_run *run);
/* Lets other changes be made to the target. */
bool gsi_handover_free_target(struct gsi_run *run);
bool gsi_handover_finish(struct gsi_run *run);

#endif
