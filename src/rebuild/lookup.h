/* What saved state says of rebuilds that involve a table, and whether a plan may go ahead. */
#ifndef GSI_REBUILD_LOOKUP_H
#define GSI_REBUILD_LOOKUP_H

#include "engine/run.h"

/* Where a rebuild keeps its state unless --state says otherwise. */
#define GSI_DEFAULT_STATE "dynamodb:add-gsi-state"

/* While a rebuild is open, a pointer of this kind leads from its target's name to its source's. */
#define GSI_TARGET_POINTER "target"

struct gsi_ledger *gsi_ledger_new(struct gsi_run *run, struct gsi_client *client, const char *table);
void gsi_ledger_free(struct gsi_ledger *ledger);

/* A step that stays true. It needs no description, so it can run beside DescribeTable, and creates nothing.
 */
bool gsi_ledger_step(struct gsi_ledger *ledger);

/* The same for run->ledger, which is of the run's own table. */
bool gsi_ledger_read(struct gsi_run *run);

/* The state of the table's own rebuild, open or done, and of the open one whose target it is. NULL if none.
 */
const json_t *gsi_ledger_as_source(const struct gsi_ledger *ledger);
const json_t *gsi_ledger_as_target(const struct gsi_ledger *ledger);

/* Whether the target of the table's own rebuild, as `state` has it, has been deleted or replaced. */
bool gsi_ledger_lost_target(const struct gsi_ledger *ledger, const json_t *state);

/* Whether the role may not read the state, which then reads as none. */
bool gsi_ledger_denied(const struct gsi_ledger *ledger);

/* Fails the task if so. */
bool gsi_ledger_require_readable(struct gsi_run *run);

/* Whether a run seems to be working on either. */
bool gsi_ledger_running(const struct gsi_ledger *ledger);
struct gsi_store *gsi_ledger_store(const struct gsi_ledger *ledger);

/* A new string: the id of the record of a table's rebuild. */
char *gsi_ledger_record_id(const char *table);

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

/* The same against a newer state of the table's own rebuild, read under its lease. */
bool gsi_ledger_admit_again(struct gsi_run *run, const json_t *state, enum gsi_standing *standing);

#endif
