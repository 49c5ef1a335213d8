/* Items that are signed on the client must not go to a table of another name unasked. */
#ifndef GSI_COMMANDS_SIGNED_ITEMS_H
#define GSI_COMMANDS_SIGNED_ITEMS_H

#include "engine/run.h"
#include "stats/item_sampler.h"

/* A step that returns true once, for a copy between the run's described tables. If their names differ, it
 * reads a few items of the source, and fails with GSI_E_REFUSED if any is signed, unless --allow-signed. The
 * caller frees `peek`. */
bool gsi_check_signed_copy(struct gsi_run *run, struct gsi_item_peek *peek);

#endif
