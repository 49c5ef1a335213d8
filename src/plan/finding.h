/* One entry of a report's "findings". */
#ifndef GSI_PLAN_FINDING_H
#define GSI_PLAN_FINDING_H

#include "dataio/problem_list.h"

/* Appends one, and takes the reference to `message`. `severity` is "error", "warning" or "note"; `items` may
 * be NULL. */
void gsi_finding_add(json_t *findings, const char *severity, const char *code,
                     const struct gsi_problem_list *items, json_t *message);

/* Says which index the last finding is about. */
void gsi_finding_name_index(json_t *findings, const char *index);

#define gsi_finding_note(findings, code, ...) \
    gsi_finding_add(findings, "note", code, NULL, gsi_json_format(__VA_ARGS__))
#define gsi_finding_warn(findings, code, ...) \
    gsi_finding_add(findings, "warning", code, NULL, gsi_json_format(__VA_ARGS__))

#endif
