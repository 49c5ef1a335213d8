#include "rebuild/reach_sync.h"

#include "engine/item_report.h"
#include "engine/tables.h"
#include "rebuild/catch_up.h"
#include "rebuild/deferred_indexes.h"
#include "rebuild/handover.h"
#include "rebuild/target_check.h"

static bool compares(const struct gsi_run *run)
{
    return (run->request->verify != GSI_VERIFY_NONE && gsi_rebuild_is_verifying(run)) ||
           gsi_rebuild_has_source_gap(run);
}

static bool reach_sync(struct gsi_run *run)
{
    return gsi_rebuild_advance(run, GSI_ON_CAUGHT_UP);
}

const struct gsi_phase gsi_reach_sync_flow[] = {
    {.flow = gsi_target_check_flow},
    {"catch up", gsi_catch_up_settle},
    {.flow = gsi_deferred_indexes_flow, .applies = gsi_rebuild_has_pending_indexes},
    {.flow = gsi_repair_flow, .applies = compares},
    {"verify", gsi_tables_confirm},
    {"verify", gsi_require_all_written},
    {"verify", reach_sync, gsi_rebuild_is_verifying},
    {.flow = gsi_cover_unlisted_flow},
    {NULL, gsi_require_all_written},
    {NULL, gsi_handover_add_capacity},
    {0},
};
