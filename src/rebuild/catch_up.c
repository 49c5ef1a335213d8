#include "rebuild/catch_up.h"

#include "engine/item_report.h"
#include "rebuild/streams.h"

void gsi_catch_up_read_stream(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    if (!state->stream.position && state->stage != GSI_STAGE_CREATING)
        gsi_rebuild_note(run, GSI_ON_SOURCE_GAP, NULL);
    gsi_replication_follow(gsi_rebuild_of(run)->replication, state->stream.arn, state->stream.position,
                           !state->stream.own);
}

bool gsi_catch_up_enter_stream(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (!rebuild->replication) {
        gsi_rebuild_start_replication(run, GSI_REPLICATE_ALL);
        gsi_catch_up_read_stream(run);
    }
    return gsi_replication_position(rebuild->replication) != NULL;
}

bool gsi_catch_up_drain(struct gsi_run *run)
{
    return gsi_replication_drain(gsi_rebuild_of(run)->replication);
}

const struct gsi_phase gsi_catch_up_flow[] = {
    {"catch up", gsi_source_stream_on},
    {"catch up", gsi_catch_up_enter_stream},
    {"catch up", gsi_catch_up_drain},
    {0},
};

static void repair_unless_extra(void *run, const struct gsi_key_difference *found)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (rebuild->unexplained && found->difference == GSI_EXTRA)
        gsi_unexplained_add(rebuild->unexplained, found->keys);
    else
        gsi_reconciler_add(gsi_replication_reconciler(rebuild->replication), found->keys);
}

static bool has_room(void *run)
{
    return gsi_reconciler_has_room(gsi_replication_reconciler(gsi_rebuild_of(run)->replication));
}

/* Items that were skipped are found again, and no longer count if they have been corrected. */
static bool prepare_repair(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (!rebuild->replication)
        gsi_rebuild_start_replication(run, GSI_REPLICATE_ALL);
    gsi_run_checkpoint(run);
    gsi_unwritten_free(&run->unwritten);
    if (rebuild->state.stage == GSI_STAGE_VERIFYING && run->request->command == GSI_COMMAND_APPLY &&
        rebuild->state.live && rebuild->state.has_every_change)
        rebuild->unexplained = gsi_unexplained_new(&run->route, rebuild->replication);
    return true;
}

static bool compare(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    /* An update that the stream missed leaves the keys as they were, so only content shows it. */
    bool whole = state->has_every_change && !state->skipped_items;
    return gsi_rebuild_compare(
        run, (struct gsi_verifier_spec){.mode = whole ? gsi_requested_mode(run, false) : GSI_COMPARE_CONTENT,
                                        .saved = &state->comparison,
                                        .on_difference = repair_unless_extra,
                                        .has_room = has_room,
                                        .user = run});
}

static bool spares_extra_items(const struct gsi_run *run)
{
    return gsi_rebuild_of(run)->unexplained != NULL;
}

static bool judge_extra_items(struct gsi_run *run)
{
    struct gsi_unexplained *unexplained = gsi_rebuild_of(run)->unexplained;
    struct gsi_problem_list foreign = {0};
    if (!gsi_unexplained_judge(unexplained, &foreign))
        return false;
    if (foreign.count) {
        gsi_rebuild_stop_jobs(run);
        gsi_rebuild_note(run, GSI_ON_FOREIGN_WRITES, gsi_problem_list_save(&foreign));
        gsi_problem_list_free(&foreign);
        gsi_run_restart(run, "the target holds items that did not come from the source");
        return false;
    }
    return !gsi_unexplained_overflowed(unexplained) ||
           gsi_fail(&run->task.error, GSI_E_DATA,
                    "%s was too far behind the deletes in %s to be verified. Run this again, with a higher "
                    "--max-rcu",
                    run->target.table->name, run->source.table->name);
}

static bool note_repair(struct gsi_run *run)
{
    gsi_report_verification(run, gsi_rebuild_found(run), true);
    return gsi_rebuild_note(run, GSI_ON_COMPARED_EQUAL,
                            json_incref(json_object_get(run->report, "verification")));
}

const struct gsi_phase gsi_repair_flow[] = {
    {"verify", prepare_repair},     {"verify", compare},
    {"verify", gsi_catch_up_drain}, {"verify", judge_extra_items, spares_extra_items},
    {"verify", note_repair},        {0},
};
