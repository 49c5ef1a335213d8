/* The proof that the target has every change, once the source takes no more.
 *
 * A stream that is off and read to its end proves it. An open one proves nothing, so the tables are then
 * compared. Without a fence, the watch has to prove in the same way that nobody else wrote to the target. */
#ifndef GSI_REBUILD_PROOF_H
#define GSI_REBUILD_PROOF_H

#include "rebuild/context.h"

extern const struct gsi_phase gsi_proof_flow[];

/* Whether the proof will turn the source's stream off, as far as is known beforehand. */
bool gsi_proof_closes_stream(const struct gsi_run *run);

/* A forecast of how long a comparison would take. */
double gsi_proof_comparison_s(const struct gsi_run *run);

/* A phase: waits until keys whose writes got no answer have been reconciled again. */
bool gsi_proof_await_doubts(struct gsi_run *run);

#endif
