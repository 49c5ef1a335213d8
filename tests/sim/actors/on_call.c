#include "actors/on_call.h"

#include "actors/application.h"
#include "actors/runs.h"
#include "core/dice.h"
#include "core/trace.h"

enum { MOST_ORDERS = 4 };

static int order_percent, orders_left;
static int commands_due;
static bool resume_due;

static void give(struct command command);

static void give_later(void *subject, int64_t tag)
{
    (void)tag;
    const struct command *command = subject;
    commands_due--;
    resume_due &= command->verb != RESUME;
    give(*command);
}

static void give_in(micros delay, struct command command)
{
    struct command *kept = keep(sizeof *kept);
    *kept = command;
    commands_due++;
    resume_due |= command.verb == RESUME;
    schedule(delay, give_later, kept, 0);
}

/* Some pauses outlast what a comparison may wait. */
static void resume_later(void)
{
    if (resume_due)
        return;
    micros length = orders_left && chance(10) ? roll(14 * MINUTE, 20 * MINUTE) : roll_scale(MS, MINUTE);
    if (length > MINUTE)
        application_idle_for(length);
    give_in(length, (struct command){RESUME});
}

static void on_outcome(const struct process *process, const struct outcome *outcome)
{
    (void)process;
    const struct command *command = &outcome->command;
    bool takes_back = command->verb == RESUME || (command->verb == PACE && !command->rate);
    if (takes_back && outcome->exit_status && !strstr(outcome->message, "no unfinished work"))
        give_in(roll(SECOND, 20 * SECOND), *command);
    else if (command->verb == PAUSE)
        resume_later();
    else if (command->verb == PACE && command->rate)
        give_in(roll_scale(SECOND, MINUTE), (struct command){PACE});
}

static void give(struct command command)
{
    run_command(command, on_outcome);
}

static void give_an_order(void)
{
    static const enum verb verbs[] = {PAUSE, PAUSE, PAUSE, PACE, STATUS};
    enum verb verb = PICK(verbs);
    orders_left--;
    give_in(chance(50) ? 0 : roll_scale(MS, 5 * SECOND),
            (struct command){verb, .rate = verb == PACE ? (int)roll_scale(2, 1000) : 0,
                             .names_no_table = verb == STATUS});
}

void on_call_hear(struct process *process, const struct gsi_event *event)
{
    if (only_steers(process->command.verb))
        return;
    bool was_stopped =
        event->kind == GSI_EVENT_DONE && event->error && strstr(event->error->message, "add-gsi resume");
    if (was_stopped || (event->kind == GSI_EVENT_NOTE && starts_with(event->text, "paused,")))
        resume_later();
    if (event->kind == GSI_EVENT_NOTE && same(event->text, "resumed"))
        process->resumed = now();
    if (event->kind == GSI_EVENT_PHASE && orders_left && chance(order_percent))
        give_an_order();
}

void on_call_begin(void)
{
    orders_left = chance(30) ? (int)roll(1, MOST_ORDERS) : 0;
    order_percent = (int)roll(3, 30);
}

void on_call_end(void)
{
    orders_left = 0;
}

bool on_call_is_busy(void)
{
    return commands_due > 0;
}
