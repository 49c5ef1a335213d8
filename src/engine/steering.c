/* A run puts its notice up and then reads the orders; an operator writes the orders and then lists the
 * notices. So a run that starts meanwhile is either waited for, or finds the orders before it touches an
 * item. */
#include "engine/steering.h"

#include "engine/hook.h"
#include "engine/notice.h"
#include "state/notices.h"

/* Work without a lease that ends sooner leaves no trace. */
enum { UNANNOUNCED_MS = 1000 };

/* The run's part in one job. */
struct membership {
    struct gsi_notices *notices;
    json_t *subject; /* the members of its notice that do not change */
    char *notice_id, *orders_id;
    enum { IDLE, POSTING, READING, ORDERING } doing;
    uint64_t joined_ms, due_ms;
    bool posted;
    bool heard;     /* the orders have been read since it joined, and since it first posted */
    json_t *orders; /* NULL for none */
    char *old_stop; /* as first read: that abort was for earlier runs */
    enum { REMOVING_ORDERS, REMOVING_NOTICE, AWAITING_LAST_REPLY, GONE } farewell;
};

struct gsi_steering {
    struct membership job;
    struct membership former; /* until its notice is down */
    json_t *own_change;       /* from the library's caller, until it is among the orders */
    struct gsi_pace given_pace;
    char *pace_text;
    char *obeyed; /* the revision that is in force */
    bool paused, stopping;
    json_t *progress;
    char *shown; /* the revision that the notice last gave as obeyed */
    const char *shown_state;
};

struct gsi_steering *gsi_steering_new(void)
{
    return gsi_alloc(1, sizeof(struct gsi_steering));
}

static void free_membership(struct membership *job)
{
    gsi_notices_free(job->notices);
    json_decref(job->subject);
    json_decref(job->orders);
    free(job->notice_id);
    free(job->orders_id);
    free(job->old_stop);
    *job = (struct membership){0};
}

void gsi_steering_free(struct gsi_steering *steering)
{
    free_membership(&steering->job);
    free_membership(&steering->former);
    json_decref(steering->own_change);
    json_decref(steering->progress);
    free(steering->pace_text);
    free(steering->obeyed);
    free(steering->shown);
    free(steering);
}

/* One state file may serve tables of one name in several accounts, so only a rebuild goes by name. */
static json_t *describe_job(const struct gsi_run *run, const char *kind)
{
    json_t *subject = json_pack("{s:s,s:s,s:s,s:o}", "kind", kind ? kind : "rebuild", "table",
                                gsi_run_table_name(run), "command", gsi_command_name(run->request->command),
                                "runner", gsi_json_take_text(gsi_runner_name()));
    struct gsi_buf job = {0}, identity = {0};
    gsi_buf_add_text(&job, kind ? kind : gsi_record_id(run->record));
    const struct gsi_table *tables[] = {run->source.table, run->request->target ? run->target.table : NULL};
    for (size_t i = 0; kind && i < GSI_COUNT(tables) && tables[i]; i++, identity.size = 0) {
        gsi_table_identity(tables[i], &identity);
        gsi_buf_printf(&job, "#%s", gsi_buf_text(&identity));
        json_array_append_new(gsi_json_array_in(subject, "identities"),
                              gsi_json_format("%s", gsi_buf_text(&identity)));
    }
    gsi_buf_free(&identity);
    json_object_set_new(subject, "job", gsi_json_take_text(gsi_buf_text(&job)));
    if (kind && tables[1])
        json_object_set_new(subject, "target", json_string(tables[1]->name));
    const struct gsi_worker_share *share = &run->request->share;
    for (size_t i = 0; kind && run->plan && i < run->plan->additions.count; i++)
        json_array_append_new(gsi_json_array_in(subject, "adds"),
                              json_string(run->plan->additions.at[i].name));
    if (run->request->follow)
        json_object_set_new(subject, "follows", json_true());
    if (share->count)
        json_object_set_new(subject, "shard", gsi_json_format("%u/%u", share->index, share->count));
    return subject;
}

void gsi_steering_join(struct gsi_run *run, const char *kind)
{
    struct gsi_steering *steering = run->steering;
    json_t *subject = describe_job(run, kind);
    const char *job = gsi_json_text(subject, "job");
    if (gsi_json_is(steering->job.subject, "job", job)) {
        json_decref(subject);
        return;
    }
    free_membership(&steering->former);
    steering->former = steering->job;
    steering->job = (struct membership){
        .notices = run->store ? gsi_notices_new(run->store)
                              : gsi_notices_at(run->source.client, run->request->state),
        .subject = subject,
        .notice_id = gsi_format(GSI_RUN_NOTICE "%s#%s", job, gsi_json_text(subject, "shard")),
        .orders_id = gsi_format(GSI_ORDERS_NOTICE "%s", job),
        .joined_ms = gsi_task_now_ms(&run->task)};
    /* What was ordered for the check of the items holds for the rebuild that follows. */
    if (json_object_size(json_object_get(steering->former.orders, "pace")) && !steering->own_change)
        steering->own_change = json_pack("{s:O}", "pace", json_object_get(steering->former.orders, "pace"));
    run->task.paused |= steering->job.notices != NULL;
    gsi_task_wake(&run->task);
}

bool gsi_steering_await_go(struct gsi_run *run)
{
    return !run->task.paused;
}

/* Rates fade slowly, and would show a run that is still at work. */
static void stand_still(struct gsi_progress *progress, bool paused)
{
    progress->items_per_s = progress->read_units_per_s = progress->write_units_per_s = progress->eta_s = -1;
    progress->source_read_units_per_s = progress->source_write_units_per_s = -1;
    progress->target_read_units_per_s = progress->target_write_units_per_s = -1;
    progress->limit = paused ? "paused" : NULL;
}

void gsi_steering_show(struct gsi_run *run, struct gsi_progress *progress)
{
    if (progress && run->steering->paused)
        stand_still(progress, true);
    if (run->steering->job.notices)
        gsi_json_replace(&run->steering->progress, progress ? gsi_progress_save(progress) : NULL);
}

static void post(struct gsi_run *run, struct membership *job, bool ended)
{
    const struct gsi_steering *steering = run->steering;
    json_t *notice = json_copy(job->subject);
    json_object_update_new(
        notice, json_pack("{s:s*,s:s,s:O*,s:I,s:s*,s:b,s:b,s:b}", "state", run->control.state, "phase",
                          run->control.phase_name, "progress", steering->progress, "seen_at",
                          (json_int_t)gsi_client_time(run->source.client), "obeyed", steering->obeyed,
                          "paused", steering->paused, "stopping", steering->stopping, "ended", ended));
    gsi_notices_put(job->notices, job->notice_id, notice);
    json_decref(notice);
}

/* A second run of the job has the same notice, and must not replace it while it only contends for the lease.
 */
static bool may_post(struct gsi_run *run, const struct membership *job)
{
    return job->posted || (run->record ? gsi_record_is_held(run->record)
                                       : gsi_task_reached(&run->task, job->joined_ms + UNANNOUNCED_MS));
}

static void read_orders(struct membership *job)
{
    job->doing = READING;
    gsi_notices_get(job->notices, job->orders_id);
}

static void take_own_change(struct gsi_steering *steering)
{
    struct membership *job = &steering->job;
    gsi_json_replace(&job->orders, gsi_orders_changed(job->orders, steering->own_change));
    gsi_json_replace(&steering->own_change, NULL);
}

static void on_orders(struct gsi_run *run)
{
    struct gsi_steering *steering = run->steering;
    struct membership *job = &steering->job;
    /* It may have been paused. Work without a lease needs no state at all, and goes on. */
    if (!job->old_stop && run->record && gsi_notices_error(job->notices)->code)
        gsi_fail_with(&run->task.error, gsi_notices_error(job->notices));
    json_t *orders = json_object_get(gsi_notices_found(job->notices), job->orders_id);
    /* Orders that could not be saved are this run's alone, and stay. */
    if (!gsi_notices_error(job->notices)->code && (orders || !gsi_json_flag(job->orders, "unsaved")))
        gsi_json_replace(&job->orders, json_incref(orders));
    if (!job->old_stop)
        job->old_stop = gsi_strdup(gsi_json_text(job->orders, "stop"));
    job->heard = true;
    if (!steering->own_change)
        return;
    json_object_del(job->orders, "unsaved");
    take_own_change(steering);
    job->doing = ORDERING;
    gsi_notices_put(job->notices, job->orders_id, job->orders);
}

/* Whether the notice lacks something that an operator may be waiting for. */
static bool has_news(struct gsi_run *run)
{
    struct gsi_steering *steering = run->steering;
    const char *obeyed = steering->obeyed ? steering->obeyed : "";
    if (steering->shown_state == run->control.state &&
        strcmp(steering->shown ? steering->shown : "", obeyed) == 0)
        return false;
    steering->shown_state = run->control.state;
    free(steering->shown);
    steering->shown = gsi_strdup(obeyed);
    return true;
}

static void finish_exchange(struct gsi_run *run)
{
    struct membership *job = &run->steering->job;
    int done = job->doing;
    job->doing = IDLE;
    if (done == POSTING)
        read_orders(job);
    else if (done == READING)
        on_orders(run);
    else if (done == ORDERING && gsi_notices_error(job->notices)->code)
        json_object_set_new(job->orders, "unsaved", json_true());
}

static void begin_exchange(struct gsi_run *run)
{
    struct membership *job = &run->steering->job;
    bool posts = may_post(run, job), is_first = posts && !job->posted;
    if (!gsi_task_reached(&run->task, job->due_ms) && !is_first && !run->steering->own_change &&
        !has_news(run))
        return;
    job->due_ms = gsi_task_now_ms(&run->task) + GSI_NOTICE_EVERY_MS;
    if (!posts) {
        read_orders(job);
        return;
    }
    job->heard &= !is_first;
    job->posted = true;
    job->doing = POSTING;
    post(run, job, false);
}

static void obey_pace(struct gsi_run *run, const json_t *orders)
{
    struct gsi_steering *steering = run->steering;
    char *text = gsi_orders_pace_text(orders);
    if (strcmp(text, steering->pace_text ? steering->pace_text : "") != 0) {
        if (!steering->pace_text)
            steering->given_pace = run->request->pace;
        run->request->pace = gsi_orders_pace(orders, steering->given_pace);
        gsi_paced_table_set_pace(run->source.paced, &run->request->pace);
        gsi_paced_table_set_pace(run->target.paced, &run->request->pace);
        gsi_task_note(&run->task, GSI_INFO, "add-gsi pace has set %s",
                      *text ? text : "this run's own pace again");
        GSI_SWAP(steering->pace_text, text);
    }
    free(text);
}

/* A new string. */
static char *resume_command(const struct gsi_run *run)
{
    return gsi_request_command_line(run->request, GSI_COMMAND_RESUME, run->request->table, NULL);
}

static void obey_pause(struct gsi_run *run, bool paused)
{
    struct gsi_steering *steering = run->steering;
    if (paused == steering->paused)
        return;
    steering->paused = paused;
    struct gsi_progress progress = gsi_progress_load(steering->progress);
    stand_still(&progress, paused);
    gsi_steering_show(run, &progress);
    char *resume = resume_command(run);
    if (paused)
        gsi_task_note(&run->task, GSI_WARNING, "paused, until: %s", resume);
    else
        gsi_task_note(&run->task, GSI_INFO, "resumed");
    free(resume);
    gsi_hook_announce(run, paused ? "paused" : "resumed");
    if (run->control.machine && run->control.machine->on_pause)
        run->control.machine->on_pause(run, paused);
}

static void stop_for_abort(struct gsi_run *run)
{
    run->steering->stopping = true;
    gsi_fail(&run->task.error, GSI_E_REFUSED, "stopped by add-gsi abort");
}

static void stop_for_pause(struct gsi_run *run)
{
    char *resume = resume_command(run);
    run->steering->stopping = true;
    gsi_fail(&run->task.error, GSI_E_REFUSED,
             "the rebuild is paused, and a cutover does not wait. Run this again after: %s", resume);
    free(resume);
}

static void obey(struct gsi_run *run)
{
    struct gsi_steering *steering = run->steering;
    const struct membership *job = &steering->job;
    const struct gsi_machine *machine = run->control.machine;
    enum gsi_pausing pausing = machine && machine->pausing ? machine->pausing(run) : GSI_PAUSE_HOLDS;
    bool pauses = gsi_json_flag(job->orders, "paused");
    const char *revision = gsi_json_text(job->orders, "revision");
    bool is_new = !gsi_text_equal(steering->obeyed, revision);
    if (is_new)
        obey_pace(run, job->orders);
    /* A follower hands its lease over instead, and exits with 0. */
    if (job->old_stop && json_object_get(job->orders, "stop") &&
        !gsi_json_is(job->orders, "stop", job->old_stop) && pausing != GSI_PAUSE_AND_ABORT_DECLINED &&
        !run->request->follow)
        stop_for_abort(run);
    else if (pauses && pausing == GSI_PAUSE_STOPS)
        stop_for_pause(run);
    else
        obey_pause(run, pauses && pausing == GSI_PAUSE_HOLDS);
    if (is_new && !(steering->paused && run->task.writes_in_flight)) {
        free(steering->obeyed);
        steering->obeyed = gsi_strdup(revision);
    }
}

/* A step that stays true. */
static bool say_farewell(struct gsi_run *run, struct membership *job, bool keeps_notice, bool keeps_orders)
{
    for (; job->notices && job->farewell != GONE; job->farewell++) {
        if (!gsi_notices_step(job->notices))
            return false;
        if (job->farewell == REMOVING_ORDERS && job->orders && !keeps_orders)
            gsi_notices_put(job->notices, job->orders_id, NULL);
        else if (job->farewell == REMOVING_NOTICE && job->posted && keeps_notice)
            post(run, job, true);
        else if (job->farewell == REMOVING_NOTICE && job->posted)
            gsi_notices_put(job->notices, job->notice_id, NULL);
    }
    return true;
}

void gsi_steering_tend(struct gsi_run *run)
{
    struct gsi_steering *steering = run->steering;
    struct membership *job = &steering->job;
    if (!job->subject && !steering->own_change && !job->orders)
        return;
    say_farewell(run, &steering->former, false, run->request->share.count != 0);
    while (job->doing != IDLE && gsi_notices_step(job->notices))
        finish_exchange(run);
    if (!job->notices && steering->own_change)
        take_own_change(steering);
    if ((job->heard || !job->notices) && !gsi_task_failed(&run->task))
        obey(run);
    if (job->posted && job->doing == IDLE && steering->stopping)
        post(run, job, false);
    else if (job->notices && job->doing == IDLE && !gsi_task_failed(&run->task))
        begin_exchange(run);
    bool held = steering->paused || (job->notices && !job->heard);
    if (held != run->task.paused)
        gsi_task_wake(&run->task);
    run->task.paused = held;
}

bool gsi_steering_leave(struct gsi_run *run, enum gsi_code outcome)
{
    struct membership *job = &run->steering->job;
    if (run->steering->stopping) { /* what comes next is up to whoever stopped it */
        json_object_del(run->report, "next");
        json_object_del(run->report, "deadline");
    }
    bool is_verdict =
        !outcome || outcome == GSI_E_DATA || outcome == GSI_E_REFUSED || outcome == GSI_E_CONSENT;
    /* A rebuild's own state says where it stands, and its orders last until it is over. */
    bool rebuilds = gsi_json_is(job->subject, "kind", "rebuild");
    bool is_over =
        rebuilds ? gsi_json_is(run->report, "state", "done") || gsi_json_is(run->report, "state", "aborted")
                 : is_verdict && !run->request->share.count;
    bool left_former = say_farewell(run, &run->steering->former, false, run->request->share.count != 0);
    return say_farewell(run, job, !rebuilds && !is_verdict, !is_over) && left_former;
}

/* Takes the reference. */
static void order(struct gsi_run *run, json_t *change)
{
    struct gsi_steering *steering = run->steering;
    if (steering) /* or the run has only its last event left */
        gsi_json_replace(&steering->own_change, gsi_orders_changed(steering->own_change, change));
    json_decref(change);
    gsi_task_wake(&run->task);
}

void gsi_run_pause(struct gsi_run *run)
{
    order(run, json_pack("{s:b}", "paused", true));
}

void gsi_run_resume(struct gsi_run *run)
{
    order(run, json_pack("{s:b}", "paused", false));
}

bool gsi_run_pace(struct gsi_run *run, const char *name, const char *value, struct gsi_error *error)
{
    struct gsi_request *request = gsi_request_new("pace", error);
    json_t *change = gsi_request_set(request, name, value, error) ? gsi_orders_pace_change(request) : NULL;
    gsi_request_free(request);
    const json_t *pace = json_object_get(change, "pace");
    if (json_object_size(pace) || json_is_null(pace)) {
        order(run, change);
        return true;
    }
    json_decref(change);
    return gsi_fail(error, GSI_E_USAGE,
                    "%s is no pace option. Give read-percent, write-percent, max-rcu, max-wcu or reset",
                    name);
}
