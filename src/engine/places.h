/* Where the run's two tables are: in one place, or in two accounts, Regions or endpoints. */
#ifndef GSI_ENGINE_PLACES_H
#define GSI_ENGINE_PLACES_H

#include "engine/run.h"

/* Gives both handles their client, which is the same one unless the options lead to two places. */
bool gsi_places_connect(struct gsi_run *run);

#endif
