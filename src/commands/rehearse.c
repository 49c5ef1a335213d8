/* rehearse: once the real table has been inspected and the plan made, the whole route on scratch tables. */
#include <math.h>

#include "commands/machines.h"
#include "commands/rehearse_policy.h"
#include "engine/report.h"
#include "forecast/prices.h"
#include "plan/pause.h"
#include "rehearse/route.h"
#include "rehearse/slots.h"
#include "rehearse/stand_in.h"

enum {
    REMOVAL_MS = 15 * 60 * 1000, /* a table cannot be deleted while DynamoDB is changing it */
    REMOVAL_RESERVE_MS = 4 * 60 * 1000,
    LEADS = 3,         /* each cutover's, and that of the fence that revert changes */
    TABLE_CHANGES = 8, /* of a rebuild, one after the other, and each about as slow as CreateTable */
    WRITES_PER_S = 4,  /* on average */
    SHORTEST_S = 20,
};

/* What the plan says of the real table is for plan to show. */
static void keep_only_route(json_t *report)
{
    static const char *const kept[] = {"version", "command",    "table",    "state",
                                       "aws",     "target_aws", "strategy", "offline"};
    json_t *route = json_object();
    for (size_t i = 0; i < GSI_COUNT(kept); i++)
        if (json_object_get(report, kept[i]))
            json_object_set(route, kept[i], json_object_get(report, kept[i]));
    json_object_clear(report);
    json_object_update_new(report, route);
}

static bool take_plan(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    rehearsal->change = json_incref(gsi_json_at(run->report, "basis.change"));
    rehearsal->left_out = json_array();
    rehearsal->route.rebuilds = run->plan->strategy == GSI_STRATEGY_REBUILD;
    rehearsal->route.is_fenced = gsi_json_flag(run->report, "fenced");
    rehearsal->route.lead_ms = (uint64_t)llround(gsi_json_number(run->report, "fence_lead_seconds") * 1000);
    bool has_work = json_object_get(run->report, "checks") != NULL || run->request->iam_policy;
    keep_only_route(run->report);
    gsi_report_state(run, "none", "Nothing has been changed.");
    if (run->plan->strategy == GSI_STRATEGY_NONE || !has_work)
        return gsi_fail(&run->task.error, GSI_E_USAGE,
                        "apply has nothing left to do on %s, so there is nothing to rehearse. Give a change "
                        "that is still to be made",
                        run->source.label);
    if (run->request->wanted.load.kind == GSI_LOAD_S3)
        gsi_rehearsal_leave_out(rehearsal, "the load through S3",
                                "add-gsi could not remove the export from the bucket");
    return true;
}

static bool prints_policy(const struct gsi_run *run)
{
    return run->request->iam_policy;
}

static bool print_policy(struct gsi_run *run)
{
    gsi_report_set(run, "iam_policy", gsi_rehearsal_policy(run));
    return gsi_run_succeed(run);
}

static double waiting_s(const struct gsi_run *run)
{
    const struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    return rehearsal->route.is_fenced ? LEADS * (double)rehearsal->route.lead_ms / 1000 : 0;
}

static double expected_s(const struct gsi_run *run)
{
    const struct gsi_service_traits *service = gsi_client_service(run->source.client);
    const struct gsi_plan *plan = run->plan;
    bool rebuilds = gsi_rehearsal_of(run)->route.rebuilds;
    size_t builds = !rebuilds                                  ? plan->additions.count
                    : run->request->wanted.load.defers_indexes ? gsi_count_gsis(&plan->result->indexes)
                                                               : 0;
    return waiting_s(run) + (double)builds * service->build_index_s +
           fmax((rebuilds ? TABLE_CHANGES : 2) * service->create_table_s, SHORTEST_S);
}

/* Each write reaches every index, and in a rebuild both tables. */
static double expected_cents(const struct gsi_run *run)
{
    struct gsi_prices prices = gsi_prices_for(run->source.table, &run->request->prices);
    double parts =
        (double)(run->plan->result->indexes.count + 1) * (gsi_rehearsal_of(run)->route.rebuilds ? 2 : 1);
    double dollars = run->source.table->on_demand
                         ? expected_s(run) * WRITES_PER_S * prices.million_writes / 1e6
                         : ceil(expected_s(run) / 3600) *
                               gsi_prices_hourly(&prices, (struct gsi_units){GSI_STAND_IN_READ_UNITS,
                                                                             GSI_STAND_IN_WRITE_UNITS});
    return ceil(dollars * parts * 100) + 1;
}

/* A rehearsal cannot be continued, and has to end early enough to remove its tables. */
static bool fit_time_limit(struct gsi_run *run)
{
    uint64_t limit_ms = run->request->time_limit_ms;
    if (!limit_ms)
        return true;
    uint64_t working_ms = limit_ms - GSI_MIN(limit_ms / 3, REMOVAL_RESERVE_MS);
    run->control.stop_ms = run->control.began_ms + working_ms;
    return (double)working_ms / 1000 > waiting_s(run) ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "this rehearsal takes about %s, and has to fit in a single run with time to remove its "
                    "tables. Raise --time-limit, or leave it out",
                    gsi_duration_text(expected_s(run)).text);
}

/* It harms nothing, but it makes tables in the user's account, and they are billed. */
static bool ask_consent(struct gsi_run *run)
{
    char *prefix = gsi_scratch_prefix(gsi_run_table_name(run));
    if (gsi_run_phase_begins(run))
        gsi_task_note(&run->task, GSI_INFO,
                      "this takes about %s, and costs about %.0f cents on AWS. %s is only read",
                      gsi_duration_text(expected_s(run)).text, expected_cents(run), run->source.label);
    bool consented = gsi_run_consent(run, "Create scratch tables named %s*%s, and delete them afterwards?",
                                     prefix, gsi_run_has_two_places(run) ? " in both places" : "");
    free(prefix);
    return consented;
}

static bool begin(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    if (gsi_run_phase_begins(run)) {
        gsi_scratch_begin(run);
        gsi_route_list_checks(rehearsal);
        rehearsal->scratch = gsi_scratch_new(run);
        rehearsal->has_begun = true;
    }
    return gsi_run_save(run);
}

static bool check_removable(struct gsi_run *run)
{
    return gsi_scratch_check_removable(gsi_rehearsal_of(run)->scratch);
}

static void tend(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    if (!rehearsal->has_begun)
        return;
    gsi_scratch_watch(rehearsal->scratch);
    gsi_application_tend(rehearsal->application);
    if (rehearsal->trial)
        gsi_service_trial_step(rehearsal->trial);
}

/* Freeing a call cancels it, so nothing is created or set behind the removal's back. */
static void stop_jobs(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    gsi_application_free(rehearsal->application);
    gsi_service_trial_free(rehearsal->trial);
    gsi_fence_probe_free(&rehearsal->probe);
    gsi_control_free(rehearsal->old.control);
    gsi_control_free(rehearsal->new.control);
    gsi_settings_free(run->source.settings);
    rehearsal->application = NULL;
    rehearsal->trial = NULL;
    rehearsal->old.control = rehearsal->new.control = NULL;
    run->source.settings = NULL;
}

static bool remove_tables(struct gsi_run *run)
{
    stop_jobs(run);
    return gsi_scratch_remove(gsi_rehearsal_of(run)->scratch,
                              gsi_rehearsal_of(run)->route_error.code != GSI_OK);
}

/* Whoever has taken the lease over is removing the tables. */
static bool undo(struct gsi_run *run, enum gsi_code outcome)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    if (!rehearsal->scratch || outcome == GSI_E_BUSY)
        return true;
    if (run->source.settings)
        gsi_task_note(&run->task, GSI_INFO, "removing the scratch tables");
    stop_jobs(run);
    return gsi_scratch_remove(rehearsal->scratch, true);
}

static void judge_permissions(struct gsi_run *run)
{
    struct gsi_checklist *checklist = &gsi_rehearsal_of(run)->checklist;
    struct gsi_buf actions = {0};
    const char *action;
    json_t *message;
    json_object_foreach (run->task.denials, action, message)
        gsi_buf_printf(&actions, "%s%s", actions.size ? ", " : "", action);
    if (actions.size)
        gsi_checklist_observe(checklist, GSI_ASSUME_PERMISSIONS, GSI_OBSERVED_FAILED, -1, "denied: %s",
                              gsi_buf_text(&actions));
    else if (!run->task.error.code && !gsi_rehearsal_of(run)->route_error.code)
        gsi_checklist_observe(checklist, GSI_ASSUME_PERMISSIONS, GSI_OBSERVED_HELD, -1, "none was denied");
    gsi_buf_free(&actions);
}

static void judge_removal(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    struct gsi_buf left = {0};
    gsi_scratch_list_left(rehearsal->scratch, &left);
    size_t removed = gsi_scratch_removed(rehearsal->scratch);
    if (left.size)
        gsi_checklist_observe(&rehearsal->checklist, GSI_ASSUME_REMOVED, GSI_OBSERVED_FAILED, -1,
                              "these may still be there: %s. The next rehearsal of %s removes them",
                              gsi_buf_text(&left), run->source.label);
    else
        gsi_checklist_observe(&rehearsal->checklist, GSI_ASSUME_REMOVED, GSI_OBSERVED_HELD, -1,
                              "%zu scratch table%s deleted", removed, removed == 1 ? " was" : "s were");
    gsi_buf_free(&left);
}

/* A denial comes first, since it may be why anything else failed. */
static void fail_if_found_wanting(struct gsi_run *run)
{
    const struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    struct gsi_error *error = &run->task.error;
    void *denial = json_object_iter(run->task.denials);
    struct gsi_buf why = {0};
    if (denial) {
        *error = (struct gsi_error){.aws_type = "AccessDeniedException"};
        gsi_fail(error, GSI_E_SERVICE, "%s was denied: %s", json_object_iter_key(denial),
                 json_string_value(json_object_iter_value(denial)));
        gsi_error_advise(error, "rehearse --iam-policy prints what a rehearsal needs");
    } else if (gsi_checklist_explain(&rehearsal->checklist, &why)) {
        bool is_about_service =
            rehearsal->route_error.code ||
            rehearsal->checklist.entries[GSI_ASSUME_REMOVED].status == GSI_OBSERVED_FAILED;
        gsi_fail(error, is_about_service ? GSI_E_SERVICE : GSI_E_DATA, "%s", gsi_buf_text(&why));
    }
    gsi_buf_free(&why);
}

/* The driver's words for a stop promise that the same command continues. */
static void reword_stop(struct gsi_error *error)
{
    bool is_limit = error->code == GSI_E_TIME_LIMIT;
    *error = (struct gsi_error){0};
    gsi_fail(error, is_limit ? GSI_E_SERVICE : GSI_E_CANCELLED, "%s",
             is_limit ? "the time limit is too short for a rehearsal, which has to fit in a single run. "
                        "Raise --time-limit"
                      : "stopped on request. The same command starts a new rehearsal");
}

static void conclude(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    struct gsi_error *error = &run->task.error;
    bool was_stopped = error->code == GSI_E_TIME_LIMIT || error->code == GSI_E_CANCELLED;
    if (rehearsal->has_begun) {
        judge_permissions(run);
        judge_removal(run);
        gsi_report_set(run, "checklist", gsi_checklist_report(&rehearsal->checklist));
        gsi_report_set(run, "not_rehearsed", json_incref(rehearsal->left_out));
    }
    if (was_stopped)
        reword_stop(error);
    else if (rehearsal->has_begun)
        fail_if_found_wanting(run);
    if (!rehearsal->has_begun)
        return;
    if (error->code) {
        gsi_report_state(run, "none", "The rehearsal %s. %s has not been changed.",
                         was_stopped ? "was stopped" : "failed", run->source.label);
        return;
    }
    size_t untried = gsi_checklist_count(&rehearsal->checklist, GSI_OBSERVED_NOT_TRIED);
    gsi_report_state(run, "rehearsed", "Every assumption %sheld. %s has not been changed.",
                     untried ? "that could be tried " : "", run->source.label);
    gsi_report_next(run, GSI_COMMAND_APPLY, NULL);
}

static void release(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    stop_jobs(run);
    gsi_child_run_free(rehearsal->child);
    gsi_scratch_free(rehearsal->scratch);
    gsi_table_free(rehearsal->old.table);
    gsi_table_free(rehearsal->new.table);
    gsi_checklist_free(&rehearsal->checklist);
    json_decref(rehearsal->change);
    json_decref(rehearsal->left_out);
}

static const struct gsi_phase flow[] = {
    {"plan", take_plan},
    {"plan", print_policy, prints_policy},
    {"plan", fit_time_limit},
    {"plan", ask_consent},
    {"prepare", gsi_run_leave_record}, /* a check of every item may have had one */
    {.flow = gsi_slots_claim_flow},
    {"create scratch table", begin},
    {"create scratch table", check_removable},
    {.flow = gsi_stand_in_flow},
    {.flow = gsi_rehearsed_route_flow},
    {"remove scratch tables", remove_tables},
    {0},
};

const struct gsi_machine gsi_rehearse_machine = {
    .flow = flow,
    .data_size = sizeof(struct gsi_rehearsal),
    .tend = tend,
    .conclude = conclude,
    .release = release,
    .undo = undo,
    .undo_ms = REMOVAL_MS,
};
