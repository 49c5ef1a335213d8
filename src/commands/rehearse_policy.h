/* rehearse --iam-policy. */
#ifndef GSI_COMMANDS_REHEARSE_POLICY_H
#define GSI_COMMANDS_REHEARSE_POLICY_H

#include "engine/run.h"

/* A new policy, or for two identities one for each: reads of the real table, and the rest on scratch tables.
 */
json_t *gsi_rehearsal_policy(const struct gsi_run *run);

#endif
