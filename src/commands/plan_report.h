/* Puts run->plan into the report, as the page that a change is approved from. */
#ifndef GSI_COMMANDS_PLAN_REPORT_H
#define GSI_COMMANDS_PLAN_REPORT_H

#include "plan/context.h"
#include "rebuild/admission.h"

/* Reports what needs no plan, so that an early refusal has it too. */
void gsi_plan_report_begin(struct gsi_run *run);

/* How apply checks the items for this plan. */
enum gsi_check_items gsi_plan_report_checks(const struct gsi_run *run, enum gsi_resume_status resume);

/* All but the members that are for plan/hazards.h. `saved` is the state of the table's rebuild. */
struct gsi_plan_context gsi_plan_report_context(const struct gsi_run *run, enum gsi_resume_status resume,
                                                const struct gsi_rebuild_state *saved);

/* Where rebuilds are looked up. */
const char *gsi_plan_report_rebuild_state(const struct gsi_run *run);

/* Fills in the report. Fails the task if a finding refuses the run, or if a key type is still open. */
bool gsi_plan_report_make(struct gsi_run *run, const struct gsi_plan_context *context,
                          enum gsi_resume_status resume);

/* For when the run begins: takes out what its own result will settle. */
void gsi_plan_report_drop_doubts(struct gsi_run *run);

/* Whether apply would count any index, as it may even of a table that is as wanted. */
bool gsi_plan_report_counts(const struct gsi_run *run);

#endif
