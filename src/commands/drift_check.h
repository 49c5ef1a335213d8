/* plan --check: the verdict on a table. It rests on the description, so it stands even if no plan can. */
#ifndef GSI_COMMANDS_DRIFT_CHECK_H
#define GSI_COMMANDS_DRIFT_CHECK_H

#include "engine/run.h"

/* Zeroed, the table has not been found to differ. */
struct gsi_drift_check {
    size_t differences;
    char parts[512]; /* the key and the indexes that differ, as a list for a message */
};

/* Puts the differences in the report. Without --check, a plan only notes the indexes that its file lacks. */
void gsi_drift_check_compare(struct gsi_drift_check *check, struct gsi_run *run);

/* Fails the task with GSI_E_PENDING, for a table that differs and has been planned. */
bool gsi_drift_check_fail(const struct gsi_drift_check *check, struct gsi_run *run);

/* At the end of the run: makes GSI_E_PENDING of a missing table, and of a difference that has no plan. */
void gsi_drift_check_conclude(const struct gsi_drift_check *check, struct gsi_run *run);

#endif
