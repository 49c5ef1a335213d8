/* Requests that got no answer, and may still land: this run's, and those of the runs before it. */
#ifndef GSI_ENGINE_LATE_WRITES_H
#define GSI_ENGINE_LATE_WRITES_H

#include "engine/run.h"

/* What a checkpoint says of them. */
struct gsi_late_writes {
    bool running;      /* the run had not stopped, so any of its writes may be one */
    int64_t land_by_s; /* by the service's clock */
};

struct gsi_late_writes gsi_late_writes_load(const json_t *document);
/* Leaves nothing in the document if no write can still land. */
void gsi_late_writes_save(struct gsi_late_writes late, json_t *document);

/* As things stand, for a checkpoint. Unless `writes`, the run will save again before it writes anything. */
struct gsi_late_writes gsi_late_writes_now(const struct gsi_run *run, bool writes);

/* Takes those of an earlier run into account. */
void gsi_late_writes_expect(struct gsi_run *run, struct gsi_late_writes late);

/* A step that stays true: waits until no write of an item can still land. */
bool gsi_late_writes_await(struct gsi_run *run);

/* The same, and also for changes to a table: one that landed late could undo the next. */
bool gsi_late_changes_await(struct gsi_run *run);

/* gsi_late_changes_await without this run's own writes of items, for a run whose catch-up never stops
 * writing. */
bool gsi_late_others_await(struct gsi_run *run);

#endif
