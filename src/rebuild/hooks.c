#include "rebuild/hooks.h"

#include "engine/hook.h"
#include "engine/item_report.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "engine/worker_share.h"
#include "rebuild/deferred_indexes.h"
#include "rebuild/fences.h"
#include "rebuild/provision.h"
#include "rebuild/state_report.h"
#include "rebuild/target_check.h"
#include "rebuild/through_s3.h"

void gsi_rebuild_checkpoint(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    if (state->stage == GSI_STAGE_NONE)
        return;
    gsi_rebuild_record_progress(run);
    gsi_deferred_indexes_checkpoint(run);
    if (state->stage == GSI_STAGE_CREATING || state->stage == GSI_STAGE_DONE ||
        state->stage == GSI_STAGE_ABORTED)
        json_object_clear(gsi_run_document(run));
    else
        gsi_shares_clear_job(gsi_run_document(run));
    gsi_rebuild_state_save(state, gsi_run_document(run));
}

/* With the source closed, starting again would keep the application waiting for a whole comparison. */
static void restart(struct gsi_run *run, const char *why)
{
    if (gsi_window_is_held(run))
        gsi_fail(&run->task.error, GSI_E_REFUSED, "%s. Run this again", why);
    else
        gsi_run_restart(run, why);
}

static void restart_after_gap(struct gsi_run *run, struct gsi_stream_state *stream,
                              enum gsi_rebuild_event gap, const char *table, const char *why)
{
    char *message = gsi_format("the stream of %s has a gap, since %s", table, why);
    const struct gsi_replication *replication = gsi_rebuild_of(run)->replication;
    /* The repair that --overwrite allowed has not ended, and the guard has seen nobody since it began. */
    if (gap == GSI_ON_SOURCE_GAP && gsi_replication_mode(replication) == GSI_REPLICATE_ALL &&
        !gsi_rebuild_target_is_ours(gsi_state_of(run)))
        run->overwrite_spent = false;
    gsi_rebuild_stop_jobs(run);
    gsi_json_replace(&stream->position, NULL);
    gsi_rebuild_note(run, gap, NULL);
    restart(run, message);
    free(message);
}

/* Unexplained items do not stop the copy: it only inserts, and cutover --keep-target needs it complete. */
static bool has_unexplained_items(const struct gsi_rebuild *rebuild)
{
    return rebuild->replication && gsi_replication_mode(rebuild->replication) == GSI_REPLICATE_EXPLAINED &&
           rebuild->state.stage != GSI_STAGE_COPYING && gsi_replication_withheld(rebuild->replication)->count;
}

static void heed_unexplained_items(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    const struct gsi_problem_list *keys = gsi_replication_withheld(gsi_rebuild_of(run)->replication);
    /* The guard has seen nobody, so a stream is hiding something. A repair finds out what. */
    if (gsi_rebuild_target_is_ours(state)) {
        restart_after_gap(run, &state->stream, GSI_ON_SOURCE_GAP, state->source.label,
                          "it does not explain what the target holds");
        return;
    }
    if (state->has_every_change)
        gsi_rebuild_note(run, GSI_ON_FOREIGN_WRITES, gsi_problem_list_save(keys));
    gsi_target_refuse(run, keys, state->has_every_change);
}

static bool is_cutting_over(const struct gsi_run *run)
{
    return gsi_text_equal(run->control.state, gsi_stage_name(GSI_STAGE_CUTTING_OVER));
}

/* A stage at which a run ends is announced with the final report. */
static void announce_stage(struct gsi_run *run)
{
    enum gsi_stage stage = gsi_state_of(run)->stage;
    bool fills = run->request->command == GSI_COMMAND_APPLY || run->request->command == GSI_COMMAND_REVERT;
    bool is_filling =
        stage == GSI_STAGE_CREATING || stage == GSI_STAGE_COPYING || stage == GSI_STAGE_VERIFYING;
    if ((fills && is_filling && !is_cutting_over(run)) ||
        (stage == GSI_STAGE_ABORTING && run->request->command == GSI_COMMAND_ABORT))
        gsi_run_enter_state(run, gsi_stage_name(stage));
}

enum gsi_pausing gsi_rebuild_pausing(const struct gsi_run *run)
{
    enum gsi_window_stage window = gsi_fences_of(run)->window_stage;
    if (run->request->command == GSI_COMMAND_ABORT || gsi_rebuild_is_cut_over(gsi_state_of(run)) ||
        window == GSI_WINDOW_COMMITTING || window == GSI_WINDOW_COMMITTED)
        return GSI_PAUSE_AND_ABORT_DECLINED;
    if (gsi_rebuild_must_finish(gsi_state_of(run)))
        return GSI_PAUSE_DECLINED;
    return run->request->command == GSI_COMMAND_CUTOVER || is_cutting_over(run) ? GSI_PAUSE_STOPS
                                                                                : GSI_PAUSE_HOLDS;
}

/* Without a fence, a write rests on a look at the target just before it, so none may outlast a pause. */
void gsi_rebuild_on_pause(struct gsi_run *run, bool paused)
{
    int64_t deadline_s = gsi_rebuild_deadline_s(gsi_state_of(run));
    if (paused && deadline_s)
        gsi_task_note(&run->task, GSI_WARNING,
                      "the stream runs out at %s; after that, catching up takes a comparison of both tables",
                      gsi_time_text(deadline_s).text);
    if (!paused && gsi_rebuild_of(run)->replication && gsi_rebuild_is_unfenced(run)) {
        gsi_rebuild_stop_jobs(run);
        gsi_run_restart(run, NULL);
    }
}

void gsi_rebuild_tend(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    struct gsi_rebuild_state *state = &rebuild->state;
    announce_stage(run);
    gsi_fences_tend(run);
    if (gsi_fences_are_stale(run)) {
        gsi_rebuild_stop_jobs(run);
        restart(run, "the target's fence has not been seen for a while");
        return;
    }
    gsi_window_tend(run);
    gsi_replication_tend(rebuild->replication);
    const char *source_gap = rebuild->replication ? gsi_replication_gap(rebuild->replication) : NULL;
    const char *watch_gap = rebuild->watch ? gsi_target_watch_gap(rebuild->watch) : NULL;
    if (rebuild->fences.polls && rebuild->fences.disturbed) {
        gsi_rebuild_stop_jobs(run);
        restart(run,
                "a resource policy that holds a fence was changed by someone else, or by a late request");
    } else if (rebuild->watch && gsi_target_watch_foreign(rebuild->watch)->count) {
        gsi_rebuild_stop_jobs(run);
        restart(run, "someone else has written to the target");
    } else if (rebuild->watch && rebuild->replication && gsi_target_watch_expired_s(rebuild->watch)) {
        gsi_rebuild_stop_jobs(run);
        gsi_tables_forget_ttl(run);
        restart(run, "someone has given the target a time to live, which has deleted items");
    } else if (watch_gap) {
        restart_after_gap(run, &state->watch, GSI_ON_TARGET_GAP, state->target.label, watch_gap);
    } else if (source_gap && !rebuild->tolerates_source_gap) {
        restart_after_gap(run, &state->stream, GSI_ON_SOURCE_GAP, state->source.label, source_gap);
    } else if (has_unexplained_items(rebuild)) {
        heed_unexplained_items(run);
    }
}

void gsi_rebuild_progress(struct gsi_run *run, struct gsi_progress *progress)
{
    const struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (rebuild->replication && gsi_replication_position(rebuild->replication)) {
        progress->items = (double)gsi_replication_activity(rebuild->replication)->changes;
        progress->lag_s = gsi_replication_lag_s(rebuild->replication);
    }
    gsi_copier_progress(rebuild->copier, progress);
    gsi_snapshot_progress(rebuild->snapshot, progress);
    gsi_through_s3_progress(run, progress);
    gsi_deferred_indexes_progress(run, progress);
    gsi_verifier_progress(rebuild->audit ? gsi_audit_comparison(rebuild->audit) : rebuild->comparison,
                          progress);
}

void gsi_rebuild_conclude(struct gsi_run *run)
{
    gsi_rebuild_report_replication(run);
    gsi_rebuild_report(run, gsi_state_of(run));
    gsi_window_conclude(run);
    if (run->task.error.code == GSI_E_DATA)
        gsi_report_state(run, "different", "%s does not match %s.", run->target.label, run->source.label);
    gsi_report_unwritten(run);
    gsi_provision_conclude(run);
    gsi_deferred_indexes_conclude(run);
    gsi_through_s3_conclude(run);
}

/* A window is set only after the capacity has been put back, so at most one of the two has work. */
bool gsi_rebuild_undo(struct gsi_run *run, enum gsi_code outcome)
{
    return gsi_window_undo(run, outcome) && gsi_provision_undo(run, outcome);
}

void gsi_rebuild_release(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    gsi_rebuild_free_jobs(rebuild);
    gsi_fences_free(run);
    gsi_settings_free(rebuild->settings);
    gsi_rebuild_state_free(&rebuild->state);
    gsi_rebuild_lookup_free(&rebuild->lookup);
}
