#include "rebuild/pause.h"

#include <math.h>

#include "engine/item_report.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "plan/pause.h"
#include "rebuild/catch_up.h"
#include "rebuild/fences.h"
#include "rebuild/handover.h"
#include "rebuild/proof.h"
#include "rebuild/recheck.h"
#include "rebuild/window.h"

enum {
    SMALL_LAG_MS = 1000,
    DRAIN_EVERY_MS = 100,
    LAST_PREPARATIONS_S = 30, /* before the fences for --at are due */
    STOPPING_S = 2,           /* for the run to end */
    CHECKED_S = 2,            /* the changes of this long before the fence falls are read from both tables */
    STILL_WRITTEN_S = 30,     /* after the fence has fallen */
};

bool gsi_pause_ask_consent(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = &gsi_rebuild_of(run)->lookup.own;
    const char *source = state->source.label, *target = state->target.label;
    double lead_s = (double)state->fences.lead_ms / 1000;
    const char *stream = run->request->close_stream ? ", and turn its stream off" : "";
    if (gsi_rebuild_is_cut_over(state))
        return gsi_run_consent(run, "Finish the cutover from %s to %s?", source, target);
    if (gsi_window_interrupts(run->request))
        return gsi_run_consent(
            run,
            "Should this fail or be killed, writes may be refused for up to %s or, in its last seconds, "
            "until it is run again. Close %s to the running application%s, so that %s can replace it?",
            gsi_duration_text(gsi_window_max_pause_s(run->request, state) + 2 * lead_s).text, source, stream,
            target);
    if (lead_s > 0)
        return gsi_run_consent(
            run,
            "The fences take %s to be enforced; with --at or --switch the application can run "
            "meanwhile. Have all writers stopped, so that add-gsi can close %s%s, and %s replace it?",
            gsi_duration_text(lead_s).text, source, stream, target);
    return gsi_run_consent(run, "Have all writers of %s stopped, so that %s can replace it?", source, target);
}

static bool compares(const struct gsi_run *run)
{
    return !gsi_proof_closes_stream(run) && run->request->verify != GSI_VERIFY_NONE;
}

/* The changes of the last moments are checked against both tables, at the pace of their reads. */
static double last_changes_s(const struct gsi_run *run)
{
    const struct gsi_replication *replication = gsi_rebuild_of(run)->replication;
    double reads_per_s =
        fmin(gsi_pacer_rate(&run->route.source->reads), gsi_pacer_rate(&run->route.target->reads));
    return replication
               ? CHECKED_S * gsi_activity_changes_per_s(gsi_replication_activity(replication)) / reads_per_s
               : 0;
}

static double forecast_s(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    const struct gsi_replication *replication = gsi_rebuild_of(run)->replication;
    const json_t *position = replication ? gsi_replication_position(replication) : state->stream.position;
    return gsi_pause_forecast_s(&(struct gsi_pause_basis){
               .service = gsi_client_service(run->source.client),
               .round_trip_s = (double)GSI_MAX(gsi_client_round_trip_us(run->source.client),
                                               gsi_client_round_trip_us(run->target.client)) /
                               1e6,
               .shards = (double)gsi_stream_position_shards(position),
               .listed_shards = (double)gsi_stream_position_listed(position),
               .carries_stream = !state->stream.own,
               .comparison_s = compares(run) ? gsi_proof_comparison_s(run) : 0}) +
           (double)gsi_rebuild_of(run)->drain_ms / 1000 + last_changes_s(run);
}

static bool check_forecast(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    double pause_s = forecast_s(run), most_s = gsi_window_max_pause_s(run->request, state);
    if (gsi_window_interrupts(run->request) && pause_s > most_s)
        return gsi_fail(
            &run->task.error, GSI_E_REFUSED, "writes would pause for about %s, and --max-pause is %s. %s",
            gsi_duration_text(pause_s).text, gsi_duration_text(most_s).text,
            compares(run) ? "The table's own stream stays on, so the proof is a whole comparison. Add "
                            "--close-stream to prove by turning that stream off, or raise --max-pause"
                          : "Raise --max-pause, or give catch-up more with --max-rcu and --max-wcu");
    double needed_s =
        fmax(gsi_window_notice_s(state) + 1, (double)gsi_window_requested_s(run) - gsi_rebuild_now_s(run)) +
        pause_s + STOPPING_S;
    double left_s = ((double)run->control.stop_ms - (double)gsi_task_now_ms(&run->task)) / 1000;
    return needed_s <= left_s ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "from setting its fences to the end of the pause, this cutover takes about %s, which is "
                    "more than --time-limit leaves. Raise that, or catch up with sync first",
                    gsi_duration_text(needed_s).text);
}

bool gsi_pause_check(struct gsi_run *run)
{
    int64_t at_s = run->request->at.epoch_s;
    return (!at_s ||
            (double)at_s >= gsi_rebuild_now_s(run) -
                                (double)(gsi_task_now_ms(&run->task) - run->control.began_ms) / 1000 ||
            gsi_fail(&run->task.error, GSI_E_REFUSED,
                     "the time given with --at has passed. Give a later one, such as +10m")) &&
           check_forecast(run);
}

static double last_preparations_s(const struct gsi_run *run)
{
    return (double)gsi_window_requested_s(run) - gsi_window_notice_s(gsi_state_of(run)) - LAST_PREPARATIONS_S;
}

static bool is_early(const struct gsi_run *run)
{
    return gsi_rebuild_now_s(run) < last_preparations_s(run);
}

static bool await_time(struct gsi_run *run)
{
    return gsi_rebuild_time_reached(run, last_preparations_s(run));
}

/* The source's capacity may have changed meanwhile. */
static const struct gsi_phase wait_flow[] = {
    {"keep in sync", await_time},
    {.flow = gsi_handover_prepare_flow},
    {0},
};

/* Each drain has to carry only what was written during the one before. */
static bool shorten_lag(struct gsi_run *run)
{
    uint64_t *last_ms = &gsi_rebuild_of(run)->drain_ms;
    if (!gsi_catch_up_drain(run))
        return false;
    uint64_t took_ms = gsi_task_now_ms(&run->task) - run->control.phase.began_ms;
    bool may_shrink = took_ms > SMALL_LAG_MS && (!*last_ms || took_ms < *last_ms * 9 / 10);
    *last_ms = took_ms;
    return !may_shrink || gsi_run_repeat_flow(run);
}

static const struct gsi_phase lag_flow[] = {
    {"catch up", shorten_lag},
    {0},
};

const struct gsi_phase gsi_pause_approach_flow[] = {
    {.flow = wait_flow, .applies = is_early},
    {"catch up", gsi_late_others_await},
    {.flow = lag_flow},
    {NULL, gsi_require_all_written},
    {NULL, check_forecast},
    {0},
};

bool gsi_pause_refuse_busy(struct gsi_run *run)
{
    const char *source = run->source.table->label;
    gsi_report_finding(run, "error", "still_written",
                       &gsi_replication_activity(gsi_rebuild_of(run)->replication)->still_written,
                       "these keys of %s were written during the cutover", source);
    if (gsi_window_is_held(run))
        return gsi_fail(
            &run->task.error, GSI_E_REFUSED,
            "%s is still being written to, although its fence has fallen. Find that writer and stop it",
            source);
    return gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%s is still being written to. %s; until then, sync --follow keeps %s current", source,
                    gsi_rebuild_is_fenced(run)
                        ? "Add --switch or --at to fence its writers out, or stop them and run this again"
                        : "Stop its writers and run this again",
                    run->target.table->label);
}

static bool expect_quiet(struct gsi_run *run)
{
    gsi_replication_expect_quiet(gsi_rebuild_of(run)->replication);
    return true;
}

static bool await_quiet(struct gsi_run *run)
{
    double closed_s = gsi_fences_of(run)->closed_s;
    double last_s = fmax(closed_s, gsi_replication_activity(gsi_rebuild_of(run)->replication)->last_change_s);
    if (last_s > closed_s + STILL_WRITTEN_S)
        return gsi_pause_refuse_busy(run);
    return gsi_rebuild_time_reached(
               run, last_s + (double)gsi_client_service(run->source.client)->fence_edge_ms / 1000) ||
           (gsi_run_phase_has_lasted(run, DRAIN_EVERY_MS) && gsi_run_repeat_flow(run));
}

static const struct gsi_phase quiet_flow[] = {
    {"copy last writes", gsi_catch_up_drain},
    {"copy last writes", await_quiet},
    {0},
};

/* The last look at the source's capacity comes when a third of the lead is left. */
static bool await_last_look(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return gsi_rebuild_time_reached(run,
                                    (double)state->fences.window.falls_s - gsi_window_notice_s(state) / 3);
}

static bool has_fallen(struct gsi_run *run)
{
    return gsi_rebuild_time_reached(run, (double)gsi_state_of(run)->fences.window.falls_s);
}

/* What is not done when the fence falls is done after the switch. */
static bool add_capacity(struct gsi_run *run)
{
    if (!has_fallen(run) && !gsi_handover_add_capacity(run))
        return false;
    gsi_capacity_free(gsi_rebuild_of(run)->capacity);
    gsi_rebuild_of(run)->capacity = NULL;
    return true;
}

/* The source may have scaled out during the lead. */
static const struct gsi_phase await_flow[] = {
    {"wait for fence", await_last_look},
    {"wait for fence", gsi_tables_confirm},
    {"wait for fence", gsi_recheck_replicas},
    {"wait for fence", gsi_recheck_indexes},
    {"wait for fence", add_capacity},
    {.flow = gsi_window_await_flow},
    {NULL, expect_quiet},
    {.flow = quiet_flow},
    {0},
};

/* An earlier run that turned the stream off had waited for quiet already. The saved state has to say so too,
 * since a stale description also lacks the stream. */
static bool has_yet_to_wait(const struct gsi_run *run)
{
    const struct gsi_stream_state *stream = &gsi_state_of(run)->stream;
    return !stream->closing || gsi_stream_is_current(stream, run->source.table);
}

const struct gsi_phase gsi_pause_begin_flow[] = {
    {.flow = gsi_window_set_flow},
    {.flow = await_flow, .applies = has_yet_to_wait},
    {0},
};
