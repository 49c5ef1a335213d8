/* Whether what an exit 0 says is true of the tables. */
#ifndef SIM_CHECK_PROOF_H
#define SIM_CHECK_PROOF_H

#include "seams/process.h"

/* For a cutover or an offline apply. `prover` is the run whose evidence counts. */
void check_handover_proof(const struct process *process, const struct process *prover);

/* The same claim, behind fences, before the run has ended. */
bool target_has_every_write(const struct process *process);

/* Whether the run hands over without proof, as the operator asked. */
bool keeps_target(const struct process *prover);

/* For copy and verify. */
void check_comparison_proof(const struct process *process);

/* For apply in place. */
void check_derive_proof(const struct process *process);

#endif
