/* What copy and verify share: two tables that the user names. */
#ifndef GSI_COMMANDS_PAIR_H
#define GSI_COMMANDS_PAIR_H

#include "engine/run.h"

/* A step: describes both, and fails if they are one table. */
bool gsi_pair_describe(struct gsi_run *run);

/* Fails unless they have the same primary key. */
bool gsi_pair_require_same_key(struct gsi_run *run);

/* A step: gsi_shares_open for a record that is tied to both tables' identities, by default in a file. */
bool gsi_pair_open_record(struct gsi_run *run);

/* A step that stays true: reads that record without its lease into `*record`, which the caller frees. */
bool gsi_pair_peek_record(struct gsi_run *run, struct gsi_record **record);

#endif
