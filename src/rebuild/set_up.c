/* Each change is saved as an intent first, so that a rerun or an abort can tell that it was ours. */
#include "rebuild/set_up.h"

#include "engine/tables.h"
#include "engine/worker_share.h"
#include "rebuild/admission.h"
#include "rebuild/catch_up.h"
#include "rebuild/deferred_indexes.h"
#include "rebuild/expiry.h"
#include "rebuild/fences.h"
#include "rebuild/first_fence.h"
#include "rebuild/move.h"
#include "rebuild/provision.h"
#include "rebuild/recheck.h"
#include "rebuild/reopen.h"
#include "rebuild/streams.h"
#include "rebuild/take_over.h"
#include "rebuild/target_check.h"
#include "rebuild/through_s3.h"
#include "rebuild/window.h"

static bool is_fresh(const struct gsi_run *run)
{
    return gsi_state_of(run)->stage == GSI_STAGE_NONE;
}

static bool check_target_is_free(struct gsi_run *run)
{
    struct gsi_rebuild_lookup *lookup = &gsi_rebuild_of(run)->lookup;
    const char *target = run->plan->result->name;
    if (gsi_run_phase_begins(run))
        gsi_rebuild_lookup_free(lookup);
    if (!gsi_rebuild_lookup_step(lookup, run, &run->target, target))
        return false;
    const struct gsi_rebuild_state *other = lookup->as_target ? lookup->as_target : lookup->as_source;
    return !other || other->stage == GSI_STAGE_DONE ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%s is part of the open rebuild of %s. Name another table with --target",
                    run->plan->result->label, other->source.label);
}

static bool find_tables(struct gsi_run *run)
{
    return gsi_tables_describe(run, run->plan->result->name, false) &&
           (run->source.table ||
            gsi_fail(&run->task.error, GSI_E_SERVICE, "%s has just been deleted", run->source.label));
}

/* A move claims its target by identity, so this check needs the target's description. */
static bool check_no_other_move(struct gsi_run *run)
{
    const char *moving_from = gsi_rebuild_moving_into(&gsi_rebuild_of(run)->lookup, run->target.table);
    return !moving_from || gsi_rebuild_refuse_arriving(run, run->target.table->label, moving_from);
}

/* A table that an import may have made is judged by the import's description instead. */
static bool has_target(const struct gsi_run *run)
{
    return run->target.table && !gsi_rebuild_has_import(run);
}

static bool creates_target(const struct gsi_run *run)
{
    return !run->target.table && !gsi_rebuild_imports(run);
}

static bool await_target(struct gsi_run *run)
{
    gsi_rebuild_state_disown_late_target(gsi_state_of(run), run->target.table);
    return gsi_control_await_active(run->target.control, &run->target.table);
}

struct gsi_table *gsi_set_up_first_target(const struct gsi_run *run, const struct gsi_table *planned)
{
    struct gsi_table *table = gsi_table_copy(planned);
    if (gsi_rebuild_has_pending_indexes(run))
        gsi_deferred_indexes_leave_out(table);
    return table;
}

/* A table that we created is checked too: after a lost reply to CreateTable, it may be someone else's. */
static bool check_target(struct gsi_run *run)
{
    const struct gsi_table *target = run->target.table;
    if (!gsi_state_of(run)->created_target && !gsi_load_route_is_default(&run->request->wanted.load))
        return gsi_fail(
            &run->task.error, GSI_E_REFUSED,
            "%s exists already, and this way of loading is only for a table that add-gsi creates. "
            "Delete it, or abort and name another table with --target",
            target->label);
    struct gsi_table *first = gsi_set_up_first_target(run, run->plan->result);
    bool fits = gsi_check_target_shape(run, first);
    gsi_table_free(first);
    return fits && gsi_check_target_empty(run);
}

static bool record_plan(struct gsi_run *run)
{
    const struct gsi_plan *plan = run->plan;
    struct gsi_rebuild_state *state = gsi_state_of(run);
    if (gsi_run_phase_begins(run) && gsi_first_fence_choose(run) &&
        gsi_rebuild_note(run, GSI_ON_BEGUN, NULL)) {
        state->fingerprint = gsi_strdup(plan->fingerprint);
        state->begun_s = (int64_t)gsi_rebuild_now_s(run);
        state->command = gsi_request_command_line(run->request, GSI_COMMAND_APPLY, run->request->table, NULL);
        gsi_text_make_valid(state->command);
        run->overwrite_spent = true; /* the target is empty */
        state->live = !plan->offline;
        state->promised_offline = run->request->offline;
        state->new_key = plan->new_key;
        state->allows_signed = run->request->allow_signed;
        state->allows_index_in_use = run->request->allow_index_in_use;
        state->move = gsi_move_new(run);
        state->target.name = gsi_strdup(plan->result->name);
        state->target.label = gsi_strdup(plan->result->label);
        gsi_rebuild_state_plan_load(state, &run->request->wanted.load, plan->result);
        state->dropped_indexes = json_deep_copy(plan->drops);
        state->added_indexes = json_array();
        for (size_t i = 0; i < plan->additions.count; i++)
            json_array_append_new(state->added_indexes, json_string(plan->additions.at[i].name));
        gsi_table_tie(&state->source, run->source.table);
        /* The plan has the description from before the consent question. */
        gsi_source_stream_expect(state,
                                 gsi_table_stream_arn(run->source.table) ? run->source.table : plan->result);
        gsi_rebuild_state_derive(state, plan->derivation, run->request->overwrite);
    }
    return !gsi_task_failed(&run->task) && gsi_run_save(run);
}

static bool is_move(const struct gsi_run *run)
{
    return gsi_state_of(run)->move != NULL;
}

static bool is_in_one_place(const struct gsi_run *run)
{
    return !is_move(run);
}

static void disown_target(struct gsi_run *run)
{
    gsi_state_of(run)->created_target = false;
    gsi_json_replace(&gsi_state_of(run)->capacity_before, NULL);
}

/* A table that our CreateTable did not make is someone else's, which abort must not delete. But that of an
 * earlier run may have been too new to be found. */
static void withdraw_intent(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    state->creating_s = gsi_rebuild_of(run)->earlier_creation_s;
    gsi_rebuild_state_disown_late_target(state, run->target.table);
    if (!state->creating_s || !state->created_target)
        disown_target(run);
}

static bool create_target(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    if (gsi_run_phase_begins(run))
        gsi_rebuild_of(run)->earlier_creation_s = state->created_target ? state->creating_s : 0;
    state->created_target = true;
    state->creating_s = (int64_t)gsi_client_time(run->target.client);
    struct gsi_table *table = gsi_set_up_first_target(run, run->plan->result);
    if (gsi_rebuild_provisions(run))
        gsi_provision_prepare(run, table);
    json_t *request = gsi_tables_create_request(run, table);
    gsi_table_free(table);
    gsi_first_fence_add_to_create(run, request);
    bool created = gsi_run_save(run) && gsi_control_create(run->target.control, request, &run->target.table);
    gsi_fences_advise(run);
    json_decref(request);
    if (created ? !gsi_control_may_have_changed(run->target.control)
                : gsi_task_failed(&run->task) && gsi_control_was_refused(run->target.control))
        withdraw_intent(run);
    return created;
}

static bool check_created(struct gsi_run *run)
{
    bool ours = check_target(run);
    if (run->task.error.code == GSI_E_REFUSED)
        disown_target(run);
    return ours;
}

static const struct gsi_phase create_flow[] = {
    {"create target", gsi_provision_choose_rate, gsi_rebuild_provisions},
    {"create target", create_target},
    {"create target", check_created},
    {0},
};

static bool tie_target(struct gsi_run *run)
{
    gsi_table_tie(&gsi_state_of(run)->target, run->target.table);
    return gsi_reopen_route(run);
}

static bool target_may_lack_policies(const struct gsi_run *run)
{
    return is_move(run) && gsi_rebuild_is_fenced(run) &&
           gsi_client_service(run->target.client)->may_lack_fences;
}

/* The plan could look only at the source's service, since it takes a table to ask for a policy. */
static bool check_target_has_policies(struct gsi_run *run)
{
    struct gsi_table_handle *target = &run->target;
    if (!target->settings)
        target->settings = gsi_settings_new(target->client, target->table, GSI_SETTINGS_TTL_AND_POLICY);
    if (!gsi_settings_read(target->settings))
        return false;
    const char *problem = gsi_settings_policy_problem(target->settings);
    if (problem) {
        gsi_task_note(&run->task, GSI_WARNING,
                      "%s can have no fence, so writers must stop for the cutover: %s", target->table->label,
                      problem);
        gsi_fence_state_free(&gsi_state_of(run)->fences);
    }
    return true;
}

static bool is_adopted(const struct gsi_run *run)
{
    return !gsi_state_of(run)->created_target;
}

static bool end_set_up(struct gsi_run *run)
{
    return gsi_rebuild_advance(run, gsi_rebuild_imports(run) ? GSI_ON_IMPORTED : GSI_ON_TARGET_READY);
}

static bool copies(const struct gsi_run *run)
{
    return !gsi_rebuild_imports(run);
}

const struct gsi_phase gsi_set_up_flow[] = {
    {"prepare", check_target_is_free, is_fresh},
    {"prepare", find_tables},
    {"prepare", check_no_other_move, is_fresh},
    {"prepare", await_target, has_target},
    {"prepare", check_target, has_target},
    {"prepare", record_plan, is_fresh},
    {"prepare", gsi_rebuild_claim_target, is_in_one_place},
    {.flow = gsi_source_stream_on_flow, .applies = gsi_rebuild_is_live},
    {.flow = create_flow, .applies = creates_target},
    {.flow = gsi_through_s3_flow, .applies = gsi_rebuild_imports},
    {"create target", tie_target},
    {NULL, gsi_run_save, is_move},
    {NULL, gsi_rebuild_claim_target, is_move},
    {NULL, check_target_has_policies, target_may_lack_policies},
    {NULL, gsi_recheck_target_replicas},
    {NULL, gsi_expiry_check, is_adopted},
    {.flow = gsi_first_fence_flow, .applies = gsi_rebuild_is_fenced},
    {.flow = gsi_provision_raise_flow},
    {.flow = gsi_enter_stream_flow, .applies = gsi_rebuild_is_live},
    {"copy", end_set_up, copies},
    {NULL, end_set_up, gsi_rebuild_imports},
    {0},
};

static bool holds_lease(const struct gsi_run *run)
{
    return !(gsi_run_is_worker(run) && gsi_shares_prepared(run));
}

/* Workers leave the stream to the run that follows them. */
static bool follows_stream(const struct gsi_run *run)
{
    return gsi_rebuild_is_live(run) && holds_lease(run);
}

/* Foreign writes do not stop the copy: it then only inserts, and cutover --keep-target needs it complete. */
static bool is_copied(const struct gsi_run *run)
{
    return !gsi_rebuild_is_copying(run);
}

static bool inspects_fences(const struct gsi_run *run)
{
    return gsi_rebuild_is_fenced(run) && holds_lease(run);
}

const struct gsi_phase gsi_resume_flow[] = {
    {"prepare", gsi_reopen_tables},
    {.flow = gsi_take_over_flow, .applies = inspects_fences},
    {"prepare", gsi_recheck_target_replicas, gsi_rebuild_is_copying},
    {"prepare", gsi_target_require_no_foreign_writes, is_copied},
    {.flow = gsi_provision_raise_flow},
    {.flow = gsi_enter_stream_flow, .applies = follows_stream},
    {NULL, gsi_run_save, holds_lease},
    {0},
};
