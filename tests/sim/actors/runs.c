/* A mishap strikes at a step of its run and not at a time, since most of what matters takes milliseconds. */
#include "actors/runs.h"

#include "actors/administrator.h"
#include "actors/application.h"
#include "actors/on_call.h"
#include "check/check.h"
#include "check/steering.h"
#include "check/verdict.h"
#include "core/dice.h"
#include "core/trace.h"
#include "seams/child.h"
#include "seams/transport.h"
#include "service/service.h"
#include "service/stream.h"

#define LONGEST_FOLLOWING (45 * SECOND)
#define LONGEST_RUN (scenario.scale == LONG ? 10 * DAY : 40 * MINUTE)
#define LONGEST_STOP (45 * SECOND) /* half a minute of it to withdraw the fences */

enum kind { KILL, TERMINATE, SUSPEND, CUT_OFF, DENY, DISABLE_KEY, TIME_LIMIT, POLICY_EDIT, KIND_COUNT };
enum step { AT_PHASE, AT_WRITE, AT_REQUEST, AT_POLICY, AT_SWITCH, AT_WINDOW, NO_STEP };

struct mishap {
    enum kind kind;
    enum step step;
    int odds;   /* one in so many of those steps */
    int spared; /* how many of them pass first */
    struct denial *denial;
    outcome_fn *on_outcome;
};

static int mishap_percent, switch_failure_percent, kind_weights[KIND_COUNT];
static enum verb unlucky_verb;
static bool clocks_differ;

void runs_choose_mishaps(bool in_cutovers)
{
    static const int usual[KIND_COUNT] = {[KILL] = 8, [TERMINATE] = 4,   [SUSPEND] = 3,    [CUT_OFF] = 1,
                                          [DENY] = 6, [DISABLE_KEY] = 1, [TIME_LIMIT] = 4, [POLICY_EDIT] = 4};
    mishap_percent = in_cutovers || chance(85) ? (int)roll(20, 80) : 0;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        kind_weights[kind] = kind == KILL || chance(60) ? usual[kind] : 0;
    static const enum verb verbs[] = {APPLY, SYNC, CUTOVER, CUTOVER, ABORT, ABORT, VERIFY, COPY};
    unlucky_verb = in_cutovers ? CUTOVER : PICK(verbs);
    unlucky_verb =
        unlucky_verb == APPLY || (unlucky_verb == CUTOVER && scenario.offline) ? main_verb() : unlucky_verb;
    switch_failure_percent = chance(50) ? 50 : 0;
    clocks_differ = chance(20);
}

void runs_end_mishaps(void)
{
    mishap_percent = switch_failure_percent = 0;
    service_end_denials();
}

int runs_alive(void)
{
    int count = 0;
    for (const struct process *process = newest_process(); process; process = process->older)
        count += process_is_alive(process);
    return count;
}

static void tell_outcome(void *subject, int64_t tag)
{
    (void)tag;
    const struct process *process = subject;
    struct gsi_span report = process->killed ? (struct gsi_span){0} : process->report;
    if (process->mishap->denial && chance(75))
        process->mishap->denial->until = now();
    process->mishap->on_outcome(
        process, &(struct outcome){process->command, process->exit_status, wire_text(report, "state"),
                                   wire_text(report, "next"), wire_text(report, "error.code"),
                                   wire_text(report, "error.message")});
}

static void kill_and_tell(struct process *process)
{
    if (process_is_alive(process)) {
        process_kill(process);
        schedule(0, tell_outcome, process, 0);
    }
}

/* Only the time that a process is awake counts against it. */
static bool has_had(struct process *process, micros length, event_fn *ask_again)
{
    if (!process_is_alive(process))
        return false;
    micros awake_since = GSI_MAX(process->suspended_until, process->resumed);
    if (awake_since && now() < awake_since + length) {
        schedule(awake_since + length - now(), ask_again, process, 0);
        return false;
    }
    return true;
}

static void insist_on_stop(void *subject, int64_t tag)
{
    (void)tag;
    if (has_had(subject, LONGEST_STOP, insist_on_stop)) {
        violation("sigterm_ignored", subject, "it is still there after %s", length_text(LONGEST_STOP));
        kill_and_tell(subject);
    }
}

static void terminate(void *subject, int64_t tag)
{
    (void)tag;
    process_terminate(subject);
    schedule(LONGEST_STOP, insist_on_stop, subject, 0);
}

static void lose_patience(void *subject, int64_t tag)
{
    (void)tag;
    struct process *process = subject;
    if (has_had(process, LONGEST_RUN, lose_patience)) {
        violation("run_never_ends", process, "it is still in the phase %s", process->phase);
        kill_and_tell(process);
    }
}

static void kill_in_the_night(void *subject, int64_t tag)
{
    (void)tag;
    if (process_is_alive(subject))
        kill_and_tell(subject);
}

/* Only a second mishap can meet the changes that the first one leads to: a withdrawal, or an extension. */
static void add_second_mishap(struct process *process)
{
    enum kind kind = chance(60) ? KILL : (chance(50) ? TERMINATE : SUSPEND);
    *process->mishap =
        (struct mishap){kind, AT_POLICY, (int)roll(1, 3), .on_outcome = process->mishap->on_outcome};
}

/* A proof of a few hundred items is too quick to need its window extended, unless the run sleeps until then.
 */
static void oversleep(void *subject, int64_t tag)
{
    (void)tag;
    struct process *process = subject;
    micros pause = max_pause_of(&process->command), span = GSI_MAX(pause, scenario.lead);
    micros length = 2 * scenario.lead + pause - LATEST_LANDING - roll(span / 8, span * 3 / 8);
    application_idle_for(length);
    process_suspend(process, length, false);
    if (chance(70))
        add_second_mishap(process);
}

static void strike(void *subject, int64_t tag)
{
    struct process *process = subject;
    if (!process_is_alive(process) || !mishap_percent)
        return;
    if (process->mishap->kind == KILL) {
        kill_and_tell(process);
    } else if (process->mishap->kind == TERMINATE) {
        terminate(process, tag);
    } else if (process->mishap->kind == SUSPEND) {
        micros length = chance(65) ? roll_scale(4 * SECOND, 2 * MINUTE) : roll_scale(10 * MINUTE, 2 * DAY);
        if (scenario.fenced && chance(40))
            length = roll(scenario.lead / 2, chance(50) ? 2 * scenario.lead : 4 * scenario.lead);
        if (process->command.verb == RESUME) /* the run that it is to wake would seem to hang */
            length = GSI_MIN(length, 2 * MINUTE);
        if (length > MINUTE)
            application_idle_for(length);
        process_suspend(process, length, chance(50));
    } else if (process->mishap->kind == POLICY_EDIT) {
        administrator_edit(0);
    } else {
        process->cut_off_until = now() + roll_scale(SECOND, 40 * SECOND);
        TRACE(STORY, process->name, "CUT OFF for %s", length_text(process->cut_off_until - now()));
    }
    if (scenario.fenced && chance(40))
        add_second_mishap(process);
}

static bool is_due(struct mishap *mishap, enum step step)
{
    if (mishap->step != step || !mishap_percent || mishap->spared-- > 0 || roll(1, mishap->odds) != 1)
        return false;
    mishap->step = NO_STEP;
    return true;
}

static void strike_soon(struct process *process)
{
    micros delay = chance(60) ? 0 : roll_scale(MS, 2 * SECOND);
    if (scenario.fenced && chance(10))
        delay = roll(0, scenario.lead + 10 * SECOND);
    schedule(delay, strike, process, 0);
}

static void deny(struct process *process, const char *operation, const char *table)
{
    micros length = roll_scale(2 * SECOND, 2 * MINUTE);
    process->mishap->denial = service_deny(operation, table, length);
    TRACE(STORY, process->name, "%s %s%s%s for up to %s", operation ? "DENIED" : "KMS KEY DISABLED",
          operation ? operation : "", operation && *table ? " on " : "", table, length_text(length));
}

/* Between one watch on the target's stream and the next, nobody is looking. */
static void slip_past_the_watch(const struct request *request)
{
    const struct table *target = table_find(scenario.target);
    if (target && target->stream && !stream_is_on(target->stream) &&
        same(request_table(request), target->name) &&
        wire_flag(request->body, "StreamSpecification.StreamEnabled") && chance(mishap_percent / 2))
        write_foreign_items(BY_STRANGER, 1);
}

static void on_send(struct process *process, const struct request *request)
{
    struct mishap *mishap = process->mishap;
    steering_check_send(process, request);
    if (!scenario.fenced)
        slip_past_the_watch(request);
    if (mishap->step != AT_WRITE && mishap->step != AT_REQUEST && mishap->step != AT_POLICY)
        return;
    const char *table = request_table(request);
    bool on_state = *table && !same(table, scenario.source) && !same(table, scenario.target);
    if (!is_due(mishap, AT_REQUEST) &&
        !(operation_changes_policy(request->operation) && is_due(mishap, AT_POLICY)) &&
        (on_state || !operation_writes(request->operation) || !is_due(mishap, AT_WRITE)))
        return;
    if (mishap->kind == DENY)
        deny(process, request->operation, table);
    else if (mishap->kind == DISABLE_KEY)
        deny(process, NULL, scenario.target);
    else
        strike_soon(process);
}

static void move_application(void *subject, int64_t tag)
{
    (void)tag;
    if (child_is_running(subject))
        application_move_to(child_variable(subject, "ADD_GSI_TARGET"));
}

static void end_child(void *subject, int64_t fails)
{
    if (child_is_running(subject))
        child_exit(subject, !fails ? "" : (chance(70) ? "exited with status 1" : "was ended by signal 9"));
}

static void begin_hook(struct process *process, struct gsi_process *child)
{
    bool fails = chance(switch_failure_percent / 2);
    micros length = roll_scale(20 * MS, chance(90) ? SECOND : 30 * SECOND);
    TRACE(STORY, process->name, "HOOK at %s takes %s%s", child_variable(child, "ADD_GSI_STATE"),
          length_text(length), fails ? ", and fails" : "");
    process->gate_failed |= fails && same(child_variable(child, "ADD_GSI_STATE"), "cutting_over") &&
                            same(process->phase, "run --hook");
    schedule(length, end_child, child, fails);
}

/* A command that fails may have moved the application first. */
static void on_child(struct process *process, struct gsi_process *child)
{
    if (child_is_hook(child)) {
        begin_hook(process, child);
        return;
    }
    micros length = roll_scale(20 * MS, chance(80) ? 3 * SECOND : MINUTE);
    bool fails = chance(switch_failure_percent);
    TRACE(STORY, process->name, "SWITCH takes %s%s", length_text(length), fails ? ", and fails" : "");
    check_switch(process, child);
    if (!fails || chance(50))
        schedule(roll(0, length), move_application, child, 0);
    schedule(length, end_child, child, fails);
    if (is_due(process->mishap, AT_SWITCH))
        schedule(roll(0, length), strike, process, 0);
}

static void answer(void *subject, int64_t consent)
{
    process_answer(subject, consent);
}

static void on_event(struct process *process, const struct gsi_event *event)
{
    check_event(process, event);
    on_call_hear(process, event);
    if (event->kind == GSI_EVENT_PHASE && is_due(process->mishap, AT_PHASE))
        strike_soon(process);
    if (event->kind == GSI_EVENT_PHASE && same(event->phase, "wait for fence") &&
        is_due(process->mishap, AT_WINDOW))
        schedule(0, oversleep, process, 0);
    if (event->kind == GSI_EVENT_QUESTION) {
        bool consent = chance(80);
        schedule(roll_scale(SECOND, 30 * SECOND), answer, process, consent);
    }
}

static void on_end(struct process *process)
{
    check_end(process);
    steering_check_end(process);
    if (!process->killed)
        tell_outcome(process, 0);
}

static struct mishap *choose_mishap(struct command *command)
{
    static const int odds[][3] = {
        [AT_PHASE] = {2, 4, 8},  [AT_WRITE] = {1, 2, 5},  [AT_REQUEST] = {15, 50, 150},
        [AT_POLICY] = {1, 1, 1}, [AT_SWITCH] = {1, 1, 1}, [AT_WINDOW] = {1, 1, 1}};
    struct mishap *mishap = keep(sizeof *mishap);
    mishap->step = NO_STEP;
    if (!chance(mishap_percent && command->verb == unlucky_verb ? 90 : mishap_percent))
        return mishap;
    mishap->kind = (enum kind)roll_weighted(kind_weights, KIND_COUNT);
    if (mishap->kind == TIME_LIMIT) {
        command->time_limit = roll_scale(1, 20) * SECOND;
        if (scenario.fenced && chance(60))
            command->time_limit += GSI_MAX(scenario.lead, command->at) + 8 * SECOND;
        return mishap;
    }
    bool needs_request = mishap->kind == DENY || mishap->kind == DISABLE_KEY;
    mishap->step = chance(60) ? AT_WRITE : (needs_request || chance(40) ? AT_REQUEST : AT_PHASE);
    bool sets_fences = command->verb == CUTOVER || command->verb == ABORT || scenario.offline;
    if (scenario.fenced && sets_fences && chance(60))
        mishap->step = command->switches && !needs_request && chance(20) ? AT_SWITCH : AT_POLICY;
    if (mishap->step == AT_POLICY && command->verb != ABORT && !interrupts(command) && chance(30))
        mishap->step = AT_WINDOW;
    mishap->odds = PICK(odds[mishap->step]);
    mishap->spared = mishap->step == AT_POLICY ? (int)roll(0, command->verb == ABORT ? 1 : 4) : 0;
    return mishap;
}

struct process *run_command(struct command command, outcome_fn *on_outcome)
{
    static const struct process_listener listener = {on_event, on_send, on_child, on_end};
    struct mishap *mishap = choose_mishap(&command);
    micros skew = clocks_differ ? roll_scale(SECOND, 2 * DAY) : 0;
    struct process *process = process_start(command, chance(50) ? skew : -skew, &listener);
    mishap->on_outcome = on_outcome;
    process->mishap = mishap;
    check_start(process);
    steering_check_start(process);
    if (command.follow)
        schedule(roll_scale(2 * SECOND, LONGEST_FOLLOWING), terminate, process, 0);
    if (scenario.scale == LONG && command.verb == APPLY && chance(60))
        schedule(roll(HOUR, 2 * DAY), kill_in_the_night, process, 0);
    schedule(LONGEST_RUN + command.at, lose_patience, process, 0);
    return process;
}
