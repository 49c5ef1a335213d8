/* Where one table's migration stands, from the table, the saved state and the notices. It takes no lease. */
#ifndef GSI_COMMANDS_OVERVIEW_H
#define GSI_COMMANDS_OVERVIEW_H

#include "engine/survey.h"
#include "rebuild/lookup.h"

/* It starts zeroed, and is of the run's table. */
struct gsi_overview {
    bool described;
    struct gsi_rebuild_lookup lookup;
};

/* A step that stays true. It steps the survey too. */
bool gsi_overview_read(struct gsi_overview *overview, struct gsi_run *run, struct gsi_survey *survey);

/* The rebuild that the table is the source or the target of, or NULL. */
const struct gsi_rebuild_state *gsi_overview_rebuild(const struct gsi_overview *overview,
                                                     const struct gsi_run *run);

/* The job of that rebuild, unless it is done; else NULL. */
const char *gsi_overview_open_job(const struct gsi_overview *overview, const struct gsi_run *run);

/* Whether some run seems to hold the lease of the table's rebuild, or of one of its shares. */
bool gsi_overview_is_leased(const struct gsi_overview *overview, const struct gsi_run *run);

/* A new array: those of gsi_survey_runs that work on the table. */
json_t *gsi_overview_runs(const struct gsi_overview *overview, const struct gsi_run *run,
                          const struct gsi_survey *survey);

/* Fills in the run's report. False with the task failed if there is no telling. */
bool gsi_overview_report(const struct gsi_overview *overview, struct gsi_run *run,
                         const struct gsi_survey *survey);

/* Leaves it zeroed. */
void gsi_overview_free(struct gsi_overview *overview, struct gsi_run *run);

/* overview_runs.c: adds who is at work and how far they are, and corrects the summary and the next command.
 */
void gsi_overview_report_runs(const struct gsi_overview *overview, struct gsi_run *run,
                              const struct gsi_survey *survey);

/* overview_bill.c: adds what is being billed. `rebuild` may be NULL. Comes after the runs. */
void gsi_overview_report_bill(const struct gsi_overview *overview, struct gsi_run *run,
                              const struct gsi_rebuild_state *rebuild);

#endif
