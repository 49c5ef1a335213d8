#include "rehearse/route.h"

#include <math.h>
#include <time.h>

#include "plan/pause.h"
#include "rehearse/requests.h"

enum {
    BRISK_START_MS = 5000, /* of each command, which on an emulator is all of it */
    WRITES_OF_A_STAY = 10,
    STAY_MS = 10000,
    CLOCK_PRECISION_S = 1, /* of the service's Date header */
};

void gsi_route_list_checks(struct gsi_rehearsal *rehearsal)
{
    for (enum gsi_assumption check = 0; check < GSI_ASSUMPTIONS; check++)
        if (!rehearsal->checklist.entries[check].listed &&
            (rehearsal->route.rebuilds || check < GSI_ASSUME_PROBE || check > GSI_ASSUME_CUTOVER_BACK))
            gsi_checklist_expect(&rehearsal->checklist, check);
}

static bool goes_on(const struct gsi_run *run)
{
    return !gsi_rehearsal_of(run)->route_error.code;
}

static bool is_fenced(const struct gsi_run *run)
{
    return goes_on(run) && gsi_rehearsal_of(run)->route.is_fenced;
}

static double phase_s(struct gsi_run *run)
{
    return (double)(gsi_task_now_ms(&run->task) - run->control.phase.began_ms) / 1000;
}

static void on_child_event(void *user, struct gsi_child_run *child, const struct gsi_event *event)
{
    struct gsi_run *run = user;
    (void)child;
    if (event->kind == GSI_EVENT_NOTE || event->kind == GSI_EVENT_PHASE)
        gsi_task_note(&run->task, event->level == GSI_WARNING ? GSI_WARNING : GSI_DEBUG, "%s: %s",
                      run->control.phase_name, event->text ? event->text : event->phase);
}

/* A step that returns true once the command has ended, well or not. */
static bool run_command(struct gsi_run *run, struct gsi_request *(*new_request)(struct gsi_run *run),
                        enum gsi_assumption check)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    if (gsi_run_phase_begins(run)) {
        gsi_child_run_free(rehearsal->child);
        rehearsal->child = gsi_child_run_start(run, new_request(run), on_child_event, run);
    }
    if (!gsi_child_run_step(rehearsal->child))
        return false;
    const struct gsi_error *error = gsi_child_run_error(rehearsal->child);
    if (error->code == GSI_E_TIME_LIMIT)
        return gsi_fail_with(&run->task.error, error);
    rehearsal->route_error = *error;
    if (error->code)
        gsi_checklist_observe(&rehearsal->checklist, check, GSI_OBSERVED_FAILED, -1, "%s", error->message);
    else
        gsi_checklist_observe(&rehearsal->checklist, check, GSI_OBSERVED_HELD, phase_s(run), "it took %s",
                              gsi_duration_text(phase_s(run)).text);
    return true;
}

/* The application slows down a little after `run`'s phase began, and speeds up again when a fence may fall.
 */
static void let_write(struct gsi_run *run, bool awaits_fence)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    uint64_t now_ms = gsi_task_now_ms(&run->task);
    gsi_application_run(rehearsal->application, now_ms + BRISK_START_MS,
                        awaits_fence ? now_ms + rehearsal->route.lead_ms : UINT64_MAX);
}

static bool stop_writing(struct gsi_run *run)
{
    return gsi_application_stop(gsi_rehearsal_of(run)->application);
}

/* Before a change in place, the application has to write derived attributes itself. */
static bool start_writing(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    gsi_application_move(rehearsal->application, rehearsal->old.client, rehearsal->old.table,
                         !rehearsal->route.rebuilds);
    if (!run->plan->offline)
        let_write(run, false);
    return true;
}

static bool apply(struct gsi_run *run)
{
    return run_command(run, gsi_rehearsal_apply, GSI_ASSUME_APPLY);
}

static void skip_fence_checks(struct gsi_checklist *checklist, const char *why)
{
    gsi_checklist_skip(checklist, GSI_ASSUME_PROBE, GSI_ASSUME_TOKEN, why);
    gsi_checklist_skip(checklist, GSI_ASSUME_EDGE, GSI_ASSUME_OLD_CLOSED, why);
}

/* An emulator may have turned out to lack fences, or index changes. */
static bool learn_route(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    const json_t *report = gsi_child_run_report(rehearsal->child);
    rehearsal->route.rebuilds = gsi_json_is(report, "strategy", "rebuild");
    rehearsal->route.is_live = !gsi_json_is(report, "state", "done");
    rehearsal->route.is_fenced = gsi_json_flag(report, "fenced");
    gsi_route_list_checks(rehearsal);
    if (!rehearsal->route.is_fenced)
        skip_fence_checks(&rehearsal->checklist,
                          run->request->no_fence
                              ? "with --no-fence the writers stop for the cutover"
                              : "this service enforces no fence, so the writers stop for the cutover");
    return true;
}

static bool has_rebuilt(const struct gsi_run *run)
{
    return goes_on(run) && gsi_rehearsal_of(run)->route.rebuilds;
}

static bool find_new_table(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    if (gsi_run_phase_begins(run))
        rehearsal->new = (struct gsi_rehearsed_table){
            run->target.client,
            gsi_control_new(run->target.client, gsi_scratch_name(rehearsal->scratch, GSI_SCRATCH_TARGET))};
    return gsi_control_await_active(rehearsal->new.control, &rehearsal->new.table);
}

static bool start_trial(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    rehearsal->trial = gsi_service_trial_new(&(struct gsi_service_trial_spec){
        run->source.client, gsi_scratch_name(rehearsal->scratch, GSI_SCRATCH_TRIAL),
        gsi_settings_tags(run->source.settings), rehearsal->route.is_live, rehearsal->route.is_fenced,
        rehearsal->route.lead_ms, &rehearsal->checklist});
    if (!rehearsal->route.is_live)
        gsi_checklist_skip(&rehearsal->checklist, GSI_ASSUME_STREAM_CLOSE, GSI_ASSUME_STREAM_CLOSE,
                           "an offline rebuild uses no stream");
    gsi_task_wake(&run->task);
    return true;
}

static struct gsi_rehearsed_table *leaving(struct gsi_rehearsal *rehearsal)
{
    return rehearsal->has_reverted ? &rehearsal->new : &rehearsal->old;
}

static struct gsi_rehearsed_table *entering(struct gsi_rehearsal *rehearsal)
{
    return rehearsal->has_reverted ? &rehearsal->old : &rehearsal->new;
}

static bool expect_closed(struct gsi_run *run, const struct gsi_rehearsed_table *table,
                          enum gsi_assumption check, const char *if_so)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    enum gsi_fence_verdict verdict;
    if (!gsi_fence_probe_step(&rehearsal->probe, table->client, table->table, &verdict))
        return false;
    if (verdict == GSI_PROBED_UNCLEAR &&
        !gsi_run_phase_has_lasted(run, gsi_client_service(table->client)->fence_edge_ms)) {
        gsi_task_wake(&run->task);
        return false;
    }
    gsi_checklist_observe(&rehearsal->checklist, check, gsi_held_if(verdict == GSI_PROBED_FENCED), -1, "%s",
                          verdict == GSI_PROBED_FENCED ? if_so : "a probe was not refused by the fence");
    return true;
}

static bool probe_entering(struct gsi_run *run)
{
    return expect_closed(run, entering(gsi_rehearsal_of(run)), GSI_ASSUME_TOKEN,
                         "it took the copy, and refused a write without the token");
}

static bool probe_leaving(struct gsi_run *run)
{
    return expect_closed(run, leaving(gsi_rehearsal_of(run)), GSI_ASSUME_OLD_CLOSED,
                         "it refused a write after the cutover");
}

static bool judge_serving(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    struct gsi_stay stay = gsi_application_stay(rehearsal->application);
    if (stay.refused)
        gsi_checklist_observe(&rehearsal->checklist, GSI_ASSUME_SERVING, GSI_OBSERVED_FAILED, -1,
                              "a resource policy refused %u of %u writes", stay.refused,
                              stay.refused + stay.acknowledged);
    else
        gsi_checklist_observe(&rehearsal->checklist, GSI_ASSUME_SERVING, GSI_OBSERVED_HELD, -1,
                              "none was refused");
    return true;
}

static bool cut_over(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    if (gsi_run_phase_begins(run) && rehearsal->route.is_fenced)
        let_write(run, true);
    return run_command(run, gsi_rehearsal_cutover,
                       rehearsal->has_reverted ? GSI_ASSUME_CUTOVER_BACK : GSI_ASSUME_CUTOVER);
}

static double fall_s(const json_t *report)
{
    struct tm parts = {0};
    return strptime(gsi_json_text(report, "pause.began"), "%Y-%m-%dT%H:%M:%SZ", &parts)
               ? (double)timegm(&parts)
               : 0;
}

/* A write that gets through late is the danger. One that is refused early only lengthens the pause. */
static bool judge_edge(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    struct gsi_stay stay = gsi_application_stay(rehearsal->application);
    double falls_s = fall_s(gsi_child_run_report(rehearsal->child));
    double late_s = stay.last_accepted_s - falls_s, early_s = falls_s - stay.first_refused_s;
    double allowed_s = (double)gsi_client_service(leaving(rehearsal)->client)->fence_edge_ms / 1000;
    if (stay.refused)
        gsi_checklist_observe(
            &rehearsal->checklist, GSI_ASSUME_EDGE, gsi_held_if(late_s <= allowed_s + CLOCK_PRECISION_S),
            fmax(late_s, 0),
            "the last write got through %.1f s %s that time, and the first was refused %.1f s %s it; cutover "
            "allows for %.1f s",
            fabs(late_s), late_s > 0 ? "after" : "before", fabs(early_s), early_s > 0 ? "before" : "after",
            allowed_s);
    else
        gsi_checklist_observe(&rehearsal->checklist, GSI_ASSUME_EDGE,
                              late_s > allowed_s + CLOCK_PRECISION_S ? GSI_OBSERVED_FAILED
                                                                     : GSI_OBSERVED_NOT_TRIED,
                              -1, "no write of the application was refused");
    return true;
}

static bool judge_pause(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    const json_t *report = gsi_child_run_report(rehearsal->child);
    double seconds = gsi_json_number(report, "pause.seconds");
    gsi_checklist_observe(&rehearsal->checklist, GSI_ASSUME_PAUSE,
                          gsi_held_if(seconds <= GSI_PAUSE_USUAL_MOST_S), seconds,
                          "%.1f s, from the fall of the fence until the other table was open", seconds);
    return true;
}

/* Once the old table is back, it holds the items as the new one did. */
static bool move_application(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    gsi_application_move(rehearsal->application, entering(rehearsal)->client, entering(rehearsal)->table,
                         true);
    let_write(run, false);
    return true;
}

static bool await_writes(struct gsi_run *run)
{
    return gsi_application_stay(gsi_rehearsal_of(run)->application).acknowledged >= WRITES_OF_A_STAY ||
           gsi_run_phase_has_lasted(run, STAY_MS);
}

static bool is_unfenced(const struct gsi_run *run)
{
    return !gsi_rehearsal_of(run)->route.is_fenced;
}

static const struct gsi_phase cutover_flow[] = {
    {NULL, probe_entering, is_fenced},
    {NULL, judge_serving},
    {NULL, stop_writing, is_unfenced},
    {NULL, cut_over},
    {NULL, stop_writing},
    {NULL, judge_edge, is_fenced},
    {NULL, judge_pause, is_fenced},
    {0},
};

static const struct gsi_phase switch_flow[] = {
    {NULL, move_application},
    {NULL, probe_leaving, is_fenced},
    {NULL, await_writes},
    {0},
};

static bool is_live(const struct gsi_run *run)
{
    return gsi_rehearsal_of(run)->route.is_live;
}

static bool is_offline(const struct gsi_run *run)
{
    return !is_live(run);
}

static bool note_offline_cutover(struct gsi_run *run)
{
    struct gsi_checklist *checklist = &gsi_rehearsal_of(run)->checklist;
    gsi_checklist_observe(checklist, GSI_ASSUME_CUTOVER, GSI_OBSERVED_HELD, -1,
                          "an offline apply ends with it");
    gsi_checklist_skip(checklist, GSI_ASSUME_TOKEN, GSI_ASSUME_TOKEN,
                       "an offline apply ends with the new table open");
    gsi_checklist_skip(checklist, GSI_ASSUME_EDGE, GSI_ASSUME_PAUSE,
                       "nothing writes during an offline rebuild");
    return true;
}

/* NULL if there is a way back. */
static const char *why_no_revert(const struct gsi_run *run)
{
    if (is_offline(run) && (gsi_client_service(run->source.client)->may_lack_streams ||
                            gsi_client_service(run->target.client)->may_lack_streams))
        return "revert needs streams, which this service may lack";
    return (run->plan->derivation && run->request->overwrite) ||
                   gsi_derivation_lost_attribute(run->plan->derivation)
               ? "a rebuild that replaces or removes attributes cannot be reverted"
               : NULL;
}

static bool explain_no_revert(struct gsi_run *run)
{
    if (why_no_revert(run))
        gsi_checklist_skip(&gsi_rehearsal_of(run)->checklist, GSI_ASSUME_REVERT, GSI_ASSUME_CUTOVER_BACK,
                           why_no_revert(run));
    return true;
}

static bool reverts(const struct gsi_run *run)
{
    return goes_on(run) && !why_no_revert(run);
}

static bool revert(struct gsi_run *run)
{
    if (gsi_run_phase_begins(run))
        let_write(run, false);
    return gsi_rehearsal_of(run)->has_reverted = run_command(run, gsi_rehearsal_revert, GSI_ASSUME_REVERT);
}

static bool begin(struct gsi_run *run)
{
    (void)run;
    return true;
}

static const struct gsi_phase back_flow[] = {
    {"cutover back", begin},
    {.flow = cutover_flow},
    {.flow = switch_flow, .applies = goes_on},
    {0},
};

static const struct gsi_phase revert_flow[] = {
    {"revert", revert}, {.flow = back_flow, .applies = goes_on}, {0}};

static const struct gsi_phase rebuild_flow[] = {
    {NULL, find_new_table},
    {"cutover", start_trial},
    {.flow = cutover_flow, .applies = is_live},
    {NULL, note_offline_cutover, is_offline},
    {.flow = switch_flow, .applies = goes_on},
    {NULL, explain_no_revert},
    {.flow = revert_flow, .applies = reverts},
    {0},
};

static bool check_writes(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    if (!gsi_application_check(rehearsal->application))
        return false;
    struct gsi_ledger ledger = gsi_application_ledger(rehearsal->application);
    if (ledger.lost)
        gsi_checklist_observe(&rehearsal->checklist, GSI_ASSUME_WRITES, GSI_OBSERVED_FAILED, -1,
                              "%zu of the items were not as their last acknowledged write had left them",
                              ledger.lost);
    else
        gsi_checklist_observe(&rehearsal->checklist, GSI_ASSUME_WRITES, GSI_OBSERVED_HELD, -1,
                              "all %zu were checked", ledger.acknowledged);
    return judge_serving(run);
}

/* Its measurements may explain why a cutover failed, unless a denial does. */
static bool needs_trial(const struct gsi_run *run)
{
    return gsi_rehearsal_of(run)->trial && (goes_on(run) || !json_object_size(run->task.denials));
}

static bool await_trial(struct gsi_run *run)
{
    return gsi_service_trial_step(gsi_rehearsal_of(run)->trial);
}

const struct gsi_phase gsi_rehearsed_route_flow[] = {
    {"apply", start_writing},
    {NULL, apply},
    {NULL, learn_route, goes_on},
    {.flow = rebuild_flow, .applies = has_rebuilt},
    {"check writes", check_writes, goes_on},
    {NULL, stop_writing},
    {"time the service", await_trial, needs_trial},
    {0},
};
