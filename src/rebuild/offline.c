/* Nobody should write to either table, so a difference is first reported. Only the run after that repairs. */
#include "rebuild/offline.h"

#include "engine/item_report.h"
#include "engine/tables.h"
#include "rebuild/catch_up.h"
#include "rebuild/handover.h"
#include "rebuild/target_check.h"

static bool has_differed(const struct gsi_run *run)
{
    return gsi_state_of(run)->differed || gsi_target_is_unknown(run);
}

static bool doubt_target(struct gsi_run *run)
{
    return gsi_rebuild_note(run, GSI_ON_WATCH_GAP, NULL) && gsi_rebuild_note(run, GSI_ON_SOURCE_GAP, NULL);
}

static const struct gsi_phase second_try_flow[] = {
    {"check target", doubt_target},
    {.flow = gsi_target_check_flow},
    {.flow = gsi_repair_flow},
    {0},
};

static bool compares(const struct gsi_run *run)
{
    return run->request->verify != GSI_VERIFY_NONE || gsi_state_of(run)->differed;
}

static bool compare(struct gsi_run *run)
{
    return gsi_rebuild_compare(run, (struct gsi_verifier_spec){.mode = gsi_requested_mode(run, true),
                                                               .saved = &gsi_state_of(run)->comparison});
}

static bool judge(struct gsi_run *run)
{
    const struct gsi_verification *found = compares(run) ? gsi_rebuild_found(run) : NULL;
    if (!found)
        gsi_problem_list_load(&run->unwritten.rejected, gsi_state_of(run)->copy.rejected);
    if (gsi_require_all_written(run) &&
        (!found ||
         gsi_require_equal(run, found, true,
                           found->extra.count
                               ? "One of them was written to. With all writers stopped, add --overwrite "
                                 "to make the target match, which deletes the extra items"
                               : "One of them was written to, or the target cannot take some items. With "
                                 "all writers stopped, the same command makes the target match")))
        return !found || gsi_rebuild_note(run, GSI_ON_COMPARED_EQUAL,
                                          json_incref(json_object_get(run->report, "verification")));
    gsi_rebuild_note(run, GSI_ON_COMPARED_UNEQUAL,
                     found && found->mode == GSI_COMPARE_CONTENT ? gsi_target_digest(run) : NULL);
    return false;
}

static const struct gsi_phase verify_flow[] = {
    {"verify", gsi_tables_read_ttl},
    {.flow = second_try_flow, .applies = has_differed},
    {"verify", compare, compares},
    {"verify", gsi_tables_confirm},
    {"verify", judge},
    {0},
};

static bool is_verifying(const struct gsi_run *run)
{
    return gsi_state_of(run)->stage == GSI_STAGE_VERIFYING;
}

const struct gsi_phase gsi_offline_flow[] = {
    {.flow = verify_flow, .applies = is_verifying},
    {"hand over", gsi_handover_begin_proved},
    {.flow = gsi_handover_flow},
    {0},
};
