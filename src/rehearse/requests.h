/* The commands that a rehearsal runs. Each names only scratch tables, and takes only those of the user's
 * options that say how to reach the service or what to check: no hook, no file, and no pace that was sized
 * for the real table. */
#ifndef GSI_REHEARSE_REQUESTS_H
#define GSI_REHEARSE_REQUESTS_H

#include "rehearse/context.h"

/* Each is new. */
struct gsi_request *gsi_rehearsal_apply(struct gsi_run *run);
/* Of the table in service: the new one once the rehearsal has reverted. */
struct gsi_request *gsi_rehearsal_cutover(struct gsi_run *run);
struct gsi_request *gsi_rehearsal_revert(struct gsi_run *run);

#endif
