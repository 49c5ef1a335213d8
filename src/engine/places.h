/* Where the run's two tables are: in one place, or in two accounts, Regions or endpoints. */
#ifndef GSI_ENGINE_PLACES_H
#define GSI_ENGINE_PLACES_H

#include "engine/run.h"

/* Gives both handles their client, which is the same one unless the options lead to two places. */
bool gsi_places_connect(struct gsi_run *run);

/* The profile that sets `handle`'s side apart from the other: a name, GSI_OPTION_UNSET, or NULL if they share
 * one. */
const char *gsi_places_profile(const struct gsi_run *run, const struct gsi_table_handle *handle);

/* A new object for a report's "target_aws", or NULL if there is one place. */
json_t *gsi_places_describe_target(const struct gsi_run *run);

#endif
