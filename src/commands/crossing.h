/* What the user must know before a table's settings go to another account, Region or endpoint. */
#ifndef GSI_COMMANDS_CROSSING_H
#define GSI_COMMANDS_CROSSING_H

#include "engine/run.h"

/* Both need run->source.settings, and take run->target.table, if there is one, for a table that is used as it
 * is. */

void gsi_crossing_report(struct gsi_run *run);

/* Appends a sentence for a consent question if the items would lose the protection of their key. */
void gsi_crossing_add_caution(const struct gsi_run *run, struct gsi_buf *out);

#endif
