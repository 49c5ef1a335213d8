/* Keeps the target current: feeds the keys from the source's stream to a reconciler, and runs its rounds.
 * Without a stream it reconciles only the keys that it is given. */
#ifndef GSI_REPLICATE_REPLICATION_H
#define GSI_REPLICATE_REPLICATION_H

#include "compare/verifier.h"
#include "replicate/reconciler.h"

struct gsi_replication;

struct gsi_replication *gsi_replication_new(const struct gsi_reconciler_spec *spec);
void gsi_replication_free(struct gsi_replication *replication);

/* For adding keys and the guard. */
struct gsi_reconciler *gsi_replication_reconciler(const struct gsi_replication *replication);

/* Reads this stream in place of any other; NULL for none. Without `resume` it starts now. Someone else's
 * stream has other readers, and is read `sparingly`. */
void gsi_replication_follow(struct gsi_replication *replication, const char *arn, const json_t *resume,
                            bool sparingly);

/* While it is held, it goes on reading the stream but begins no round. */
void gsi_replication_hold(struct gsi_replication *replication, bool held);

/* Call on every wake-up. Accepts NULL. */
void gsi_replication_tend(struct gsi_replication *replication);

/* A comparison whose differences go to the reconciler. */
struct gsi_verifier *gsi_replication_repair(struct gsi_replication *replication,
                                            struct gsi_verifier_spec spec);

bool gsi_replication_between_rounds(const struct gsi_replication *replication);

/* A step that returns true once: when every change up to its first call, as far as the stream can tell, and
 * every key given before, has been reconciled. */
bool gsi_replication_drain(struct gsi_replication *replication);

/* A step before the stream is turned off. From then on it is read only for a drain, and to its end. */
bool gsi_replication_await_end(struct gsi_replication *replication);

/* Why changes may have been missed, or NULL. Only gsi_replication_follow clears it. */
const char *gsi_replication_gap(const struct gsi_replication *replication);

/* Borrowed. It covers only changes that were reconciled. NULL until a fresh stream has been entered. */
json_t *gsi_replication_position(const struct gsi_replication *replication);

struct gsi_replication_totals {
    uint64_t changes;      /* records read in this run */
    uint64_t late_changes; /* by users, read after the first drain had found the end of the stream */
    double lag_s;          /* negative until the first sweep has been reconciled */
};

struct gsi_replication_totals gsi_replication_totals(const struct gsi_replication *replication);

#endif
