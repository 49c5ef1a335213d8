/* revert: a live rebuild the other way, into the table that a cutover retired. It ends in sync, and an
 * ordinary cutover of the table in service finishes it. */
#include "engine/report.h"
#include "engine/tables.h"
#include "rebuild/admission.h"
#include "rebuild/first_fence.h"
#include "rebuild/hooks.h"
#include "rebuild/machines.h"
#include "rebuild/move.h"
#include "rebuild/reach_sync.h"
#include "rebuild/recheck.h"
#include "rebuild/reopen.h"
#include "rebuild/state_report.h"
#include "rebuild/streams.h"
#include "rebuild/take_over.h"
#include "table/policy.h"

struct revert {
    struct gsi_rebuild rebuild;
    struct gsi_rebuild_lookup retired; /* of the old table, which is the run's target */
    struct gsi_rebuild_lookup in_default_state;
};

/* The finished rebuild that is being reverted. */
static const struct gsi_rebuild_state *former_of(const struct gsi_run *run)
{
    return &((struct revert *)run->data)->retired.own;
}

static bool check_former(struct gsi_run *run, const struct gsi_rebuild_state *former)
{
    struct gsi_error *error = &run->task.error;
    if (gsi_rebuild_is_absent(former))
        return gsi_reopen_fail_absent(run);
    if (!gsi_move_require_directed(run, former))
        return false;
    if (former->stage != GSI_STAGE_DONE)
        return gsi_fail(
            error, GSI_E_REFUSED, "the rebuild of %s is not finished, so there is nothing to revert. %s",
            former->source.label,
            gsi_rebuild_is_cut_over(former) ? "Finish it with cutover first" : "Undo it with abort");
    if (*gsi_json_text(former->derivation, "loses"))
        return gsi_fail(error, GSI_E_REFUSED,
                        "the rebuild removed or replaced \"%s\", and going back would do the same to %s. "
                        "Rebuild %s with apply instead, and rules that bring it back",
                        gsi_json_text(former->derivation, "loses"), former->source.label,
                        former->target.label);
    return !gsi_json_flag(former->derivation, "overwrite") ||
           gsi_fail(error, GSI_E_REFUSED,
                    "the rebuild may have replaced or removed attributes by --derive with --overwrite, and "
                    "going back would do the same to %s. To accept that, rebuild %s with apply instead",
                    former->source.label, former->target.label);
}

static bool require_former_target(struct gsi_run *run)
{
    const struct gsi_rebuild_state *former = former_of(run);
    if (!former->target_is_gone)
        return gsi_rebuild_require_no_successor(run, former);
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "%s has been deleted, and its writes with it. To put %s back in service as it is, run abort",
        former->target.label, former->source.label);
}

static bool look_up(struct gsi_run *run)
{
    struct revert *revert = run->data;
    bool read = gsi_rebuild_lookup_step(&revert->retired, run, &run->target, run->request->target);
    return gsi_rebuild_look_up(&revert->rebuild.lookup, run) && read && check_former(run, former_of(run));
}

static bool find_tables(struct gsi_run *run)
{
    const struct gsi_rebuild_state *former = former_of(run);
    if (!gsi_tables_describe(run, run->request->target, false))
        return false;
    if (gsi_table_is_namesake(&former->source, run->target.table))
        return gsi_rebuild_refuse_namesake(run, former);
    return (gsi_table_is_tied(&former->source, run->target.table) &&
            gsi_table_is_tied(&former->target, run->source.table)) ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%s has been deleted, or replaced by another table. To get its schema back, rebuild %s "
                    "with apply",
                    former->source.label, former->target.label);
}

static bool may_miss_a_rebuild(const struct gsi_run *run)
{
    return gsi_has_other_state(run) && !gsi_rebuild_of(run)->lookup.as_source;
}

static bool check_default_state(struct gsi_run *run)
{
    return gsi_check_default_state(run, &((struct revert *)run->data)->in_default_state);
}

static bool forget_aborted_rebuild(struct gsi_run *run)
{
    return gsi_forget_aborted_rebuild(run, &((struct revert *)run->data)->in_default_state);
}

/* An open revert is checked once its state has been loaded. */
static bool check_stream(struct gsi_run *run)
{
    return gsi_rebuild_if_relevant(&gsi_rebuild_of(run)->lookup.own) ||
           gsi_source_stream_require_old_images(run, former_of(run)->new_key);
}

static bool ask_consent(struct gsi_run *run)
{
    struct gsi_table_handle *old = &run->target;
    if (!old->settings)
        old->settings = gsi_settings_new(old->client, old->table, GSI_SETTINGS_ALL);
    if (!gsi_settings_read(old->settings))
        return false;
    bool unreadable = false;
    bool has_consumers =
        gsi_settings_kinesis_streams(old->settings, &unreadable) || gsi_table_stream_arn(old->table);
    return gsi_run_consent(run, "%sMake %s equal to %s again, replacing and deleting its items?",
                           has_consumers
                               ? "Every write made since the cutover will reach the old table's stream "
                                 "consumers, unless you turn them off first. "
                               : "",
                           old->table->label, run->source.table->label);
}

/* A fence that has stood since a proved cutover shows that the old table holds nothing that the new one
 * lacks. */
static void begin(struct gsi_run *run)
{
    const struct gsi_rebuild_state *former = former_of(run);
    struct gsi_rebuild_state *state = gsi_state_of(run);
    /* A revert that was aborted has changed the fence, and says whether it stood meanwhile. */
    bool repeats = state->reverts && state->stage == GSI_STAGE_ABORTED &&
                   gsi_table_is_tied(&state->target, run->target.table) &&
                   state->fences.target.seen_s >= former->fences.source.seen_s;
    bool is_untouched = repeats ? gsi_rebuild_target_is_ours(state) : !former->kept_target;
    struct gsi_policy_revision revision = repeats ? state->fences.target : former->fences.source;
    revision.id = gsi_strdup(revision.id);
    gsi_rebuild_state_reset(state);
    state->fences.target = revision;
    gsi_rebuild_note(run, GSI_ON_REVERT_BEGUN, NULL);
    state->fingerprint = gsi_strdup("revert");
    state->begun_s = (int64_t)gsi_rebuild_now_s(run);
    state->command = gsi_request_command_line(run->request, GSI_COMMAND_REVERT, run->request->target, NULL);
    gsi_text_make_valid(state->command);
    state->live = state->reverts = true;
    state->new_key = former->new_key;
    state->allows_signed = former->allows_signed;
    state->dropped_indexes = json_incref(former->added_indexes);
    state->added_indexes = json_incref(former->dropped_indexes);
    state->move = gsi_move_new(run);
    gsi_table_tie(&state->source, run->source.table);
    gsi_table_tie(&state->target, run->target.table);
    gsi_source_stream_expect(state, run->source.table);
    if (!former->fences.token)
        return;
    gsi_first_fence_begin(&state->fences, former->fences.lead_ms);
    state->fences.carried = json_deep_copy(former->fences.carried);
    gsi_policy_retarget(state->fences.carried, gsi_table_arn(run->source.table),
                        gsi_table_arn(run->target.table));
    if (is_untouched && revision.id)
        gsi_rebuild_note(run, GSI_ON_TARGET_CLEARED, NULL);
}

static bool admit(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    bool of_an_earlier_table =
        state->stage == GSI_STAGE_DONE && !gsi_table_is_tied(&state->source, run->source.table);
    if (!gsi_rebuild_if_relevant(state) || of_an_earlier_table) {
        begin(run);
        return true;
    }
    if (!state->reverts || !gsi_table_is_tied(&state->target, run->target.table))
        return gsi_fail(&run->task.error, GSI_E_REFUSED, "%s has a rebuild of its own, as %s. %s that first",
                        state->source.label, state->target.label,
                        gsi_rebuild_is_cut_over(state) ? "Revert" : "Abort");
    return gsi_reopen_require(run, state, false) && (!gsi_rebuild_is_cut_over(state) || gsi_run_succeed(run));
}

static bool acquire(struct gsi_run *run)
{
    return gsi_reopen_acquire(run, admit) && gsi_reopen_route(run);
}

static bool warn_of_lost_indexes(struct gsi_run *run)
{
    for (struct gsi_table_part part = {0}; gsi_next_gsi_given_up(run, &part);)
        gsi_task_note(&run->task, GSI_WARNING,
                      "%s lacks the index %s. If that was read in the last day, the cutover needs "
                      "--allow-index-in-use",
                      run->target.table->label, part.index);
    return true;
}

static const struct gsi_phase flow[] = {
    {"prepare", look_up},
    {"prepare", require_former_target},
    {"prepare", find_tables},
    {"prepare", check_default_state, may_miss_a_rebuild},
    {"prepare", check_stream},
    {"prepare", warn_of_lost_indexes},
    {"prepare", ask_consent},
    {"prepare", forget_aborted_rebuild},
    {"prepare", acquire},
    {"prepare", gsi_run_save},
    {"prepare", gsi_rebuild_claim_target},
    {.flow = gsi_take_over_flow, .applies = gsi_rebuild_is_fenced},
    {.flow = gsi_reach_sync_flow},
    {0},
};

static void release(struct gsi_run *run)
{
    gsi_rebuild_lookup_free(&((struct revert *)run->data)->retired);
    gsi_rebuild_lookup_free(&((struct revert *)run->data)->in_default_state);
    gsi_rebuild_release(run);
}

static const struct gsi_machine turned_machine =
    GSI_REBUILD_MACHINE(flow, struct revert, gsi_rebuild_tend, release);

/* The move and its revert each have the record rebuild#NAME, so with one name they cannot share a file. */
static bool check_room_for_state(struct gsi_run *run, const struct gsi_rebuild_lookup *lookup)
{
    const struct gsi_rebuild_state *former = &lookup->own;
    return gsi_store_is_shared(lookup->store) || strcmp(former->source.name, former->target.name) != 0 ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "both tables are named %s, and the state file %s cannot hold the way back beside the "
                    "move. To go back, move %s with apply, another --target name and another --state",
                    former->source.name, gsi_store_name(lookup->store), former->target.label);
}

/* The user names the old table. From here on the run's source is the one in service. */
static bool turn_around(struct gsi_run *run)
{
    struct gsi_rebuild_lookup *lookup = &gsi_rebuild_of(run)->lookup;
    if (!gsi_rebuild_look_up(lookup, run) || !gsi_rebuild_lookup_require_readable(lookup, run) ||
        !check_former(run, &lookup->own) || !check_room_for_state(run, lookup))
        return false;
    struct gsi_request *request = run->request;
    bool moved = gsi_run_has_two_places(run);
    gsi_request_turn_around(request, lookup->own.target.name,
                            moved ? gsi_client_region(run->source.client) : NULL,
                            moved ? gsi_client_region(run->target.client) : NULL);
    GSI_SWAP(run->source.client, run->target.client);
    gsi_report_table(run, &run->source, request->table);
    gsi_report_table(run, &run->target, request->target);
    gsi_control_free(run->source.control);
    run->source.control = gsi_control_new(run->source.client, request->table);
    return gsi_run_switch(run, &turned_machine);
}

static const struct gsi_phase first_flow[] = {
    {"prepare", turn_around},
    {0},
};

const struct gsi_machine gsi_revert_machine =
    GSI_REBUILD_MACHINE(first_flow, struct gsi_rebuild, NULL, gsi_rebuild_release);
