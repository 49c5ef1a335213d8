/* Keeps the target current: feeds the keys from the source's stream to a reconciler, and runs its rounds.
 * Without a stream it reconciles only the keys that it is given. */
#ifndef GSI_REPLICATE_CATCHUP_H
#define GSI_REPLICATE_CATCHUP_H

#include "replicate/reconciler.h"

struct gsi_catchup;

struct gsi_catchup *gsi_catchup_new(const struct gsi_reconciler_spec *spec);
void gsi_catchup_free(struct gsi_catchup *catchup);

/* For adding keys and the guard. */
struct gsi_reconciler *gsi_catchup_reconciler(const struct gsi_catchup *catchup);

/* Reads this stream in place of any other; NULL for none. Without `resume` it starts now. Someone else's
 * stream has other readers, and is read `sparingly`. */
void gsi_catchup_follow(struct gsi_catchup *catchup, const char *arn, const json_t *resume, bool sparingly);

/* Call on every wake-up. Unless `may_write`, it goes on reading the stream but begins no round. */
void gsi_catchup_tend(struct gsi_catchup *catchup, bool may_write);

bool gsi_catchup_between_rounds(const struct gsi_catchup *catchup);

/* A step that returns true once: when every change up to its first call, as far as the stream can tell, and
 * every key given before, has been reconciled. */
bool gsi_catchup_drain(struct gsi_catchup *catchup);

/* A step before the stream is turned off. From then on it is read only for a drain, and to its end. */
bool gsi_catchup_await_end(struct gsi_catchup *catchup);

/* Why changes may have been missed, or NULL. Only gsi_catchup_follow clears it. */
const char *gsi_catchup_gap(const struct gsi_catchup *catchup);

/* Borrowed. It covers only changes that were reconciled. NULL until a fresh stream has been entered. */
json_t *gsi_catchup_position(const struct gsi_catchup *catchup);

struct gsi_catchup_totals {
    uint64_t changes;      /* records read in this run */
    uint64_t late_changes; /* by users, read after the first drain had found the end of the stream */
    double lag_s;          /* negative until the first sweep has been reconciled */
};

struct gsi_catchup_totals gsi_catchup_totals(const struct gsi_catchup *catchup);

#endif
