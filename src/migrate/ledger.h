/* What saved state says of rebuilds that involve the run's table, and whether the plan may go ahead. */
#ifndef GSI_MIGRATE_LEDGER_H
#define GSI_MIGRATE_LEDGER_H

#include "migrate/run.h"

/* Where a rebuild keeps its state unless --state says otherwise. */
#define GSI_DEFAULT_STATE "dynamodb:add-gsi-state"

/* A step that stays true. It needs no description, so it can run beside DescribeTable, and creates nothing.
 */
bool gsi_ledger_read(struct gsi_run *run);

enum gsi_standing {
    GSI_STANDING_FRESH,    /* no rebuild has a bearing on this plan */
    GSI_STANDING_RESUME,   /* this very change was begun as a rebuild: its items were checked then */
    GSI_STANDING_FINISHED, /* it is in sync or done: apply changes nothing, and needs no consent */
};

/* Holds run->plan against the saved state. A change that was begun as a rebuild stays one, so this may set
 * the plan's strategy, target name and `offline`. Unless fresh, it also sets the report's state and next
 * command. Fails the task with GSI_E_REFUSED for another change to a retired table or to an open rebuild's.
 */
bool gsi_ledger_admit(struct gsi_run *run, enum gsi_standing *standing);

/* Carries out run->plan, in whichever standing. */
extern const struct gsi_machine gsi_rebuild_machine;

#endif
