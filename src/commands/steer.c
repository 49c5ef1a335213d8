/* pause, resume and pace: give the order to every job on the table, wait until it is obeyed, and show the
 * status. */
#include "commands/machines.h"
#include "commands/overview.h"
#include "engine/order.h"
#include "engine/report.h"

enum {
    LOOK_AGAIN_MS = 500,
    SILENCE_MS = 15000, /* by then, the lease of a killed run has run out */
};

struct steer {
    struct gsi_survey survey;
    struct gsi_overview overview;
    struct gsi_order order;
    struct gsi_order clean_up;
    char *decliner;     /* the command of a run that cannot be paused */
    uint64_t silent_ms; /* when a run was first found to hold a lease without a notice */
};

static struct steer *steer_of(const struct gsi_run *run)
{
    return run->data;
}

static bool pauses(const struct gsi_run *run)
{
    return run->request->command == GSI_COMMAND_PAUSE;
}

static bool look(struct gsi_run *run)
{
    struct steer *steer = steer_of(run);
    if (gsi_run_phase_begins(run))
        gsi_overview_free(&steer->overview, run);
    return gsi_overview_read(&steer->overview, run, &steer->survey);
}

static void add_open_jobs(struct gsi_run *run, struct gsi_order *order)
{
    struct steer *steer = steer_of(run);
    const char *rebuild_job = gsi_overview_open_job(&steer->overview, run);
    json_t *runs = gsi_overview_runs(&steer->overview, run, &steer->survey), *notice;
    size_t i;
    if (rebuild_job)
        gsi_order_add_job(order, rebuild_job, 0);
    json_array_foreach (runs, i, notice)
        gsi_order_add_job(order, gsi_json_text(notice, "job"), (size_t)gsi_json_integer(notice, "place"));
    json_decref(runs);
}

/* The saved work that has gone too far to be paused, or NULL. */
static const char *committed_work(const struct gsi_run *run)
{
    const struct gsi_overview *overview = &steer_of(run)->overview;
    const struct gsi_rebuild_state *rebuild = gsi_overview_rebuild(overview, run);
    if (!gsi_overview_open_job(overview, run) || !gsi_rebuild_must_finish(rebuild))
        return NULL;
    return rebuild->stage == GSI_STAGE_ABORTING ? "abort" : "cutover";
}

static bool refuse_pause(struct gsi_run *run, const char *work)
{
    return gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "the %s of %s has gone too far to be paused. See where it stands with status", work,
                    run->source.label);
}

static bool fail_without_work(struct gsi_run *run)
{
    const struct steer *steer = steer_of(run);
    if (!gsi_survey_require_complete(&steer->survey, run) ||
        !gsi_rebuild_lookup_require_readable(&steer->overview.lookup, run))
        return false;
    char *where = gsi_survey_where(&steer->survey);
    gsi_fail(&run->task.error, GSI_E_STATE,
             "the records %s show no unfinished work on %s in %s. Give the --state and Region that it was "
             "started with; only a rebuild is shared between machines by default",
             where, run->source.label, gsi_client_region(run->source.client));
    free(where);
    return false;
}

static bool choose_jobs(struct gsi_run *run)
{
    struct steer *steer = steer_of(run);
    add_open_jobs(run, &steer->order);
    if (!json_array_size(steer->order.jobs))
        return fail_without_work(run);
    if (!gsi_order_require_listed(&steer->order, run, &steer->survey))
        return false;
    if (pauses(run) && committed_work(run))
        return refuse_pause(run, committed_work(run));
    gsi_order_begin(&steer->order, run->request->command == GSI_COMMAND_PACE
                                       ? gsi_orders_pace_change(run->request)
                                       : json_pack("{s:b}", "paused", pauses(run)));
    return true;
}

static bool give_order(struct gsi_run *run)
{
    return gsi_order_step(&steer_of(run)->order, run, &steer_of(run)->survey);
}

static bool find_decliner(struct gsi_run *run)
{
    struct steer *steer = steer_of(run);
    json_t *runs = gsi_survey_runs(&steer->survey, run), *notice;
    size_t i;
    json_array_foreach (runs, i, notice)
        if (!steer->decliner && gsi_json_flag(notice, "live") && !gsi_json_flag(notice, "paused") &&
            gsi_order_is_for(&steer->order, notice))
            steer->decliner = gsi_strdup(gsi_json_text(notice, "command"));
    json_decref(runs);
    return true;
}

/* A run may have set its fences and died while the order was on its way, and the next one has to go on. A
 * pause that was declined must not strike later, when nobody expects it. */
static bool withdraw_if_declined(struct gsi_run *run)
{
    struct steer *steer = steer_of(run);
    if (!steer->decliner && committed_work(run))
        steer->decliner = gsi_strdup(committed_work(run));
    if (steer->decliner)
        gsi_order_begin(&steer->order, json_pack("{s:b}", "paused", false));
    return true;
}

static bool was_declined(const struct gsi_run *run)
{
    return steer_of(run)->decliner != NULL;
}

static bool report_declined(struct gsi_run *run)
{
    return refuse_pause(run, steer_of(run)->decliner);
}

/* A run that has just taken the lease has no notice up yet. One of add-gsi 0.1.0 never has, and reads no
 * orders. */
static bool has_silent_run(const struct gsi_run *run)
{
    const struct steer *steer = steer_of(run);
    json_t *runs = gsi_overview_runs(&steer->overview, run, &steer->survey);
    bool is_silent = gsi_overview_is_leased(&steer->overview, run);
    for (size_t i = 0; i < json_array_size(runs); i++)
        is_silent &= !gsi_json_flag(json_array_get(runs, i), "live");
    json_decref(runs);
    return is_silent && run->request->command != GSI_COMMAND_RESUME;
}

static bool await_silent_run(struct gsi_run *run)
{
    struct steer *steer = steer_of(run);
    uint64_t now_ms = gsi_task_now_ms(&run->task);
    if (!steer->silent_ms)
        steer->silent_ms = now_ms;
    if (now_ms - steer->silent_ms > SILENCE_MS)
        return gsi_fail(&run->task.error, GSI_E_BUSY,
                        "a run is working on %s but has not obeyed, so it may be an older add-gsi. Stop it "
                        "where it runs. The order holds for the next run",
                        run->source.label);
    return gsi_run_phase_has_lasted(run, LOOK_AGAIN_MS) && gsi_run_repeat_flow(run);
}

static const struct gsi_phase order_flow[] = {
    {"wait for the runs", give_order},
    {NULL, find_decliner, pauses},
    {NULL, look},
    {NULL, withdraw_if_declined, pauses},
    {NULL, give_order, was_declined},
    {NULL, report_declined, was_declined},
    {NULL, await_silent_run, has_silent_run},
    {0},
};

/* A job that ended meanwhile must not leave its orders for the next one like it. */
static bool find_ended_jobs(struct gsi_run *run)
{
    struct steer *steer = steer_of(run);
    struct gsi_order open = {0};
    add_open_jobs(run, &open);
    for (size_t i = 0; i < json_array_size(steer->order.jobs); i++) {
        const json_t *job = json_array_get(steer->order.jobs, i);
        if (!gsi_order_is_for(&open, job))
            gsi_order_add_job(&steer->clean_up, gsi_json_text(job, "job"),
                              (size_t)gsi_json_integer(job, "place"));
    }
    gsi_order_free(&open);
    return true;
}

static bool clean_up(struct gsi_run *run)
{
    return gsi_order_step(&steer_of(run)->clean_up, run, &steer_of(run)->survey);
}

static bool report(struct gsi_run *run)
{
    if (!gsi_overview_report(&steer_of(run)->overview, run, &steer_of(run)->survey))
        return false;
    const char *pace = gsi_json_text(run->report, "pace");
    if (run->request->command == GSI_COMMAND_PACE)
        gsi_report_add_sentence(run, "The pace is %s.", *pace ? pace : "each run's own");
    else if (run->request->command == GSI_COMMAND_RESUME)
        gsi_report_add_sentence(run, "It is not paused.");
    return true;
}

static void release(struct gsi_run *run)
{
    struct steer *steer = steer_of(run);
    gsi_overview_free(&steer->overview, run);
    gsi_order_free(&steer->order);
    gsi_order_free(&steer->clean_up);
    gsi_survey_free(&steer->survey);
    free(steer->decliner);
}

static const struct gsi_phase flow[] = {
    {"inspect", look},
    {NULL, choose_jobs},
    {.flow = order_flow},
    {NULL, find_ended_jobs},
    {NULL, clean_up},
    {NULL, report},
    {0},
};

const struct gsi_machine gsi_steer_machine = {
    .flow = flow,
    .data_size = sizeof(struct steer),
    .release = release,
};
