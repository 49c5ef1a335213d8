#include "check/steering.h"

#include "check/verdict.h"
#include "seams/transport.h"
#include "service/service.h"

/* The pause that is sure to be in force, or NULL. */
static const struct process *pauser;
static micros unsettled_until; /* another order may still land */

void steering_check_start(const struct process *process)
{
    enum verb verb = process->command.verb;
    if (verb == RESUME || verb == ABORT || verb == PACE)
        pauser = NULL;
}

static bool writes_items(const struct request *request)
{
    const char *table = request_table(request), *operation = request->operation;
    return same(operation, "BatchExecuteStatement") ||
           ((same(table, scenario.source) || same(table, scenario.target)) &&
            (same(operation, "BatchWriteItem") || same(operation, "PutItem") ||
             same(operation, "UpdateItem")));
}

void steering_check_send(const struct process *process, const struct request *request)
{
    enum verb verb = process->command.verb;
    bool is_of_job = verb == main_verb() || verb == SYNC;
    if (pauser && is_of_job && !process->killed && writes_items(request))
        violation("written_while_paused", process, "%s, after %s returned", request->operation, pauser->name);
    if (process->gate_failed && operation_changes_policy(request->operation))
        violation("gate_ignored", process, "%s", request->operation);
}

static bool was_alone(const struct process *process)
{
    for (const struct process *other = newest_process(); other; other = other->older)
        if (other != process && other->ended >= process->started &&
            (other->command.verb == ABORT ||
             (only_steers(other->command.verb) && other->command.verb != STATUS)))
            return false;
    return process->started > unsettled_until;
}

void steering_check_end(const struct process *process)
{
    enum verb verb = process->command.verb;
    /* A rebuild's orders hold for all of its runs. Other work may have ended, and been begun afresh. */
    if (verb == PAUSE && !process->exit_status && wire_flag(process->report, "paused") &&
        was_alone(process) && same(wire_text(process->report, "strategy"), "rebuild") &&
        !same(wire_text(process->report, "state"), "done")) {
        pauser = process;
        verdict_add(REACHED, "a rebuild is paused");
    }
    if (verb == ABORT || (only_steers(verb) && verb != STATUS))
        unsettled_until = process->killed ? now() + LATEST_LANDING : unsettled_until;
    if (process->gate_failed && !process->exit_status)
        violation("gate_ignored", process, "it exits with 0");
}
