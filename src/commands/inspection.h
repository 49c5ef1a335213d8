/* The data of the machine in inspect.c, and its parts in other files. */
#ifndef GSI_COMMANDS_INSPECTION_H
#define GSI_COMMANDS_INSPECTION_H

#include "commands/drift_check.h"
#include "commands/drop_index.h"
#include "commands/item_check.h"
#include "commands/plan_report.h"
#include "commands/target_search.h"
#include "plan/hazards.h"
#include "rebuild/lookup.h"
#include "table/replicas.h"

struct gsi_inspection {
    bool described;
    struct gsi_rebuild_lookup lookup;
    struct gsi_rebuild_lookup in_default_state;
    struct gsi_replicas replicas;
    bool allowed_checked;
    enum gsi_resume_status resume;
    bool probed;
    bool has_streams;
    bool target_lacks_streams;
    bool target_described;
    struct gsi_target_search search;
    struct gsi_drift_check drift;
    struct gsi_item_check check;
    struct gsi_item_peek peek;
    struct gsi_legacy_check legacy;
    struct gsi_index_drop drop;
    size_t drops_seen;           /* of those that the request names */
    struct gsi_traffic *traffic; /* in the run's Region, then in each replica's; or NULL */
};

static inline struct gsi_inspection *gsi_inspection_of(const struct gsi_run *run)
{
    return run->data;
}

static inline bool gsi_inspect_rebuilds(const struct gsi_run *run)
{
    return run->plan->strategy == GSI_STRATEGY_REBUILD;
}

static inline bool gsi_inspect_is_fresh(const struct gsi_run *run)
{
    return gsi_inspection_of(run)->resume == GSI_RESUME_FRESH;
}

static inline bool gsi_inspect_has_work(const struct gsi_run *run)
{
    return run->plan->strategy != GSI_STRATEGY_NONE && gsi_inspection_of(run)->resume != GSI_RESUME_FINISHED;
}

/* Holds the plan against saved state, once no key type is open. Call it again when one has been settled. */
bool gsi_inspect_check_allowed(struct gsi_run *run);

/* A step that stays true. */
bool gsi_inspect_read_settings(struct gsi_run *run);

struct gsi_plan_context gsi_inspect_context(const struct gsi_run *run);

/* inspect_target.c */
extern const struct gsi_phase gsi_inspect_target_flow[];

/* inspect_items.c, with the machine's hooks of these names */
extern const struct gsi_phase gsi_inspect_items_flow[];
void gsi_inspect_items_progress(struct gsi_run *run, struct gsi_progress *progress);
void gsi_inspect_items_checkpoint(struct gsi_run *run);

/* inspect_consent.c: a plan reports the question that apply asks. */
bool gsi_inspect_foresees_question(const struct gsi_run *run);
bool gsi_inspect_report_question(struct gsi_run *run);
bool gsi_inspect_ask_consent(struct gsi_run *run);

#endif
