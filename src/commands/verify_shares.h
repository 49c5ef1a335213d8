/* verify --shard: each worker compares its share of both tables and saves the result. The same command
 * without
 * --shard adds them up. Both hold the record of the pair of tables (pair.h). */
#ifndef GSI_COMMANDS_VERIFY_SHARES_H
#define GSI_COMMANDS_VERIFY_SHARES_H

#include "compare/verifier.h"
#include "engine/run.h"

/* A step for a worker: takes its own record, and sets `*saved` to the comparison that it has there. A share
 * that was finished too long ago for a verdict is no longer finished. */
bool gsi_verify_share_enter(struct gsi_run *run, json_t **saved);

/* It starts zeroed. */
struct gsi_verify_gathering {
    struct gsi_verifier *verifier;
    struct gsi_busy_time *times; /* of each share */
    size_t count;
    bool mismatched;
};

/* A step: adds every share to a verifier that `adds_shares`. Fails with GSI_E_REFUSED if one is unfinished.
 * If they are no proof any more, it fails likewise and empties the job's document. */
bool gsi_verify_shares_gather(struct gsi_verify_gathering *gathering, struct gsi_run *run,
                              struct gsi_verifier *verifier);
void gsi_verify_gathering_free(struct gsi_verify_gathering *gathering);

#endif
