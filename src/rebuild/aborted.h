/* How abort ends, also where an earlier run has done the work. */
#ifndef GSI_REBUILD_ABORTED_H
#define GSI_REBUILD_ABORTED_H

#include "engine/run.h"

/* The summary ends with `subject` and then `fate`. Returns true. */
bool gsi_abort_report(struct gsi_run *run, const char *subject, const char *fate);

/* Fails the task, since the state shows nothing to abort. */
bool gsi_abort_fail_absent(struct gsi_run *run);

/* For a record that says aborted. It succeeds unless a later rebuild, with other state, may be under way. */
extern const struct gsi_machine gsi_repeated_abort_machine;

#endif
