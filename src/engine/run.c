/* The driver: the only place that moves a run from phase to phase, and the only way out of one. */
#include "engine/run.h"

#include <stdarg.h>
#include <stdio.h>

#include "engine/meter.h"
#include "engine/report.h"
#include "engine/worker_share.h"
#include "rebuild/lookup.h"
#include "schema/rules.h"

enum {
    PROGRESS_EVERY_MS = 250,
    CHECKPOINT_EVERY_MS = 1000,
    DRAIN_MS = 2000,   /* for writes in flight */
    RELEASE_MS = 8000, /* for the last checkpoint; after that the lease runs out by itself */
    /* A time limit keeps this much back for stopping, or a tenth of itself if that is less. */
    STOPPING_MS = 4000,
    SHORTEST_RELEASE_MS = 300,
    RESTARTS = 5,
    RESTARTS_FORGOTTEN_MS = 600000,
};

enum stage { STARTING, WORKING, DRAINING, RELEASING };
enum consent { NOT_ASKED, ASKED, GIVEN, DECLINED };

struct gsi_driver {
    gsi_event_fn *on_event;
    void *user;
    enum stage stage;
    struct gsi_error outcome;

    const struct gsi_machine *machine;
    size_t phase;
    const char *phase_name;
    uint64_t phase_began_ms;
    const struct gsi_machine *next_machine;
    size_t next_phase;
    bool succeeded;
    bool cancelled;
    unsigned restarts;
    uint64_t restarted_ms;

    char *question;
    enum consent consent;

    uint64_t began_ms;
    uint64_t stop_ms;
    uint64_t give_up_ms; /* on the stage of stopping that is under way */
    uint64_t progress_ms;
    uint64_t checkpoint_ms;
    struct gsi_meter meter;
};

const char *gsi_version(void)
{
    return GSI_VERSION;
}

static void emit(struct gsi_run *run, struct gsi_event event)
{
    event.phase = run->driver->phase_name;
    run->driver->on_event(run->driver->user, run, &event);
}

static void emit_report(struct gsi_run *run, enum gsi_event_kind kind, const struct gsi_error *error)
{
    struct gsi_buf text = {0};
    gsi_buf_add_json(&text, run->report);
    emit(run, (struct gsi_event){.kind = kind, .report = gsi_buf_text(&text), .error = error});
    gsi_buf_free(&text);
}

static void on_note(void *owner, enum gsi_level level, const char *text)
{
    emit(owner, (struct gsi_event){.kind = GSI_EVENT_NOTE, .level = level, .text = text});
}

static void leave_machine(struct gsi_run *run)
{
    const struct gsi_machine *machine = run->driver->machine;
    if (machine && machine->release)
        machine->release(run);
    free(run->data);
    run->data = NULL;
    run->driver->machine = NULL;
}

/* Goes to the first phase from `phase` on that applies. Past the last, the run has succeeded. */
static void enter_phase(struct gsi_run *run, const struct gsi_machine *machine, size_t phase)
{
    struct gsi_driver *driver = run->driver;
    const struct gsi_phase *phases = machine->phases;
    while (phase < machine->phase_count && phases[phase].applies && !phases[phase].applies(run))
        phase++;
    driver->succeeded = phase == machine->phase_count;
    driver->phase = phase;
    driver->phase_began_ms = gsi_task_now_ms(&run->task);
    driver->next_phase = phase + 1;
    if (driver->succeeded || strcmp(driver->phase_name, phases[phase].name) == 0)
        return;
    driver->phase_name = phases[phase].name;
    driver->progress_ms = gsi_task_now_ms(&run->task) + PROGRESS_EVERY_MS;
    gsi_meter_begin_phase(&driver->meter, gsi_task_now_ms(&run->task));
    emit(run, (struct gsi_event){.kind = GSI_EVENT_PHASE});
}

static void enter_next_machine(struct gsi_run *run)
{
    struct gsi_driver *driver = run->driver;
    const struct gsi_machine *machine = driver->next_machine;
    leave_machine(run);
    driver->machine = machine;
    driver->next_machine = NULL;
    run->data = gsi_alloc(1, GSI_MAX(machine->data_size, 1));
    enter_phase(run, machine, 0);
}

static const struct gsi_machine *first_machine(const struct gsi_request *request)
{
    static const struct gsi_machine *const machines[] = {
        [GSI_COMMAND_PLAN] = &gsi_inspect_machine,  [GSI_COMMAND_APPLY] = &gsi_inspect_machine,
        [GSI_COMMAND_SYNC] = &gsi_sync_machine,     [GSI_COMMAND_CUTOVER] = &gsi_cutover_machine,
        [GSI_COMMAND_STATUS] = &gsi_status_machine, [GSI_COMMAND_ABORT] = &gsi_abort_machine,
        [GSI_COMMAND_COPY] = &gsi_copy_machine,     [GSI_COMMAND_VERIFY] = &gsi_verify_machine,
        [GSI_COMMAND_SCHEMA] = &gsi_schema_machine,
    };
    return request->index ? &gsi_cancel_index_machine : machines[request->command];
}

static bool connect_tables(struct gsi_run *run)
{
    const struct gsi_request *request = run->request;
    if (!request->table || (request->command == GSI_COMMAND_SCHEMA && request->file_table))
        return true;
    run->source.client = run->target.client = gsi_client_new(&run->task, &request->aws);
    if (run->source.client && request->separate_target)
        run->target.client = gsi_client_new(&run->task, &request->target_aws);
    if (!run->target.client)
        return false;
    run->source.control = gsi_control_new(run->source.client, request->table);
    return true;
}

static void checkpoint(struct gsi_run *run)
{
    const struct gsi_machine *machine = run->driver->machine;
    run->driver->checkpoint_ms = gsi_task_now_ms(&run->task) + CHECKPOINT_EVERY_MS;
    if (!machine || !machine->checkpoint)
        return;
    machine->checkpoint(run);
    if (run->record)
        gsi_record_save(run->record);
}

static void show_progress(struct gsi_run *run)
{
    struct gsi_driver *driver = run->driver;
    struct gsi_event event = {.kind = GSI_EVENT_PROGRESS,
                              .progress = {-1, -1, -1, -1, -1, -1, -1, -1, -1, NULL}};
    if (driver->machine->progress)
        driver->machine->progress(run, &event.progress);
    gsi_meter_read(&driver->meter, run, &event.progress);
    driver->progress_ms = gsi_task_now_ms(&run->task) + PROGRESS_EVERY_MS;
    emit(run, event);
}

static void stop(struct gsi_run *run, enum gsi_code code, const char *when)
{
    const char *options = run->resume_options;
    gsi_fail(&run->task.error, code, "stopped %s. The same command continues%s%s", when,
             options ? ", given " : "", options ? options : "");
}

static bool may_go_on(struct gsi_run *run)
{
    struct gsi_driver *driver = run->driver;
    if (driver->succeeded)
        return false;
    if (driver->cancelled)
        stop(run, GSI_E_CANCELLED, "on request");
    if (gsi_task_reached(&run->task, driver->stop_ms))
        stop(run, GSI_E_TIME_LIMIT, "at the time limit");
    return !gsi_task_failed(&run->task);
}

static void begin(struct gsi_run *run)
{
    struct gsi_driver *driver = run->driver;
    uint64_t limit_ms = run->request->time_limit_ms;
    driver->stop_ms =
        limit_ms ? driver->began_ms + limit_ms - GSI_MIN(limit_ms / 10, STOPPING_MS) : UINT64_MAX;
    if (!gsi_request_finish(run->request, &run->task, driver->stop_ms) && may_go_on(run))
        return;
    driver->stage = WORKING;
    run->task.verbose = run->request->verbose;
    gsi_report_begin(run);
    if (!gsi_task_failed(&run->task) && connect_tables(run))
        driver->next_machine = first_machine(run->request);
}

/* Returns whether the run is over. */
static bool work(struct gsi_run *run)
{
    struct gsi_driver *driver = run->driver;
    while (may_go_on(run)) {
        if (driver->next_machine) {
            enter_next_machine(run);
            continue;
        }
        const struct gsi_machine *machine = driver->machine;
        if (machine->tend)
            machine->tend(run);
        if (driver->next_machine || driver->succeeded || gsi_task_failed(&run->task))
            continue;
        bool complete = machine->phases[driver->phase].step(run);
        if (driver->next_machine || driver->succeeded || gsi_task_failed(&run->task))
            continue;
        if (!complete) {
            while (gsi_task_reached(&run->task, driver->checkpoint_ms))
                checkpoint(run);
            while (gsi_task_reached(&run->task, driver->progress_ms))
                show_progress(run);
            return gsi_task_failed(&run->task);
        }
        enter_phase(run, machine, driver->next_phase);
    }
    return true;
}

/* How long a stage of stopping may take: `usual_ms`, or its share of what a time limit has left. */
static void allow(struct gsi_run *run, uint64_t usual_ms, unsigned parts)
{
    uint64_t now_ms = gsi_task_now_ms(&run->task);
    uint64_t end_ms = run->driver->began_ms + run->request->time_limit_ms;
    if (run->request->time_limit_ms)
        usual_ms =
            GSI_MIN(usual_ms, GSI_MAX(end_ms > now_ms ? end_ms - now_ms : 0, SHORTEST_RELEASE_MS) / parts);
    run->driver->give_up_ms = now_ms + usual_ms;
}

void gsi_run_refuse_to_go_round(struct gsi_run *run, uint64_t began_ms, const char *what)
{
    if (run->task.error.code != GSI_E_TIME_LIMIT ||
        gsi_task_now_ms(&run->task) - began_ms < run->request->time_limit_ms / 2)
        return;
    const char *options = run->resume_options;
    run->task.error = (struct gsi_error){0};
    gsi_fail(&run->task.error, GSI_E_SERVICE,
             "the time limit is too short to %s, which has to fit in a single run. Run this again with %s%sa "
             "longer --time-limit, or a higher --max-rcu",
             what, options ? options : "", options ? " and " : "");
}

static void conclude(struct gsi_run *run)
{
    struct gsi_driver *driver = run->driver;
    if (driver->machine && !driver->succeeded && driver->machine->phases[driver->phase].starts_over)
        gsi_run_refuse_to_go_round(run, driver->phase_began_ms,
                                   driver->machine->phases[driver->phase].starts_over);
    checkpoint(run);
    if (driver->machine && driver->machine->conclude)
        driver->machine->conclude(run);
    driver->outcome = run->task.error;
    run->task.error = (struct gsi_error){0};
    gsi_report_end(run, &driver->outcome);
    leave_machine(run);
}

static bool release_record(struct gsi_run *run)
{
    struct gsi_task *task = &run->task;
    if (!gsi_record_release(run->record) && !gsi_task_failed(task)) {
        if (!gsi_task_reached(task, run->driver->give_up_ms))
            return false;
        gsi_fail(&task->error, GSI_E_STATE, "%s did not answer in time", gsi_store_name(run->store));
    }
    /* After a failure this would only say the same again. */
    enum gsi_code outcome = run->driver->outcome.code;
    if (gsi_task_failed(task) && (!outcome || outcome == GSI_E_TIME_LIMIT || outcome == GSI_E_CANCELLED))
        gsi_task_note(task, GSI_WARNING, "the last checkpoint may not have been saved: %s",
                      task->error.message);
    return true;
}

static void free_handle(struct gsi_table_handle *handle)
{
    gsi_paced_table_free(handle->paced);
    gsi_settings_free(handle->settings);
    gsi_control_free(handle->control);
    gsi_table_free(handle->table);
}

static void on_closed(void *owner)
{
    struct gsi_run *run = owner;
    struct gsi_driver *driver = run->driver;
    emit_report(run, GSI_EVENT_DONE, driver->outcome.code ? &driver->outcome : NULL);
    json_decref(run->report);
    gsi_request_free(run->request);
    gsi_meter_free(&driver->meter);
    free(driver->question);
    free(driver);
    free(run);
}

static void finish(struct gsi_run *run)
{
    if (run->source.client)
        gsi_report_set(run, "usage", gsi_meter_usage(run, run->driver->began_ms));
    gsi_sharing_free(run->sharing);
    gsi_ledger_free(run->ledger);
    gsi_record_free(run->record);
    gsi_store_free(run->store);
    gsi_plan_free(run->plan);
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
    struct gsi_driver *driver = run->driver;
    if (driver->stage == STARTING)
        begin(run);
    gsi_record_tend(run->record);
    if (driver->stage == WORKING && work(run)) {
        run->task.halted = true;
        driver->stage = DRAINING;
        allow(run, DRAIN_MS, 2);
    }
    if (driver->stage == DRAINING &&
        (!run->task.writes_in_flight || gsi_task_reached(&run->task, driver->give_up_ms))) {
        conclude(run);
        driver->stage = RELEASING;
        allow(run, RELEASE_MS, 1);
    }
    if (driver->stage == RELEASING && release_record(run))
        finish(run);
}

struct gsi_run *gsi_run_start(uv_loop_t *loop, struct gsi_request *request, gsi_event_fn *on_event,
                              void *user)
{
    struct gsi_run *run = gsi_alloc(1, sizeof *run);
    gsi_clock_refresh(loop);
    gsi_task_init(&run->task, loop, step, run);
    run->task.note = on_note;
    run->request = request;
    run->report = json_object();
    run->driver = gsi_alloc(1, sizeof *run->driver);
    *run->driver = (struct gsi_driver){
        .on_event = on_event, .user = user, .phase_name = "start", .began_ms = gsi_clock_ms(loop)};
    gsi_task_wake(&run->task);
    return run;
}

void gsi_run_cancel(struct gsi_run *run)
{
    run->driver->cancelled = true;
    gsi_task_wake(&run->task);
}

void gsi_run_answer(struct gsi_run *run, bool consent)
{
    if (run->driver->consent == ASKED)
        run->driver->consent = consent ? GIVEN : DECLINED;
    gsi_task_wake(&run->task);
}

bool gsi_run_consent(struct gsi_run *run, const char *format, ...)
{
    struct gsi_driver *driver = run->driver;
    if (run->request->yes)
        return true;
    char question[sizeof run->task.error.message / 2];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(question, sizeof question, format, args);
    va_end(args);
    gsi_text_make_valid(question);
    if (!driver->question || strcmp(driver->question, question) != 0) {
        free(driver->question);
        driver->question = gsi_strdup(question);
        driver->consent = ASKED;
        emit(run, (struct gsi_event){.kind = GSI_EVENT_QUESTION, .text = question});
    }
    if (driver->consent == DECLINED)
        gsi_fail(&run->task.error, GSI_E_CONSENT, "this needs consent: %s Add --yes to go ahead", question);
    return driver->consent == GIVEN;
}

bool gsi_run_switch(struct gsi_run *run, const struct gsi_machine *machine)
{
    run->driver->next_machine = machine;
    return true;
}

bool gsi_run_jump(struct gsi_run *run, bool (*phase_step)(struct gsi_run *run))
{
    struct gsi_driver *driver = run->driver;
    driver->next_phase = 0;
    while (driver->machine->phases[driver->next_phase].step != phase_step)
        driver->next_phase++;
    return true;
}

bool gsi_run_succeed(struct gsi_run *run)
{
    run->driver->succeeded = true;
    return true;
}

void gsi_run_restart(struct gsi_run *run, const char *why)
{
    struct gsi_driver *driver = run->driver;
    uint64_t now_ms = gsi_task_now_ms(&run->task);
    driver->restarts = now_ms - driver->restarted_ms < RESTARTS_FORGOTTEN_MS ? driver->restarts + 1 : 1;
    driver->restarted_ms = now_ms;
    if (driver->restarts > RESTARTS)
        gsi_fail(&run->task.error, GSI_E_SERVICE, "%s, again and again. Run the same command later", why);
    else
        gsi_task_note(&run->task, GSI_WARNING, "%s", why);
    /* Either control may be in the middle of a step. */
    gsi_control_free(run->source.control);
    gsi_control_free(run->target.control);
    run->source.control = gsi_control_new(run->source.client, run->request->table);
    run->target.control = NULL;
    driver->next_machine = driver->machine;
}

void gsi_run_show_plan(struct gsi_run *run)
{
    emit_report(run, GSI_EVENT_PLAN, NULL);
}

bool gsi_run_use_record(struct gsi_run *run, const char *location, const char *id)
{
    if (!run->store)
        run->store = gsi_store_new(run->source.client, run->request->state ? run->request->state : location);
    if (run->store && !run->record)
        run->record = gsi_record_new(run->store, id);
    return run->record != NULL;
}

struct gsi_paced_table *gsi_run_paced_table(struct gsi_run *run, struct gsi_table_handle *handle,
                                            enum gsi_role role)
{
    const struct gsi_request *request = run->request;
    /* An ARN may name another account's table, so it is never cut down to the name. */
    const char *given = handle == &run->source ? request->table : request->target;
    if (!handle->paced)
        handle->paced = gsi_paced_table_new(handle->client, given ? given : handle->table->name,
                                            handle->table, &request->pace, role);
    return handle->paced;
}

const char *gsi_run_table_name(const struct gsi_run *run)
{
    return gsi_bare_table_name(run->request->table);
}
