/* Writing a run's report: schemas/report.schema.json. */
#ifndef GSI_ENGINE_REPORT_H
#define GSI_ENGINE_REPORT_H

#include "engine/run.h"

/* For the driver: what every report starts and ends with. */
void gsi_report_begin(struct gsi_run *run);
void gsi_report_end(struct gsi_run *run, const struct gsi_error *outcome);

/* A new value for "error". */
json_t *gsi_report_error(const struct gsi_error *error);

/* Sets "state", and "summary" to one or two sentences that say it in words. */
void gsi_report_state(struct gsi_run *run, const char *state, const char *format, ...) GSI_PRINTF(3, 4);

static inline const char *gsi_items_word(uint64_t count)
{
    return count == 1 ? "item" : "items";
}

void gsi_report_add_sentence(struct gsi_run *run, const char *format, ...) GSI_PRINTF(2, 3);

/* Sets a member, and takes the reference. */
void gsi_report_set(struct gsi_run *run, const char *name, json_t *value);

/* Sets "next" to this command on the run's table, with `extra` options if given. */
void gsi_report_next(struct gsi_run *run, enum gsi_command command, const char *extra);

/* Adds to "findings". `severity` is "error", "warning" or "note"; `items` may be NULL. */
void gsi_report_finding(struct gsi_run *run, const char *severity, const char *code,
                        const struct gsi_problem_list *items, const char *format, ...) GSI_PRINTF(5, 6);

/* Names one of the run's two tables in the report, and sets its handle's label. */
void gsi_report_table(struct gsi_run *run, struct gsi_table_handle *handle, const char *name);

#endif
