/* abort: undoes an open rebuild. The target is deleted only if add-gsi created it, nobody else has written
 * to it, and the source is still there.
 *
 * It stops any run of the rebuild, finds the tables, checks the target, and only then undoes anything. */
#include "engine/load_capacity.h"
#include "engine/order.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "engine/worker_share.h"
#include "rebuild/aborted.h"
#include "rebuild/deferred_indexes.h"
#include "rebuild/fences.h"
#include "rebuild/handover.h"
#include "rebuild/hooks.h"
#include "rebuild/machines.h"
#include "rebuild/provision.h"
#include "rebuild/reopen.h"
#include "rebuild/set_up.h"
#include "rebuild/state_report.h"
#include "rebuild/stream_intent.h"
#include "rebuild/streams.h"
#include "rebuild/take_over.h"
#include "rebuild/target_check.h"
#include "rebuild/through_s3.h"
#include "rebuild/watch.h"

enum { LOOK_AGAIN_MS = 500 };

struct undoing {
    struct gsi_rebuild rebuild;
    struct gsi_survey survey;
    struct gsi_order stop;
    bool has_source;       /* the rebuild's own table, not a later one of its name */
    bool has_target;       /* likewise */
    bool deletes;          /* the target */
    bool audited;          /* and found nothing of anyone else's in the target */
    int64_t reopened_by_s; /* the source, after a cutover had fenced it */
    bool relies_on_fence;  /* to keep others out of the target between its check and its deletion */
};

static struct undoing *undoing_of(const struct gsi_run *run)
{
    return run->data;
}

static bool admit(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    if (state->stage == GSI_STAGE_ABORTED)
        return gsi_run_switch(run, &gsi_repeated_abort_machine);
    if (gsi_rebuild_is_absent(state))
        return gsi_abort_fail_absent(run);
    if (!gsi_rebuild_require_no_successor(run, state))
        return false;
    const char *source = state->source.label;
    const char *target = state->target.label;
    return gsi_rebuild_state_allows(state, GSI_ON_ABORT_BEGUN) ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%s has been cut over to %s, which may hold writes that %s lacks. To go back with them, "
                    "run revert %s%s",
                    source, target, source, state->source.name, gsi_json_text(state->move, "options"));
}

static bool peek(struct gsi_run *run)
{
    return gsi_reopen_peek(run, admit);
}

static bool ask_consent(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = &gsi_rebuild_of(run)->lookup.own;
    if (gsi_rebuild_is_cut_over(state))
        return gsi_run_consent(run,
                               "%s is gone. If no other table has taken its place, put %s back in service, "
                               "without the writes made since the cutover?",
                               state->target.label, state->source.label);
    return gsi_run_consent(run, "Abort the rebuild of %s, and %s %s?", state->source.label,
                           state->created_target ? "delete" : "stop filling", state->target.label);
}

/* Runs that cannot be seen are not stopped, and the lease then refuses the abort. */
static bool find_runs(struct gsi_run *run)
{
    struct undoing *undoing = undoing_of(run);
    const char *job = gsi_record_id(undoing->rebuild.lookup.own_record);
    if (!gsi_survey_step(&undoing->survey, run))
        return false;
    if (undoing->survey.error.code && undoing->rebuild.lookup.running && !run->record)
        gsi_task_note(&run->task, GSI_WARNING, "a run that is at work cannot be told to stop: %s",
                      undoing->survey.error.message);
    json_t *runs = gsi_survey_runs(&undoing->survey, run);
    for (size_t i = 0; i < json_array_size(runs) && !run->record; i++)
        if (gsi_json_is(json_array_get(runs, i), "job", job))
            gsi_order_add_job(&undoing->stop, job, 0);
    json_decref(runs);
    gsi_order_begin(&undoing->stop, gsi_order_stop_change());
    return true;
}

static bool has_runs(const struct gsi_run *run)
{
    return undoing_of(run)->stop.jobs != NULL;
}

/* The lease is asked for meanwhile, so that the waits for a killed run's notice and for its lease overlap. */
static bool stop_runs(struct gsi_run *run)
{
    struct undoing *undoing = undoing_of(run);
    if (gsi_order_step(&undoing->stop, run, &undoing->survey))
        return true;
    if (gsi_run_use_record(run, GSI_DEFAULT_STATE, gsi_record_id(undoing->rebuild.lookup.own_record)))
        gsi_record_acquire(run->record, GSI_CONTEST_WAIT);
    return false;
}

static bool acquire(struct gsi_run *run)
{
    return gsi_reopen_acquire(run, admit);
}

static bool await_workers(struct gsi_run *run)
{
    return gsi_shares_await_idle(run, gsi_record_id(run->record));
}

/* A table or a stream that an earlier run asked for may have yet to appear. */
static bool is_setting_up(const struct gsi_run *run)
{
    return !gsi_state_of(run)->target.identity;
}

static bool may_be_importing(const struct gsi_run *run)
{
    return is_setting_up(run) && gsi_rebuild_has_import(run);
}

static bool has_status(const struct gsi_table *table, const char *status)
{
    return gsi_json_is(table->description, "TableStatus", status);
}

static bool find_tables(struct gsi_run *run)
{
    struct undoing *undoing = undoing_of(run);
    struct gsi_rebuild_state *state = gsi_state_of(run);
    if (!gsi_tables_describe(run, state->target.name, false))
        return false;
    gsi_rebuild_state_disown_late_target(state, run->target.table);
    if (gsi_table_is_namesake(&state->source, run->source.table))
        return gsi_rebuild_refuse_namesake(run, state);
    undoing->has_source = gsi_table_is_tied(&state->source, run->source.table);
    /* A run that stopped during CreateTable has not tied the table yet. */
    undoing->has_target = state->target.identity ? gsi_table_is_tied(&state->target, run->target.table)
                                                 : run->target.table && undoing->has_source;
    undoing->deletes =
        undoing->has_target && state->created_target && (undoing->has_source || run->request->overwrite);
    /* A file can be taken to any account or endpoint. A state table stays beside the rebuild's source. */
    if (!undoing->has_source && !undoing->has_target && !gsi_store_is_shared(run->store) &&
        !run->request->overwrite)
        return gsi_fail(
            &run->task.error, GSI_E_REFUSED,
            "neither table of the rebuild in %s is in %s at %s. Check the Region, the profile and the "
            "endpoint. If both tables are gone, add --overwrite",
            gsi_store_name(run->store), gsi_client_region(run->source.client),
            gsi_client_endpoint(run->source.client));
    return !undoing->has_source || !undoing->has_target || gsi_reopen_route(run);
}

static double target_shows_by_s(const struct gsi_run *run)
{
    return (double)gsi_state_of(run)->creating_s + 1 +
           (double)gsi_client_service(run->target.client)->description_ms / 1000;
}

/* A table that was only just created may not be found yet, and would be left behind. */
static bool target_may_be_hidden(const struct gsi_run *run)
{
    return !run->target.table && gsi_state_of(run)->created_target &&
           gsi_client_time(run->target.client) < target_shows_by_s(run);
}

static bool look_again(struct gsi_run *run)
{
    return gsi_run_phase_has_lasted(run, LOOK_AGAIN_MS) && gsi_run_repeat_flow(run);
}

static const struct gsi_phase find_flow[] = {
    {NULL, find_tables},
    {NULL, look_again, target_may_be_hidden},
    {0},
};

/* There is no check with --overwrite, or once an earlier abort has got past it for good. */
static bool must_check_target(const struct gsi_run *run)
{
    const struct undoing *undoing = undoing_of(run);
    bool under_way = gsi_state_of(run)->stage == GSI_STAGE_ABORTING &&
                     (!undoing->deletes || has_status(run->target.table, "DELETING"));
    return undoing->has_source && undoing->has_target && !run->request->overwrite && !under_way;
}

/* An earlier abort did not get as far as deleting the table, and what it saw there no longer counts. */
static bool withdraw_earlier_abort(struct gsi_run *run)
{
    return gsi_state_of(run)->stage != GSI_STAGE_ABORTING ||
           gsi_rebuild_note(run, GSI_ON_ABORT_WITHDRAWN, NULL);
}

static bool deletes_target(const struct gsi_run *run)
{
    return undoing_of(run)->deletes;
}

static bool deletes_before_copy(const struct gsi_run *run)
{
    return deletes_target(run) && gsi_state_of(run)->stage == GSI_STAGE_CREATING &&
           !gsi_rebuild_has_import(run);
}

static bool await_target(struct gsi_run *run)
{
    return gsi_control_await_active(run->target.control, &run->target.table);
}

/* After a CreateTable that got no answer, a table of that name may yet be someone else's. An emulator may
 * have dropped the fence that it was given. */
static bool spare_if_unlike(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    bool was_fenced = gsi_rebuild_is_fenced(run) && !gsi_client_service(run->target.client)->may_lack_fences;
    if (was_fenced && !gsi_policy_editor_step(gsi_target_policy(run)))
        return false;
    struct gsi_table *planned =
        state->load.planned ? gsi_set_up_first_target(run, state->load.planned) : NULL;
    undoing_of(run)->deletes =
        (!planned || gsi_table_same_shape(run->target.table, planned, NULL)) &&
        (!was_fenced || gsi_policy_editor_has(gsi_target_policy(run), gsi_fence_of(run, GSI_FENCE_CLOSED)));
    gsi_table_free(planned);
    return true;
}

/* Before the copy began, any item in the table is someone else's. */
static bool spare_if_filled(struct gsi_run *run)
{
    return gsi_tables_probe_target(run, &undoing_of(run)->deletes);
}

static bool deletes_copy(const struct gsi_run *run)
{
    return deletes_target(run) && !deletes_before_copy(run);
}

static bool lacks_evidence(const struct gsi_run *run)
{
    return !gsi_rebuild_target_is_ours(gsi_state_of(run));
}

static bool audit(struct gsi_run *run)
{
    return undoing_of(run)->audited = gsi_target_audit(run);
}

/* A watch proves something only when it has been read to its end. */
static bool lacks_proof(const struct gsi_run *run)
{
    return !gsi_fence_guards_target(run) && !gsi_rebuild_of(run)->watch_proved && !undoing_of(run)->audited;
}

static bool needs_watch(const struct gsi_run *run)
{
    return gsi_rebuild_is_live(run) && !gsi_fence_guards_target(run);
}

/* A table that is provisioned only for its load has too few read units for a comparison. */
static bool audits_without_reads(const struct gsi_run *run)
{
    return lacks_evidence(run) && gsi_load_capacity_ends_on_demand(gsi_state_of(run)->capacity_before);
}

/* The fence or the watch covers the time that an audit takes. */
static const struct gsi_phase prove_flow[] = {
    {NULL, gsi_provision_restore, audits_without_reads},
    {.flow = gsi_watch_open_flow, .applies = needs_watch},
    {NULL, audit, lacks_evidence},
    {.flow = gsi_watch_close_flow, .applies = needs_watch},
    {NULL, audit, lacks_proof},
    {0},
};

static bool has_fenced_copy(const struct gsi_run *run)
{
    return gsi_rebuild_is_fenced(run) && gsi_state_of(run)->stage != GSI_STAGE_CREATING;
}

static const struct gsi_phase check_target_flow[] = {
    {"check target", withdraw_earlier_abort},
    {.flow = gsi_take_over_flow, .applies = has_fenced_copy},
    {"check target", gsi_target_require_no_foreign_writes},
    {"check target", await_target, deletes_before_copy},
    {"check target", spare_if_unlike, deletes_before_copy},
    {"check target", spare_if_filled, deletes_before_copy},
    {.flow = prove_flow, .applies = deletes_copy},
    {0},
};

static bool begin_undoing(struct gsi_run *run)
{
    undoing_of(run)->relies_on_fence |= deletes_target(run) && gsi_fence_guards_target(run);
    gsi_rebuild_stop_jobs(run);
    gsi_fences_free(run);
    return gsi_rebuild_advance(run, GSI_ON_ABORT_BEGUN);
}

static bool has_closed_owners_stream(const struct gsi_run *run)
{
    return gsi_state_of(run)->closed_view != NULL;
}

static bool has_fenced_source(const struct gsi_run *run)
{
    return undoing_of(run)->has_source && gsi_state_of(run)->fences.source.id;
}

static bool read_source_policy(struct gsi_run *run)
{
    return gsi_policy_editor_step(gsi_source_policy(run));
}

/* A rebuild with another --state may have retired it. */
static bool source_is_ours_to_open(const struct gsi_run *run)
{
    return has_fenced_source(run) &&
           !gsi_policy_editor_shows_retired(gsi_fences_of(run)->source, gsi_state_of(run)->fences.token);
}

static bool reopen_source(struct gsi_run *run)
{
    if (!gsi_fence_set(run, gsi_source_policy(run), GSI_FENCE_NONE))
        return false;
    if (gsi_rebuild_of(run)->lookup.own.fences.window.falls_s)
        undoing_of(run)->reopened_by_s = gsi_state_of(run)->fences.source.enforced_s;
    return true;
}

/* Scaling outlives a table, and a later one of its name would inherit it. */
static bool remove_scaling(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (!rebuild->scaling)
        rebuild->scaling = gsi_scaling_new(run->target.client, run->target.table, NULL, GSI_SCALING_REMOVE);
    return gsi_scaling_step(rebuild->scaling);
}

static bool deletes_unindexed(const struct gsi_run *run)
{
    return deletes_target(run) && gsi_rebuild_has_pending_indexes(run);
}

static bool relies_on_fence(const struct gsi_run *run)
{
    return undoing_of(run)->relies_on_fence;
}

/* The steps since the target was checked may have taken a minute. */
static bool confirm_fence(struct gsi_run *run)
{
    if (!gsi_policy_editor_step(gsi_target_policy(run)))
        return false;
    if (gsi_fence_guards_target(run))
        return true;
    gsi_run_restart(run, "someone else has changed a resource policy that holds a fence");
    return false;
}

static bool delete_target(struct gsi_run *run)
{
    return gsi_control_delete(run->target.control);
}

static bool keeps_target(const struct gsi_run *run)
{
    return undoing_of(run)->has_target && !deletes_target(run);
}

static bool keeps_fenced_target(const struct gsi_run *run)
{
    return keeps_target(run) && gsi_rebuild_is_fenced(run);
}

/* The target of a revert goes back into retirement. */
static bool release_target(struct gsi_run *run)
{
    return gsi_fence_set(run, gsi_target_policy(run),
                         gsi_state_of(run)->reverts ? GSI_FENCE_RETIRED : GSI_FENCE_NONE);
}

/* The target's name may have passed to another table just before its fence was set. */
static bool has_namesake(const struct gsi_run *run)
{
    return run->target.table && !undoing_of(run)->has_target && gsi_rebuild_is_fenced(run) &&
           has_status(run->target.table, "ACTIVE");
}

static bool release_namesake(struct gsi_run *run)
{
    struct gsi_policy_editor *policy = gsi_target_policy(run);
    return gsi_policy_editor_step(policy) &&
           (!gsi_policy_editor_has(policy, gsi_fence_of(run, GSI_FENCE_CLOSED)) ||
            gsi_fence_set(run, policy, GSI_FENCE_NONE));
}

static bool finish(struct gsi_run *run)
{
    const struct undoing *undoing = undoing_of(run);
    struct gsi_rebuild_state *state = gsi_state_of(run);
    if (run->target.table && !undoing->deletes)
        gsi_table_tie(&state->target, run->target.table);
    if (gsi_run_phase_begins(run) && (double)undoing->reopened_by_s > gsi_client_time(run->source.client))
        gsi_report_finding(
            run, "warning", "still_fenced", NULL,
            "%s may refuse writes until %s, when the removal of its fence is sure to be enforced",
            state->source.label, gsi_time_text(undoing->reopened_by_s).text);
    if (gsi_run_phase_begins(run) && gsi_rebuild_note(run, GSI_ON_ABORTED, NULL) && undoing->has_source)
        gsi_stream_record(&state->stream, run->source.table, false); /* for a repeated abort */
    return gsi_run_save(run) &&
           gsi_abort_report(run, state->target.label,
                            undoing->deletes       ? " has been deleted."
                            : !undoing->has_target ? " was not add-gsi's to delete, or is gone."
                            : undoing->has_source  ? " was not add-gsi's to delete, and keeps its items."
                                                   : " has been kept, since its source is gone.");
}

static const struct gsi_phase flow[] = {
    {"prepare", peek},
    {"prepare", ask_consent},
    {"prepare", find_runs},
    {"stop the run", stop_runs, has_runs},
    {"prepare", acquire},
    {"prepare", await_workers, gsi_shares_prepared},
    {"prepare", gsi_late_changes_await, is_setting_up},
    {.flow = gsi_export_find_flow, .applies = gsi_rebuild_imports},
    {.flow = gsi_import_await_flow, .applies = may_be_importing},
    {.flow = find_flow},
    {.flow = check_target_flow, .applies = must_check_target},
    {"undo", begin_undoing},
    {"undo", gsi_late_changes_await},
    {.flow = gsi_source_stream_restore_flow, .applies = has_closed_owners_stream},
    {"undo", read_source_policy, has_fenced_source},
    {"undo", reopen_source, source_is_ours_to_open},
    {"undo", gsi_deferred_indexes_cancel, deletes_unindexed},
    {"undo", remove_scaling, deletes_target},
    {"undo", confirm_fence, relies_on_fence},
    {"undo", delete_target, deletes_target},
    /* The stream stays on until here: a rerun that audits the target needs it to explain the differences. */
    {.flow = gsi_source_stream_off_flow},
    {.flow = gsi_watch_stream_off_flow, .applies = keeps_target},
    {"undo", gsi_provision_restore, keeps_target},
    {"undo", release_target, keeps_fenced_target},
    {"undo", release_namesake, has_namesake},
    {"undo", gsi_late_changes_await},
    {"undo", gsi_rebuild_unclaim_target},
    {"undo", finish},
    {0},
};

static void release(struct gsi_run *run)
{
    gsi_order_free(&undoing_of(run)->stop);
    gsi_survey_free(&undoing_of(run)->survey);
    gsi_rebuild_release(run);
}

const struct gsi_machine gsi_abort_machine =
    GSI_REBUILD_MACHINE(flow, struct undoing, gsi_rebuild_tend, release);
