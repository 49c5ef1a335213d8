#include "rebuild/window.h"

#include <math.h>

#include "engine/late_writes.h"
#include "plan/pause.h"
#include "rebuild/fences.h"
#include "rebuild/streams.h"

enum {
    OPENING_MARGIN_S = 1,      /* for the clock, and for a write to land */
    LONGEST_DELAY_S = 90,      /* longer than a policy editor goes on trying */
    OFFLINE_PAUSE_S = 15 * 60, /* between the runs of one comparison */
};

static struct gsi_window *window_of(const struct gsi_run *run)
{
    return &gsi_state_of(run)->fences.window;
}

static double lead_s(const struct gsi_run *run)
{
    return (double)gsi_state_of(run)->fences.lead_ms / 1000;
}

double gsi_window_max_pause_s(const struct gsi_request *request, const struct gsi_rebuild_state *state)
{
    if (!state->live)
        return OFFLINE_PAUSE_S;
    return request->max_pause_ms ? (double)request->max_pause_ms / 1000 : GSI_PAUSE_USUAL_MOST_S;
}

static double max_pause_s(const struct gsi_run *run)
{
    return gsi_window_max_pause_s(run->request, gsi_state_of(run));
}

/* A little more than a lead, since setting the statements takes time too. */
double gsi_window_notice_s(const struct gsi_rebuild_state *state)
{
    return (double)state->fences.lead_ms / 1000 * 1.01 + 0.5;
}

int64_t gsi_window_requested_s(const struct gsi_run *run)
{
    const struct gsi_moment *at = &run->request->at;
    double elapsed_ms = (double)(gsi_task_now_ms(&run->task) - run->control.began_ms);
    return at->delay_ms ? (int64_t)ceil(gsi_rebuild_now_s(run) + ((double)at->delay_ms - elapsed_ms) / 1000)
                        : at->epoch_s;
}

double gsi_window_last_change_s(const struct gsi_run *run)
{
    double late_s = (double)GSI_MAX(gsi_client_service(run->source.client)->late_write_ms,
                                    gsi_client_service(run->target.client)->late_write_ms) /
                    1000;
    return (double)window_of(run)->lapses_s - lead_s(run) - fmin(late_s, lead_s(run));
}

void gsi_window_enter(struct gsi_run *run, enum gsi_window_stage stage)
{
    struct gsi_fences *fences = gsi_fences_of(run);
    bool can_lapse = stage >= GSI_WINDOW_SETTING && stage <= GSI_WINDOW_COMMITTING &&
                     window_of(run)->lapses_s && !gsi_state_of(run)->kept_target;
    fences->window_stage = stage;
    fences->polls = can_lapse;
    run->control.must_finish = stage == GSI_WINDOW_COMMITTED && gsi_window_interrupts(run->request);
    gsi_task_set_write_deadline(
        &run->task, &fences->deadline,
        can_lapse ? gsi_task_now_ms(&run->task) +
                        (uint64_t)(fmax(gsi_window_last_change_s(run) - gsi_rebuild_now_s(run), 0) * 1000)
                  : UINT64_MAX);
}

/* The source comes first: it may turn out to be closed for good, and the target must then stay open.
 * A target with no fence at all may have been opened on purpose, so it is left for a comparison to judge. */
bool gsi_window_withdraw(struct gsi_run *run, bool closes_open_target)
{
    struct gsi_policy_editor *target = gsi_target_policy(run);
    bool stays_open = !closes_open_target && gsi_policy_editor_has(target, gsi_fence_of(run, GSI_FENCE_NONE));
    return gsi_fence_set(run, gsi_source_policy(run), GSI_FENCE_NONE) &&
           (stays_open || gsi_fence_set(run, target, GSI_FENCE_CLOSED));
}

/* A new document: the source's other statements, as the target is to have them; or NULL. */
static json_t *carried_policy(const struct gsi_run *run)
{
    return gsi_rebuild_manages_target(gsi_state_of(run))
               ? gsi_settings_adapted_policy(gsi_rebuild_of(run)->settings)
               : NULL;
}

static void remember_carried(struct gsi_run *run)
{
    json_t **all = &gsi_state_of(run)->fences.carried, *carried = carried_policy(run);
    gsi_json_replace(all, gsi_fence_put(*all, &(struct gsi_fence){0}, NULL, carried));
    json_decref(carried);
}

static bool check_policies(struct gsi_run *run)
{
    const struct gsi_table *target = run->target.table;
    if (!gsi_policy_editor_step(gsi_source_policy(run)))
        return false;
    json_t *carried = carried_policy(run);
    bool denies = gsi_policy_denies_all_writes(carried, gsi_table_arn(target));
    json_decref(carried);
    return !denies ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "the resource policy of %s denies every write, and would do the same to %s. Remove "
                    "that statement: the cutover sets a fence of its own",
                    run->source.table->label, target->label);
}

/* In a move, each table enforces its fence by its own service's clock. */
static int64_t target_skew_s(const struct gsi_run *run)
{
    double skew_s = gsi_client_time(run->target.client) - gsi_rebuild_now_s(run);
    return fabs(skew_s) > GSI_CLOCK_PRECISION_S ? llround(skew_s) : 0;
}

/* The target's fence guards it only until the window opens. */
static void limit_trust(struct gsi_run *run)
{
    double guarded_s = fmax((double)window_of(run)->falls_s - OPENING_MARGIN_S - gsi_rebuild_now_s(run), 0);
    if (gsi_rebuild_of(run)->replication)
        gsi_replication_end_trust(gsi_rebuild_of(run)->replication,
                                  gsi_task_now_ms(&run->task) + (uint64_t)(guarded_s * 1000));
}

/* A later attempt allows for as much delay as there has been so far. */
static bool choose_times(struct gsi_run *run)
{
    struct gsi_fences *fences = gsi_fences_of(run);
    if (gsi_run_phase_begins(run) && gsi_rebuild_note(run, GSI_ON_WINDOW_SET, NULL)) {
        if (gsi_window_is_not_held(run))
            fences->first_attempt_s = gsi_rebuild_now_s(run);
        double delay_s = fmin(gsi_rebuild_now_s(run) - fences->first_attempt_s, LONGEST_DELAY_S);
        int64_t falls_s =
            (int64_t)ceil(gsi_rebuild_now_s(run) + delay_s + gsi_window_notice_s(gsi_state_of(run)));
        falls_s = GSI_MAX(falls_s, gsi_window_requested_s(run));
        *window_of(run) = (struct gsi_window){
            .falls_s = falls_s, .lapses_s = falls_s + (int64_t)ceil(max_pause_s(run) + 2 * lead_s(run))};
        window_of(run)->target_skew_s = target_skew_s(run);
        gsi_state_of(run)->switch_pending = run->request->switch_command != NULL;
        remember_carried(run);
        gsi_window_enter(run, GSI_WINDOW_SETTING);
        limit_trust(run);
    }
    return gsi_run_save(run);
}

/* Has the target's policy hold that fence and the source's other statements. A Deny on writes could shut
 * add-gsi out too, so it is carried only after the last item has been written. A statement that an earlier
 * attempt carried is revoked if the source no longer has it. */
static void want_target_policy(struct gsi_run *run, enum gsi_fence_kind kind)
{
    json_t *carried = carried_policy(run);
    bool is_known = !gsi_settings_policy_problem(gsi_rebuild_of(run)->settings);
    json_t *revoked = is_known ? gsi_policy_minus(gsi_state_of(run)->fences.carried, carried) : NULL;
    if (kind == GSI_FENCE_OPENING)
        gsi_json_replace(&carried, gsi_policy_without_write_denials(carried));
    gsi_policy_editor_want(gsi_target_policy(run), gsi_fence_of(run, kind), carried);
    gsi_policy_editor_revoke(gsi_target_policy(run), revoked);
    json_decref(carried);
    json_decref(revoked);
}

bool gsi_window_carry_policy(struct gsi_run *run)
{
    if (!gsi_rebuild_of(run)->settings)
        return true;
    want_target_policy(run, GSI_FENCE_NONE);
    return gsi_policy_editor_step(gsi_target_policy(run));
}

/* With less than a lead to go, the target might open before the source has closed. */
static bool set_target(struct gsi_run *run)
{
    struct gsi_policy_editor *policy = gsi_target_policy(run);
    want_target_policy(run, GSI_FENCE_OPENING);
    gsi_policy_editor_send_by(policy, (double)gsi_fence_of(run, GSI_FENCE_OPENING).falls_s - lead_s(run));
    return gsi_policy_editor_step(policy) &&
           (gsi_policy_editor_has(policy, gsi_fence_of(run, GSI_FENCE_OPENING)) || gsi_run_repeat_flow(run));
}

static bool set_source(struct gsi_run *run)
{
    struct gsi_window *window = window_of(run);
    if (!gsi_fence_set(run, gsi_source_policy(run), GSI_FENCE_CLOSING))
        return false;
    window->enforced_s = GSI_MAX(window->falls_s, gsi_state_of(run)->fences.source.enforced_s);
    gsi_window_enter(run, GSI_WINDOW_STANDING);
    gsi_task_note(&run->task, GSI_INFO, "%s takes writes until %s", run->source.table->label,
                  gsi_time_text(window->falls_s).text);
    gsi_run_checkpoint(run);
    return true;
}

static const struct gsi_phase set_flow[] = {
    {"set fences", check_policies}, {.flow = gsi_fences_check_flow}, {"set fences", choose_times},
    {"set fences", set_target},     {"set fences", set_source},      {0},
};

const struct gsi_phase gsi_window_set_flow[] = {
    {.flow = set_flow, .applies = gsi_window_is_not_held},
    {0},
};

static bool await_fall(struct gsi_run *run)
{
    return gsi_rebuild_time_reached(run, (double)window_of(run)->enforced_s);
}

static bool probe_source(struct gsi_run *run)
{
    struct gsi_fences *fences = gsi_fences_of(run);
    if (!gsi_fence_await_verdict(
            run, &run->source, GSI_PROBED_FENCED,
            (uint64_t)((fmin(max_pause_s(run), GSI_PAUSE_USUAL_MOST_S) + lead_s(run)) * 1000)))
        return false;
    fences->closed_s = gsi_rebuild_now_s(run);
    return fences->verdict == GSI_PROBED_FENCED ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "a probe does not show DynamoDB enforcing the fence on %s. Run this again; if it stays "
                    "so, abort and rebuild with a longer --fence-lead, or with --no-fence",
                    run->source.table->label);
}

const struct gsi_phase gsi_window_await_flow[] = {
    {"wait for fence", await_fall},
    {"wait for fence", probe_source},
    {0},
};

static bool begin_commit(struct gsi_run *run)
{
    if (gsi_fences_of(run)->window_stage == GSI_WINDOW_EXTENDING)
        return false;
    gsi_window_enter(run, GSI_WINDOW_COMMITTING);
    return true;
}

static bool open_target(struct gsi_run *run)
{
    return gsi_fence_set(run, gsi_target_policy(run), GSI_FENCE_NONE);
}

static bool retire_source(struct gsi_run *run)
{
    gsi_fences_of(run)->may_be_committed = true;
    if (run->source.table && !gsi_fence_set(run, gsi_source_policy(run), GSI_FENCE_RETIRED))
        return false;
    gsi_window_enter(run, GSI_WINDOW_COMMITTED);
    return true;
}

/* The target comes first: a run that dies between the two then leaves both tables open, not both closed. */
static const struct gsi_phase commit_flow[] = {
    {NULL, begin_commit},
    {NULL, open_target},
    {NULL, retire_source},
    {0},
};

static bool needs_commit(const struct gsi_run *run)
{
    return gsi_rebuild_is_fenced(run) && !gsi_window_is_committed(run);
}

const struct gsi_phase gsi_window_commit_flow[] = {
    {.flow = commit_flow, .applies = needs_commit},
    {0},
};

static bool save_proof(struct gsi_run *run)
{
    window_of(run)->proved = true;
    return gsi_run_save(run);
}

const struct gsi_phase gsi_window_proved_flow[] = {
    {NULL, save_proof, needs_commit},
    {.flow = gsi_window_commit_flow},
    {0},
};

/* Postpones the lapse. This is only for writers that have stopped anyway: otherwise the lapse bounds their
 * pause. */
static void extend(struct gsi_run *run)
{
    struct gsi_fences *fences = gsi_fences_of(run);
    double span_s = fmax(max_pause_s(run), lead_s(run));
    if (fences->window_stage == GSI_WINDOW_STANDING &&
        gsi_rebuild_time_reached(run, gsi_window_last_change_s(run) - span_s / 2)) {
        fences->window_stage = GSI_WINDOW_EXTENDING;
        fences->next_lapse_s = (int64_t)ceil(gsi_rebuild_now_s(run) + span_s + 2 * lead_s(run));
    }
    if (fences->window_stage != GSI_WINDOW_EXTENDING)
        return;
    struct gsi_fence opening = gsi_fence_of(run, GSI_FENCE_OPENING),
                     closing = gsi_fence_of(run, GSI_FENCE_CLOSING);
    closing.lapses_s = fences->next_lapse_s;
    opening.lapses_s = fences->next_lapse_s + window_of(run)->target_skew_s;
    gsi_policy_editor_want(fences->target, opening, NULL);
    gsi_policy_editor_want(fences->source, closing, NULL);
    bool target_done = gsi_policy_editor_step(fences->target);
    if (!gsi_policy_editor_step(fences->source) || !target_done)
        return;
    window_of(run)->lapses_s = fences->next_lapse_s;
    gsi_window_enter(run, GSI_WINDOW_STANDING);
    gsi_run_checkpoint(run);
}

void gsi_window_tend(struct gsi_run *run)
{
    const struct gsi_fences *fences = gsi_fences_of(run);
    if (!gsi_window_is_held(run) || !fences->polls || fences->disturbed)
        return;
    /* The end of trust and the deadline are by a clock that stops while the machine sleeps. */
    limit_trust(run);
    if (gsi_task_reached(&run->task, fences->deadline.at_ms) ||
        gsi_rebuild_now_s(run) > gsi_window_last_change_s(run))
        gsi_fail(&run->task.error, GSI_E_REFUSED, "the cutover could not be proved in time. Run this again%s",
                 gsi_window_interrupts(run->request) ? ", with a longer --max-pause" : "");
    else if (!gsi_window_interrupts(run->request))
        extend(run);
}

static void begin_withdrawal(struct gsi_run *run)
{
    gsi_fences_of(run)->may_be_committed |= gsi_window_is_committed(run);
    gsi_policy_editor_cancel(gsi_source_policy(run));
    gsi_policy_editor_cancel(gsi_target_policy(run));
    gsi_control_free(run->source.control); /* it may be half way through turning the stream off */
    run->source.control = gsi_control_new(run->source.client, run->request->table);
    gsi_window_enter(run, GSI_WINDOW_WITHDRAWING);
}

/* A commit is taken back only if the proof has failed for good, and no request can still land: a late one
 * might turn the stream off after the source has reopened. */
static bool takes_commit_back(const struct gsi_run *run)
{
    const struct gsi_fences *fences = gsi_fences_of(run);
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return !gsi_rebuild_is_cut_over(state) && !gsi_late_writes_now(run, true).land_by_s &&
           !fences->inherited_commit && (fences->stream_stays_on || !gsi_window_can_be_proved(state));
}

/* At a time limit, an offline rebuild leaves its window standing: its comparison may take many runs, and the
 * next takes the window over. */
bool gsi_window_undo(struct gsi_run *run, enum gsi_code outcome)
{
    struct gsi_fences *fences = gsi_fences_of(run);
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    if (!gsi_window_is_held(run) || state->kept_target ||
        (gsi_rebuild_is_offline(run) && outcome == GSI_E_TIME_LIMIT))
        return true;
    if (fences->window_stage != GSI_WINDOW_WITHDRAWING) {
        gsi_rebuild_stop_jobs(run);
        if (gsi_window_is_committed(run) && !takes_commit_back(run))
            return true;
        begin_withdrawal(run);
    }
    if (fences->stream_untouched) /* whoever has turned it off may be about to turn on another */
        gsi_state_of(run)->stream.closing = false;
    if (!gsi_source_stream_restore(run))
        return false;
    if (!gsi_window_withdraw(run, true))
        return false;
    /* If a change of policy may still land, the window stays in the state, for the next run to withdraw. */
    if (gsi_policy_editor_may_change(gsi_source_policy(run)) ||
        gsi_policy_editor_may_change(gsi_target_policy(run)))
        return true;
    gsi_window_enter(run, GSI_WINDOW_WITHDRAWN);
    return gsi_rebuild_note(run, GSI_ON_WINDOW_WITHDRAWN, NULL);
}

void gsi_window_conclude(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    enum gsi_window_stage stage = gsi_fences_of(run)->window_stage;
    struct gsi_error *error = &run->task.error;
    if (!stage && gsi_fences_of(run)->inherited_commit)
        stage = GSI_WINDOW_COMMITTED;
    if (!stage || !error->code || gsi_rebuild_is_cut_over(state))
        return;
    struct gsi_time_text time = gsi_time_text(
        stage == GSI_WINDOW_WITHDRAWN ? state->fences.source.enforced_s
                                      : GSI_MAX(window_of(run)->lapses_s, gsi_fences_of(run)->next_lapse_s));
    if (stage == GSI_WINDOW_COMMITTED)
        gsi_error_advise(error, "%s stays closed to writes until cutover finishes, or abort reopens it",
                         state->source.label);
    else if (stage == GSI_WINDOW_WITHDRAWN)
        gsi_error_advise(error, "The fences are withdrawn: %s takes writes again by %s", state->source.label,
                         time.text);
    else if (gsi_fences_of(run)->may_be_committed)
        gsi_error_advise(error, "%s may be closed to writes until cutover is run again, or abort reopens it",
                         state->source.label);
    else
        gsi_error_advise(
            error,
            "The fences may still stand: %s takes writes again by %s, unless a cutover is finished first",
            state->source.label, time.text);
}
