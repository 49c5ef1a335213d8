/* Keeps the lines of long lists on disk, in a folder that outlives the run.
 *
 * A list knows its lines as *parts*: an array of [file, bytes], each for the start of one file. Files only
 * grow, so parts that a checkpoint holds stay true whatever is added later, by this run or another. */
#ifndef GSI_DATAIO_SPOOL_H
#define GSI_DATAIO_SPOOL_H

#include "base/error.h"
#include "base/json.h"

struct gsi_spool;

/* Makes the folder if it is absent. Fails with GSI_E_SYSTEM. */
struct gsi_spool *gsi_spool_open(const char *folder, struct gsi_error *error);

/* With `tidy`, removes the files that this run has written or read. Removes the folder if it is empty. */
void gsi_spool_close(struct gsi_spool *spool, bool tidy);

/* `line` ends in a line feed. `*parts` starts as NULL, and may be shared: it is replaced, never changed. */
void gsi_spool_add(struct gsi_spool *spool, json_t **parts, struct gsi_span line);

/* Passes on each line that is still there, and returns how many were. */
uint64_t gsi_spool_read(struct gsi_spool *spool, const json_t *parts,
                        void (*on_line)(void *user, struct gsi_span line), void *user);

/* The errno value of the first write that failed, or 0. Nothing is added after it. */
int gsi_spool_failure(const struct gsi_spool *spool);

#endif
