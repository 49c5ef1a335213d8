/* The commands that are not a rebuild's. Each is one file, which ends with its flow. */
#ifndef GSI_COMMANDS_MACHINES_H
#define GSI_COMMANDS_MACHINES_H

#include "engine/run.h"

extern const struct gsi_machine gsi_inspect_machine; /* plan, and the start of apply and rehearse */
extern const struct gsi_machine gsi_stack_machine;   /* the same with --all */
extern const struct gsi_machine gsi_in_place_machine;
extern const struct gsi_machine gsi_cancel_index_machine;
extern const struct gsi_machine gsi_revert_policy_machine;
extern const struct gsi_machine gsi_rehearse_machine;
extern const struct gsi_machine gsi_schema_machine;
extern const struct gsi_machine gsi_status_machine;
extern const struct gsi_machine gsi_steer_machine; /* pause, resume and pace */
extern const struct gsi_machine gsi_stop_machine;  /* the start of abort */
extern const struct gsi_machine gsi_copy_machine;
extern const struct gsi_machine gsi_verify_machine;

#endif
