/* The run's two tables, taken together. */
#ifndef GSI_ENGINE_TABLES_H
#define GSI_ENGINE_TABLES_H

#include "engine/run.h"

/* A step that returns true once: describes both. The target is named `target`, unless it has a control. A
 * table that is not there fails the task if `required`, and is left NULL otherwise. */
bool gsi_tables_describe(struct gsi_run *run, const char *target, bool required);

/* The table with its budgets, made on first use. */
struct gsi_paced_table *gsi_tables_pace(struct gsi_run *run, struct gsi_table_handle *handle,
                                        enum gsi_role role);

/* Sets run->route between the described tables, with no derivation. */
void gsi_tables_route(struct gsi_run *run, enum gsi_role target_role);

/* A step: finds the attribute by which items expire, for the route. */
bool gsi_tables_read_ttl(struct gsi_run *run);
/* Has that step read both again. The route keeps its attributes until then. */
void gsi_tables_forget_ttl(struct gsi_run *run);

/* After that: whether the source is known not to expire items by the target's attribute. False for NULL. */
bool gsi_tables_source_never_expires_by(const struct gsi_run *run, const char *attribute);

/* A step that returns true once. Fails if either table has been replaced by another of its name. */
bool gsi_tables_confirm(struct gsi_run *run);

/* A step that returns true once, having found out by consistent reads whether the target holds any item. */
bool gsi_tables_probe_target(struct gsi_run *run, bool *empty);

/* Fails with GSI_E_USAGE if the two descriptions are of one table. Either may be missing. */
bool gsi_tables_require_distinct(struct gsi_run *run);

/* All the settings of `source`, a description of the source, bound for the run's target. The caller frees
 * them. */
struct gsi_settings *gsi_tables_new_settings(const struct gsi_run *run, const struct gsi_table *source);

/* A new CreateTable input for the target, with what it takes of run->source.settings. */
json_t *gsi_tables_create_request(const struct gsi_run *run, const struct gsi_table *table);

#endif
