/* What the two tables' policies may be: one table takes the application's writes, and there is a way back. */
#ifndef SIM_CHECK_FENCES_H
#define SIM_CHECK_FENCES_H

#include "seams/process.h"

/* Whether someone else has removed or changed a fence, in this migration or one before it. */
bool fences_were_tampered_with(void);

/* Whether add-gsi has closed the source for good. Someone may have tampered with that since. */
bool source_was_retired(void);

/* When someone did so, or NEVER. */
micros source_reopened_at(void);

/* The start of the last cutover's window, or NEVER. */
micros window_fell_at(void);

void fences_check_end(struct process *process);

/* For a run whose exit 0 stands: the target is in service if `handed_over`, and otherwise the source. */
void fences_check_closed_rebuild(const struct process *process, bool handed_over);

void fences_turn_around(void);

#endif
