#include "rebuild/context.h"

#include <math.h>

#include "engine/item_report.h"
#include "engine/pointer.h"
#include "engine/report.h"

enum {
    /* The position in the stream is saved by whole rounds, so several must fit within a time limit. */
    ROUNDS_PER_TIME_LIMIT = 8,
    BUSY_WITHIN_S = 10,
};

bool gsi_rebuild_note(struct gsi_run *run, enum gsi_rebuild_event event, json_t *detail)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    return gsi_rebuild_state_apply(state, event, detail) ||
           gsi_fail(&run->task.error, GSI_E_STATE,
                    "the rebuild of %s is at stage %s, where event %d cannot happen. Please report this",
                    run->source.label, gsi_stage_name(state->stage), (int)event);
}

bool gsi_rebuild_note_equal(struct gsi_run *run)
{
    return gsi_rebuild_note(run, GSI_ON_COMPARED_EQUAL,
                            json_incref(json_object_get(run->report, "verification")));
}

bool gsi_rebuild_advance(struct gsi_run *run, enum gsi_rebuild_event event)
{
    return (!gsi_run_phase_begins(run) || gsi_rebuild_note(run, event, NULL)) && gsi_run_save(run);
}

bool gsi_rebuild_claim_target(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    if (!state->move)
        return gsi_pointer_write(run, GSI_TARGET_POINTER, state->target.name, state->source.name);
    struct gsi_span source = gsi_tied_arn(&state->source);
    json_t *members =
        json_pack("{s:s,s:s%}", "identity", state->target.identity, "moving_from", source.data, source.size);
    bool written =
        gsi_pointer_put(run, gsi_run_target_store(run), GSI_TARGET_POINTER, state->target.name, members);
    json_decref(members);
    return written;
}

bool gsi_rebuild_unclaim_target(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return (state->move && !state->target.identity) ||
           gsi_pointer_put(run, gsi_run_target_store(run), GSI_TARGET_POINTER, state->target.name, NULL);
}

bool gsi_rebuild_time_reached(struct gsi_run *run, double at_s)
{
    double left_s = at_s - gsi_rebuild_now_s(run);
    return left_s <= 0 ||
           gsi_task_reached(&run->task, gsi_task_now_ms(&run->task) + (uint64_t)ceil(left_s * 1000));
}

/* A round waits for the writes of the copy and of earlier runs, or they could land on top of its own. */
static bool may_begin_round(void *user, uint64_t at_ms)
{
    struct gsi_run *run = user;
    return gsi_task_reached(&run->task, run->earlier_writes_land_ms) &&
           gsi_copier_has_written(gsi_rebuild_of(run)->copier, at_ms);
}

static bool target_is_complete(void *user)
{
    const struct gsi_run *run = user;
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return state->stage == GSI_STAGE_IN_SYNC && !gsi_rebuild_needs_repair(state) &&
           !gsi_unwritten_count(&run->unwritten);
}

struct gsi_source_stream gsi_rebuild_source_stream(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    const struct gsi_stream_state *stream = &state->stream;
    const char *view = stream->own ? GSI_OWN_VIEW : state->closed_view;
    if (gsi_stream_is_current(stream, run->source.table))
        view = gsi_table_stream_view(run->source.table);
    else if (!stream->closing || gsi_fences_of(run)->window_stage == GSI_WINDOW_NONE)
        return (struct gsi_source_stream){0};
    return (struct gsi_source_stream){stream->arn, view, stream->position, !stream->own};
}

uint64_t gsi_rebuild_record_patience_ms(const struct gsi_run *run)
{
    const struct gsi_service_traits *service = gsi_client_service(run->source.client);
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    /* Nothing reads the stream during an import, so its records are all old by the time they are wanted. */
    bool after_import =
        state->load.import_unchecked || (state->load.import.arn && state->stage == GSI_STAGE_CREATING);
    uint64_t usual_ms = after_import ? service->old_record_ms : service->late_record_ms;
    return run->request->time_limit_ms ? GSI_MIN(usual_ms, run->request->time_limit_ms / 4) : usual_ms;
}

void gsi_rebuild_start_replication(struct gsi_run *run, enum gsi_replication_mode mode)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    struct gsi_rebuild_state *state = &rebuild->state;
    if (state->live && !state->stream.position && state->stage != GSI_STAGE_CREATING)
        gsi_rebuild_note(run, GSI_ON_SOURCE_GAP, NULL);
    rebuild->replication = gsi_replication_new(&(struct gsi_replication_spec){
        .route = &run->route,
        .mode = mode,
        .unwritten = &run->unwritten,
        .doubts = state->doubts,
        .ahead = &state->ahead,
        .patience_ms = gsi_rebuild_record_patience_ms(run),
        .round_s = (double)run->request->time_limit_ms / 1000 / ROUNDS_PER_TIME_LIMIT,
        .may_begin = may_begin_round,
        .target_is_complete = target_is_complete,
        .user = run});
    gsi_replication_follow(rebuild->replication, gsi_rebuild_source_stream(run));
    gsi_replication_hold(rebuild->replication, true);
}

bool gsi_rebuild_step_comparison(struct gsi_run *run)
{
    if (!gsi_verifier_step(gsi_rebuild_of(run)->comparison))
        return false;
    /* A repair lists the signed items that the target lacks, and they must not be counted twice. */
    if (!run->route.allows_signed && !gsi_unwritten_count(&run->unwritten)) {
        json_t *items = gsi_problem_list_save(&gsi_rebuild_found(run)->signed_items);
        gsi_problem_list_load(&run->unwritten.rejected, items);
        json_decref(items);
    }
    return true;
}

bool gsi_rebuild_compare(struct gsi_run *run, struct gsi_verifier_spec spec)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (gsi_run_phase_begins(run)) {
        spec.route = &run->route;
        gsi_verifier_free(rebuild->comparison);
        rebuild->comparison = gsi_verifier_new(&spec);
    }
    if (!gsi_rebuild_step_comparison(run))
        return false;
    gsi_report_verification(run, gsi_rebuild_found(run), false);
    return true;
}

void gsi_rebuild_record_progress(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    struct gsi_rebuild_state *state = &rebuild->state;
    gsi_copier_checkpoint(rebuild->copier);
    if (rebuild->copier)
        gsi_report_copy(run, &state->copy);

    state->late_writes = gsi_late_writes_now(run, true);
    if (rebuild->replication) {
        gsi_json_replace(&state->doubts, gsi_replication_doubts(rebuild->replication));
        state->was_busy = gsi_rebuild_now_s(run) <
                          gsi_replication_activity(rebuild->replication)->last_change_s + BUSY_WITHIN_S;
    }

    json_t *position = rebuild->replication ? gsi_replication_position(rebuild->replication) : NULL;
    if (position)
        gsi_json_replace(&state->stream.position, json_incref(position));
    if (rebuild->replication && gsi_unwritten_count(&run->unwritten))
        gsi_rebuild_note(run, GSI_ON_ITEMS_SKIPPED, NULL);
    /* That event drops a saved comparison. One that is under way saves the skipped items with itself. */
    gsi_checkpoint_comparison(run,
                              rebuild->audit ? gsi_audit_comparison(rebuild->audit) : rebuild->comparison);

    json_t *watched = rebuild->watch ? gsi_target_watch_checkpoint(rebuild->watch) : NULL;
    if (watched)
        gsi_json_replace(&state->watch.position, watched);
    if (rebuild->watch && gsi_target_watch_expired_s(rebuild->watch))
        gsi_rebuild_state_note_expiry(state, gsi_target_watch_expired_s(rebuild->watch));
    if (rebuild->watch && gsi_target_watch_foreign(rebuild->watch)->count)
        gsi_rebuild_note(run, GSI_ON_FOREIGN_WRITES,
                         gsi_problem_list_save(gsi_target_watch_foreign(rebuild->watch)));
}

void gsi_rebuild_report_replication(struct gsi_run *run)
{
    const struct gsi_replication *replication = gsi_rebuild_of(run)->replication;
    if (!replication || !gsi_replication_position(replication))
        return;
    double lag_s = gsi_replication_lag_s(replication);
    gsi_report_set(run, "sync",
                   json_pack("{s:I,s:o*}", "changes",
                             (json_int_t)gsi_replication_activity(replication)->changes, "lag_seconds",
                             lag_s >= 0 ? json_real(lag_s) : NULL));
}

static void free_loading(struct gsi_loading *loading)
{
    gsi_quota_free(&loading->quota);
    gsi_index_count_free(loading->count);
    gsi_metrics_free(loading->backfill);
    gsi_index_list_free(&loading->indexes);
    gsi_stream_free(loading->stream);
    gsi_transfer_free(loading->transfer);
}

void gsi_rebuild_free_jobs(struct gsi_rebuild *rebuild)
{
    free_loading(&rebuild->loading);
    gsi_copier_free(rebuild->copier);
    gsi_verifier_free(rebuild->comparison);
    gsi_audit_free(rebuild->audit);
    gsi_snapshot_free(rebuild->snapshot);
    gsi_process_free(rebuild->switch_command);
    gsi_record_free(rebuild->outside_proof);
    gsi_optional_calls_free(&rebuild->last_stream);
    gsi_optional_calls_free(&rebuild->legacy.calls);
    gsi_traffic_free(&rebuild->traffic);
    gsi_scaling_free(rebuild->scaling);
    gsi_capacity_free(rebuild->capacity);
    gsi_replication_free(rebuild->replication);
    gsi_target_watch_free(rebuild->watch);
    *rebuild = (struct gsi_rebuild){.lookup = rebuild->lookup,
                                    .state = rebuild->state,
                                    .fences = rebuild->fences,
                                    .settings = rebuild->settings};
}

void gsi_rebuild_stop_jobs(struct gsi_run *run)
{
    gsi_rebuild_record_progress(run);
    gsi_rebuild_report_replication(run);
    gsi_rebuild_free_jobs(gsi_rebuild_of(run));
}
