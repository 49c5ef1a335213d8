#include "engine/driver.h"

#include <assert.h>

#include "engine/child_run.h"
#include "engine/findings_file.h"
#include "engine/hook.h"
#include "engine/meter.h"
#include "engine/places.h"
#include "engine/report.h"
#include "engine/steering.h"
#include "engine/worker_share.h"

enum {
    PROGRESS_EVERY_MS = 250,
    CHECKPOINT_EVERY_MS = 1000,
    CHECKPOINT_BYTES_PER_MS =
        100,              /* large state is saved less often, since each save is billed by its size */
    FINISHING_MS = 25000, /* within the 30 s that schedulers usually allow after SIGTERM */
    UNDO_MS = 30000,
    DRAIN_MS = 2000,      /* for writes in flight */
    RELEASE_MS = 8000,    /* for the last checkpoint; after that the lease runs out by itself */
    LEAVE_MS = 2000,      /* after that the run's notice goes stale by itself */
    LAST_HOOKS_MS = 5000, /* once a stop has been asked for */
    /* A time limit keeps this much back for stopping, or a tenth of itself if that is less. */
    STOPPING_MS = 4000,
    SHORTEST_RELEASE_MS = 300,
    FLOW_DEPTH = 12,
};

struct driver {
    struct gsi_run run; /* first, so that the run leads back to its driver */
    const struct gsi_machine *(*first_machine)(const struct gsi_request *request);
    enum { STARTING, WORKING, STOPPING_CHILDREN, UNDOING, DRAINING, RELEASING, LEAVING, NOTIFYING } stage;
    struct gsi_error outcome;
    bool cancelled;
    uint64_t cancelled_ms;

    /* The current row of the machine's flow, of the flow in that row, and so on. */
    const struct gsi_phase *rows[FLOW_DEPTH];
    size_t depth;

    uint64_t give_up_ms; /* on the stage of stopping that is under way */
    uint64_t notifying_ms;
    uint64_t progress_ms;
    uint64_t checkpoint_ms;
    uint64_t affordable_ms; /* the earliest time for it */
    struct gsi_meter meter;
};

static struct driver *driver_of(struct gsi_run *run)
{
    return (struct driver *)run;
}

static void on_note(void *owner, enum gsi_level level, const char *text)
{
    gsi_run_emit(owner, (struct gsi_event){.kind = GSI_EVENT_NOTE, .level = level, .text = text});
}

static void leave_machine(struct gsi_run *run)
{
    const struct gsi_machine *machine = run->control.machine;
    if (machine && machine->release)
        machine->release(run);
    gsi_hooks_call_off_gate(run);
    gsi_unwritten_free(&run->unwritten);
    free(run->data);
    run->data = NULL;
    run->control.machine = NULL;
}

/* Moves from the current row to the first phase that applies. NULL past the machine's last row. */
static const struct gsi_phase *find_phase(struct driver *driver)
{
    for (;;) {
        const struct gsi_phase *row = driver->rows[driver->depth];
        if (!row->step && !row->flow) {
            if (!driver->depth)
                return NULL;
            driver->rows[--driver->depth]++;
        } else if (row->applies && !row->applies(&driver->run)) {
            driver->rows[driver->depth]++;
        } else if (row->flow) {
            assert(driver->depth + 1 < FLOW_DEPTH);
            driver->rows[++driver->depth] = row->flow;
        } else {
            return row;
        }
    }
}

static void enter_phase(struct gsi_run *run)
{
    struct driver *driver = driver_of(run);
    const struct gsi_phase *phase = find_phase(driver);
    uint64_t now_ms = gsi_task_now_ms(&run->task);
    run->control.succeeded = !phase;
    run->control.phase = (struct gsi_phase_progress){.began_ms = now_ms};
    if (!phase || !phase->name || strcmp(run->control.phase_name, phase->name) == 0)
        return;
    run->control.phase_name = phase->name;
    driver->progress_ms = now_ms + PROGRESS_EVERY_MS;
    gsi_meter_begin_phase(&driver->meter, now_ms);
    gsi_steering_show(run, NULL);
    gsi_run_emit(run, (struct gsi_event){.kind = GSI_EVENT_PHASE});
}

static void enter_next_phase(struct gsi_run *run)
{
    struct driver *driver = driver_of(run);
    const struct gsi_phase **row = &driver->rows[driver->depth];
    const struct gsi_phase *flow = driver->depth ? row[-1]->flow : run->control.machine->flow;
    *row = run->control.phase.repeats_flow ? flow : *row + 1;
    enter_phase(run);
}

static void enter_next_machine(struct gsi_run *run)
{
    const struct gsi_machine *machine = run->control.next_machine;
    leave_machine(run);
    run->control.machine = machine;
    run->control.next_machine = NULL;
    run->data = gsi_alloc(1, GSI_MAX(machine->data_size, 1));
    driver_of(run)->depth = 0;
    driver_of(run)->rows[0] = machine->flow;
    enter_phase(run);
}

static void show_progress(struct gsi_run *run)
{
    if (run->control.machine->relays_progress)
        return;
    struct gsi_event event = {.kind = GSI_EVENT_PROGRESS,
                              .progress = {-1, -1, -1, -1, -1, -1, -1, -1, -1, NULL}};
    if (run->control.machine->progress)
        run->control.machine->progress(run, &event.progress);
    if (event.progress.elapsed_s < 0)
        gsi_meter_read(&driver_of(run)->meter, run, &event.progress);
    gsi_steering_show(run, &event.progress);
    gsi_run_emit(run, event);
}

void gsi_run_checkpoint_soon(struct gsi_run *run)
{
    driver_of(run)->checkpoint_ms = driver_of(run)->affordable_ms;
}

/* While a phase waits. Each time is asked for twice, since asking sets the alarm for it. */
static void do_periodic_work(struct gsi_run *run)
{
    struct driver *driver = driver_of(run);
    uint64_t now_ms = gsi_task_now_ms(&run->task);
    for (; gsi_task_reached(&run->task, driver->checkpoint_ms); gsi_run_checkpoint(run)) {
        driver->affordable_ms = now_ms + gsi_record_bytes(run->record) / CHECKPOINT_BYTES_PER_MS;
        driver->checkpoint_ms = GSI_MAX(now_ms + CHECKPOINT_EVERY_MS, driver->affordable_ms);
    }
    for (; gsi_task_reached(&run->task, driver->progress_ms); show_progress(run))
        driver->progress_ms = now_ms + PROGRESS_EVERY_MS;
}

static void stop(struct gsi_run *run, enum gsi_code code, const char *when)
{
    const char *options = run->resume_options;
    gsi_fail(&run->task.error, code, "stopped %s. The same command continues%s%s", when,
             options ? ", given " : "", options ? options : "");
}

static bool may_go_on(struct gsi_run *run)
{
    if (run->control.succeeded)
        return false;
    const struct driver *driver = driver_of(run);
    if (driver->cancelled &&
        (!run->control.must_finish || gsi_task_reached(&run->task, driver->cancelled_ms + FINISHING_MS)))
        stop(run, GSI_E_CANCELLED, "on request");
    /* A run whose last checkpoint is late counts as killed, and the next has to wait for its writes. */
    uint64_t saving_ms = GSI_MIN(gsi_record_save_ms(run->record), run->request->time_limit_ms / 4);
    if (gsi_task_reached(&run->task, run->control.stop_ms - saving_ms))
        stop(run, GSI_E_TIME_LIMIT, "at the time limit");
    return !gsi_task_failed(&run->task);
}

static void begin(struct gsi_run *run)
{
    struct driver *driver = driver_of(run);
    uint64_t limit_ms = run->request->time_limit_ms;
    run->control.stop_ms =
        limit_ms ? run->control.began_ms + limit_ms - GSI_MIN(limit_ms / 10, STOPPING_MS) : UINT64_MAX;
    if (!gsi_request_finish(run->request, &run->task, run->control.stop_ms) && may_go_on(run))
        return;
    driver->stage = WORKING;
    run->task.verbose = run->request->verbose;
    gsi_findings_file_begin(run);
    bool connected = !gsi_task_failed(&run->task) && gsi_places_connect(run);
    gsi_report_begin(run);
    if (connected)
        gsi_run_switch(run, driver->first_machine(run->request));
}

static bool has_left_phase(const struct gsi_run *run)
{
    return run->control.next_machine || run->control.succeeded || gsi_task_failed(&run->task);
}

/* Returns whether the run is over. */
static bool work(struct gsi_run *run)
{
    struct driver *driver = driver_of(run);
    while (may_go_on(run)) {
        if (run->control.next_machine) {
            enter_next_machine(run);
            continue;
        }
        gsi_steering_tend(run);
        gsi_hooks_step(run);
        if (!has_left_phase(run) && run->control.machine->tend)
            run->control.machine->tend(run);
        bool complete = !has_left_phase(run) && driver->rows[driver->depth]->step(run);
        run->control.phase.stepped = true;
        if (has_left_phase(run))
            continue;
        if (!complete) {
            do_periodic_work(run);
            return gsi_task_failed(&run->task);
        }
        enter_next_phase(run);
    }
    return true;
}

/* How long a stage of stopping may take: `usual_ms`, or one of `parts` of what a time limit has left. */
static void set_stage_limit(struct gsi_run *run, uint64_t usual_ms, unsigned parts)
{
    uint64_t now_ms = gsi_task_now_ms(&run->task);
    uint64_t end_ms = run->control.began_ms + run->request->time_limit_ms;
    if (run->request->time_limit_ms)
        usual_ms =
            GSI_MIN(usual_ms, GSI_MAX(end_ms > now_ms ? end_ms - now_ms : 0, SHORTEST_RELEASE_MS) / parts);
    driver_of(run)->give_up_ms = now_ms + usual_ms;
}

/* The failure that ended the work is kept aside meanwhile. */
static bool undo(struct gsi_run *run)
{
    struct driver *driver = driver_of(run);
    const struct gsi_machine *machine = run->control.machine;
    if (driver->outcome.code && machine && machine->undo && !gsi_task_failed(&run->task) &&
        !machine->undo(run, driver->outcome.code) && !gsi_task_failed(&run->task) &&
        !gsi_task_reached(&run->task, driver->give_up_ms))
        return false;
    if (gsi_task_failed(&run->task))
        gsi_task_note(&run->task, GSI_WARNING, "%s", run->task.error.message);
    run->task.error = driver->outcome;
    return true;
}

static void conclude(struct gsi_run *run)
{
    struct driver *driver = driver_of(run);
    const struct gsi_machine *machine = run->control.machine;
    if (machine && driver->rows[driver->depth]->starts_over)
        gsi_run_fail_if_too_short(run, run->control.phase.began_ms, driver->rows[driver->depth]->starts_over);
    gsi_run_checkpoint(run);
    if (machine && machine->conclude)
        machine->conclude(run);
    driver->outcome = run->task.error;
    run->task.error = (struct gsi_error){0};
    gsi_report_end(run, &driver->outcome);
    leave_machine(run);
}

static bool release_record(struct gsi_run *run)
{
    struct gsi_task *task = &run->task;
    if (!gsi_record_release(run->record) && !gsi_task_failed(task)) {
        if (!gsi_task_reached(task, driver_of(run)->give_up_ms))
            return false;
        gsi_fail(&task->error, GSI_E_STATE, "%s did not answer in time", gsi_store_name(run->store));
    }
    /* After a failure this would only say the same again. */
    enum gsi_code outcome = driver_of(run)->outcome.code;
    if (gsi_task_failed(task) && (!outcome || outcome == GSI_E_TIME_LIMIT || outcome == GSI_E_CANCELLED))
        gsi_task_note(task, GSI_WARNING, "the last checkpoint may not have been saved: %s",
                      task->error.message);
    return true;
}

static void free_handle(struct gsi_table_handle *handle)
{
    gsi_probe_free(&handle->probe);
    gsi_paced_table_free(handle->paced);
    gsi_settings_free(handle->settings);
    gsi_control_free(handle->control);
    gsi_table_free(handle->table);
}

static void on_closed(void *owner)
{
    struct gsi_run *run = owner;
    struct driver *driver = driver_of(run);
    gsi_run_emit_report(run, GSI_EVENT_DONE, driver->outcome.code ? &driver->outcome : NULL);
    json_decref(run->report);
    gsi_request_free(run->request);
    gsi_meter_free(&driver->meter);
    free(run->control.question);
    free(run->control.renamed_phase);
    free(driver);
}

/* The lease is gone by now, so a hook may start the next command. */
static void begin_last_hooks(struct gsi_run *run)
{
    struct driver *driver = driver_of(run);
    if (run->source.client)
        gsi_report_set(run, "usage", gsi_meter_usage(run, run->control.began_ms));
    gsi_hooks_announce_end(run, driver->outcome.code);
    driver->notifying_ms = gsi_task_now_ms(&run->task);
    set_stage_limit(run, UINT32_MAX, 1);
}

static bool await_last_hooks(struct gsi_run *run)
{
    const struct driver *driver = driver_of(run);
    return gsi_hooks_step(run) || gsi_task_reached(&run->task, driver->give_up_ms) ||
           (driver->cancelled &&
            gsi_task_reached(&run->task,
                             GSI_MAX(driver->cancelled_ms, driver->notifying_ms) + LAST_HOOKS_MS));
}

static void finish(struct gsi_run *run)
{
    gsi_hooks_free(run);
    gsi_steering_free(run->steering);
    run->steering = NULL;
    gsi_shares_free(run->shares);
    gsi_record_free(run->pointer);
    gsi_record_free(run->record);
    gsi_store_free(run->target_store);
    gsi_store_free(run->store);
    gsi_plan_free(run->plan);
    gsi_derivation_free(run->route.derivation);
    free_handle(&run->target);
    free_handle(&run->source);
    if (run->target.client != run->source.client)
        gsi_client_free(run->target.client);
    gsi_client_free(run->source.client);
    gsi_task_close(&run->task, on_closed);
}

static void step(void *owner)
{
    struct gsi_run *run = owner;
    struct driver *driver = driver_of(run);
    if (driver->stage == STARTING)
        begin(run);
    gsi_record_tend(run->record);
    if (driver->stage == WORKING && work(run)) {
        driver->outcome = run->task.error;
        run->task.error = (struct gsi_error){0};
        driver->stage = STOPPING_CHILDREN;
    }
    if (driver->stage == STOPPING_CHILDREN && gsi_child_runs_stop(run)) {
        driver->stage = UNDOING;
        const struct gsi_machine *machine = run->control.machine;
        set_stage_limit(run, machine && machine->undo_ms ? machine->undo_ms : UNDO_MS, 2);
    }
    if (driver->stage == UNDOING && undo(run)) {
        run->task.halted = true;
        driver->stage = DRAINING;
        set_stage_limit(run, DRAIN_MS, 2);
    }
    if (driver->stage == DRAINING &&
        (!run->task.writes_in_flight || gsi_task_reached(&run->task, driver->give_up_ms))) {
        conclude(run);
        driver->stage = RELEASING;
        set_stage_limit(run, RELEASE_MS, 1);
    }
    if (driver->stage == RELEASING && gsi_child_runs_stop(run) && release_record(run)) {
        gsi_findings_file_end(run, &driver->outcome); /* without the lease, since it blocks */
        driver->stage = LEAVING;
        set_stage_limit(run, LEAVE_MS, 2);
    }
    if (driver->stage == LEAVING &&
        (gsi_steering_leave(run, driver->outcome.code) || gsi_task_reached(&run->task, driver->give_up_ms))) {
        driver->stage = NOTIFYING;
        begin_last_hooks(run);
    }
    if (driver->stage == NOTIFYING && await_last_hooks(run))
        finish(run);
}

struct gsi_run *
gsi_driver_start(uv_loop_t *loop, struct gsi_request *request,
                 const struct gsi_machine *(*first_machine)(const struct gsi_request *request),
                 gsi_event_fn *on_event, void *user)
{
    struct driver *driver = gsi_alloc(1, sizeof *driver);
    struct gsi_run *run = &driver->run;
    gsi_clock_refresh(loop);
    driver->first_machine = first_machine;
    gsi_task_init(&run->task, loop, step, run);
    run->task.note = on_note;
    run->request = request;
    run->report = json_object();
    run->steering = gsi_steering_new();
    run->control = (struct gsi_run_control){
        .on_event = on_event, .user = user, .began_ms = gsi_clock_ms(loop), .phase_name = "start"};
    gsi_task_wake(&run->task);
    return run;
}

void gsi_run_cancel(struct gsi_run *run)
{
    if (!driver_of(run)->cancelled)
        driver_of(run)->cancelled_ms = gsi_task_now_ms(&run->task);
    driver_of(run)->cancelled = true;
    gsi_task_wake(&run->task);
}
