#include "engine/run.h"

#include <stdarg.h>
#include <stdio.h>

#include "schema/rules.h"

enum { MOST_RESTARTS = 5, RESTARTS_FORGOTTEN_MS = 600000 };

void gsi_run_emit(struct gsi_run *run, struct gsi_event event)
{
    event.phase = run->control.phase_name;
    run->control.on_event(run->control.user, run, &event);
}

void gsi_run_emit_report(struct gsi_run *run, enum gsi_event_kind kind, const struct gsi_error *error)
{
    struct gsi_buf text = {0};
    gsi_buf_add_json(&text, run->report);
    gsi_run_emit(run, (struct gsi_event){.kind = kind, .report = gsi_buf_text(&text), .error = error});
    gsi_buf_free(&text);
}

void gsi_run_answer(struct gsi_run *run, bool consent)
{
    if (run->control.consent == GSI_ASKED)
        run->control.consent = consent ? GSI_CONSENTED : GSI_DECLINED;
    gsi_task_wake(&run->task);
}

bool gsi_run_consent(struct gsi_run *run, const char *format, ...)
{
    struct gsi_run_control *control = &run->control;
    if (run->request->yes)
        return true;
    char question[sizeof run->task.error.message / 2];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(question, sizeof question, format, args);
    va_end(args);
    gsi_text_make_valid(question);

    if (!control->question || strcmp(control->question, question) != 0) {
        free(control->question);
        control->question = gsi_strdup(question);
        control->consent = GSI_ASKED;
        gsi_run_emit(run, (struct gsi_event){.kind = GSI_EVENT_QUESTION, .text = question});
    }
    if (control->consent == GSI_DECLINED)
        gsi_fail(&run->task.error, GSI_E_CONSENT, "this needs consent: %s Add --yes to go ahead", question);
    return control->consent == GSI_CONSENTED;
}

bool gsi_run_switch(struct gsi_run *run, const struct gsi_machine *machine)
{
    run->control.next_machine = machine;
    return true;
}

bool gsi_run_repeat_flow(struct gsi_run *run)
{
    return run->control.phase.repeats_flow = true;
}

bool gsi_run_succeed(struct gsi_run *run)
{
    return run->control.succeeded = true;
}

void gsi_run_restart(struct gsi_run *run, const char *why)
{
    struct gsi_run_control *control = &run->control;
    uint64_t now_ms = gsi_task_now_ms(&run->task);
    if (now_ms - control->restarted_ms >= RESTARTS_FORGOTTEN_MS)
        control->troubles = 0;
    control->restarts++;
    control->troubles += why != NULL;
    control->restarted_ms = now_ms;
    gsi_run_checkpoint(run);
    if (why && control->troubles > MOST_RESTARTS)
        gsi_fail(&run->task.error, GSI_E_SERVICE, "%s, again and again. Run the same command later", why);
    else if (why)
        gsi_task_note(&run->task, GSI_WARNING, "%s", why);
    /* Either control may be in the middle of a step. */
    gsi_control_free(run->source.control);
    gsi_control_free(run->target.control);
    run->source.control = gsi_control_new(run->source.client, run->request->table);
    run->target.control = NULL;
    run->source.described = run->target.described = false;
    control->next_machine = control->machine;
}

void gsi_run_rename_phase(struct gsi_run *run, const char *name)
{
    if (strcmp(run->control.phase_name, name) == 0)
        return;
    free(run->control.renamed_phase);
    run->control.phase_name = run->control.renamed_phase = gsi_strdup(name);
    gsi_run_emit(run, (struct gsi_event){.kind = GSI_EVENT_PHASE});
}

bool gsi_run_phase_has_lasted(struct gsi_run *run, uint64_t duration_ms)
{
    return gsi_task_reached(&run->task, run->control.phase.began_ms + duration_ms);
}

uint64_t gsi_run_checkpoint(struct gsi_run *run)
{
    const struct gsi_machine *machine = run->control.machine;
    if (machine && machine->checkpoint)
        machine->checkpoint(run);
    return run->record ? gsi_record_save(run->record) : 0;
}

bool gsi_run_save(struct gsi_run *run)
{
    uint64_t *revision = &run->control.phase.awaited_revision;
    if (!*revision)
        *revision = gsi_run_checkpoint(run);
    return gsi_record_is_durable(run->record, *revision);
}

void gsi_run_fail_if_too_short(struct gsi_run *run, uint64_t began_ms, const char *what)
{
    uint64_t limit_ms = GSI_MAX(run->request->time_limit_ms, run->request->parents_limit_ms);
    if (run->task.error.code != GSI_E_TIME_LIMIT || gsi_task_now_ms(&run->task) - began_ms < limit_ms / 2)
        return;
    const char *options = run->resume_options;
    run->task.error = (struct gsi_error){0};
    gsi_fail(&run->task.error, GSI_E_SERVICE,
             "the time limit is too short to %s, which has to fit in a single run. Run this again with %s%sa "
             "longer --time-limit, or a higher --max-rcu",
             what, options ? options : "", options ? " and " : "");
}

bool gsi_run_use_store(struct gsi_run *run, const char *location)
{
    if (!run->store)
        run->store = gsi_store_new(run->source.client, run->request->state ? run->request->state : location);
    return run->store != NULL;
}

struct gsi_store *gsi_run_target_store(struct gsi_run *run)
{
    if (!gsi_run_has_two_places(run) || !gsi_store_is_shared(run->store))
        return run->store;
    if (!run->target_store)
        run->target_store = gsi_store_new(run->target.client, gsi_store_name(run->store));
    return run->target_store;
}

bool gsi_run_use_record(struct gsi_run *run, const char *location, const char *id)
{
    if (gsi_run_use_store(run, location) && !run->record)
        run->record = gsi_record_new(run->store, id);
    return run->record != NULL;
}

bool gsi_run_use_table_record(struct gsi_run *run, const char *location, const char *kind)
{
    struct gsi_buf id = {0};
    gsi_buf_printf(&id, "%s#", kind);
    gsi_table_identity(run->source.table, &id);
    bool has_record = gsi_run_use_record(run, location, gsi_buf_text(&id));
    gsi_buf_free(&id);
    return has_record;
}

bool gsi_run_does_without_files(struct gsi_run *run)
{
    if (run->request->state || run->task.error.code != GSI_E_STATE)
        return false;
    gsi_task_note(&run->task, GSI_DEBUG, "going on without saved state: %s", run->task.error.message);
    run->task.error = (struct gsi_error){0};
    return true;
}

void gsi_run_drop_record(struct gsi_run *run)
{
    gsi_record_free(run->record);
    gsi_store_free(run->store);
    run->record = NULL;
    run->store = NULL;
}

bool gsi_run_leave_record(struct gsi_run *run)
{
    if (!gsi_record_release(run->record))
        return false;
    gsi_run_drop_record(run);
    return true;
}

const char *gsi_run_table_name(const struct gsi_run *run)
{
    return gsi_bare_table_name(run->request->table);
}
