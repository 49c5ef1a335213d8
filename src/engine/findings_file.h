/* --findings: every key of the report's findings, as JSON lines. The keys wait in the task's spool, and the
 * file is written at the end, so it never holds a key that a later pass has cleared. */
#ifndef GSI_ENGINE_FINDINGS_FILE_H
#define GSI_ENGINE_FINDINGS_FILE_H

#include "engine/run.h"

/* Both do nothing without the option. */

/* Removes an earlier run's file, and sets task.spool. Fails the task rather than remove any other file. */
void gsi_findings_file_begin(struct gsi_run *run);

/* Once the report is complete. A failed write is added to it, and to `outcome` unless that is a verdict. */
void gsi_findings_file_end(struct gsi_run *run, struct gsi_error *outcome);

#endif
