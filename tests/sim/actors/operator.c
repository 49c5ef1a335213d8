/* To add a move, write a function and give it a row in `moves`. */
#include "actors/operator.h"

#include "actors/administrator.h"
#include "actors/advice.h"
#include "actors/application.h"
#include "actors/on_call.h"
#include "actors/owner.h"
#include "check/check.h"
#include "check/verdict.h"
#include "core/dice.h"
#include "core/trace.h"
#include "seams/transport.h"
#include "service/habits.h"
#include "service/stream.h"

#define PATIENCE (20 * SECOND)

/* A lead to withdraw a window, one to fence the target again, and one to set the next window. */
#define LONGEST_LEADS (3 * (scenario.lead + MINUTE))

enum {
    MOST_RUNS_AT_ONCE = 3,
    STRAIGHT_MOVES = 6,
    MOVES_AFTER_DONE = 3,
    FINISHING_COMMANDS = 16,
    FINISHING_TIME_LIMITS = 40
};

static struct knowledge known;
static struct command unfinished; /* the last command that did not succeed */
static const struct process *awaited;
static micros back_at;
static int moves_left, overlap_percent;
static int next_verify_share; /* from 1, or 0 while no verify is being shared */

/* Moves at random seldom get as far as a cutover, so some operators go straight there first. */
static int straight_moves_left;

/* The time between a failure and its retry is where most faults hide, so some operators dwell there. */
static int retry_percent;
static enum { AT_RANDOM, BEFORE_RETRY, RETRY } mood;

static struct finishing {
    bool begun, over;
    bool aborts; /* the aim is to be rid of the rebuild */
    int commands, time_limits;
    micros time_limit;
    micros waits_over; /* until then, the runs of one command may do nothing but wait for fences, an export
                          and an import */
} finishing;

static void take_turn(void *subject, int64_t tag);

static void take_turn_in(micros delay)
{
    schedule(delay, take_turn, NULL, 0);
}

static bool needs_writers_stopped(struct command command)
{
    return command.verb == CUTOVER ? !command.keep_target && !interrupts(&command)
                                   : command.verb == APPLY && scenario.offline;
}

/* The application goes where the outcome says that it belongs. */
static void steer_application(const struct outcome *outcome, bool was_done)
{
    if (known.done && !was_done) {
        moves_left = GSI_MIN(moves_left, MOVES_AFTER_DONE);
        application_move_to(scenario.migration->route == IN_PLACE ? scenario.source : scenario.target);
        application_start();
    } else if (same(outcome->state, "aborted") && !known.done && !outcome->command.names_target) {
        application_move_to(scenario.source);
    } else if (outcome->exit_status && needs_writers_stopped(outcome->command) && !finishing.begun &&
               chance(60)) {
        application_start();
    }
}

/* DynamoDB rations decreases of capacity and switches of billing mode, and is slow to stop expiring items. */
static micros wait_for_ration(const struct outcome *outcome)
{
    micros length = strstr(outcome->message, "within an hour")     ? HOUR
                    : strstr(outcome->message, "goes on deleting") ? 35 * MINUTE
                    : strstr(outcome->message, "PayPerRequest")    ? DAY
                                                                   : 0;
    if (length)
        application_idle_for(length);
    return length;
}

static void on_outcome(const struct process *process, const struct outcome *outcome)
{
    bool was_done = known.done;
    learn(&known, outcome);
    if (outcome->exit_status && !outcome->command.follow) {
        unfinished = outcome->command;
        bool was_interrupted = outcome->exit_status != EXIT_DATA && outcome->exit_status != EXIT_REFUSED;
        mood = was_interrupted && chance(retry_percent) ? BEFORE_RETRY : AT_RANDOM;
    }
    steer_application(outcome, was_done);
    if (scenario.target_ttl_is_late && outcome->command.verb == APPLY && !outcome->exit_status &&
        same(outcome->state, "in_sync") && !outcome->command.share && !runs_alive())
        owner_set_target_ttl(true);
    if (process == awaited) {
        awaited = NULL;
        /* Items cannot be corrected while a fence that was withdrawn is still enforced. */
        bool awaits_fence =
            finishing.begun && scenario.fenced && strstr(outcome->message, "Correct these items");
        take_turn_in(wait_for_ration(outcome) + (awaits_fence ? scenario.lead : 0) +
                     roll_scale(200 * MS, finishing.begun || chance(85) ? 6 * SECOND : 2 * MINUTE));
    }
}

/* A run that seems to hang is left where it is, and its command is given again. */
static void stop_waiting(void *subject, int64_t tag)
{
    const struct process *process = subject;
    if (process != awaited || !process_is_alive(process) || !chance(50))
        return;
    TRACE(STORY, "operator", "stops waiting for %s", process->name);
    unfinished = process->command;
    mood = RETRY;
    take_turn(NULL, tag);
}

/* Now and then a writer is overlooked, or a risky flag is added for no reason. */
static void run(struct command command)
{
    if (needs_writers_stopped(command) && !known.done && chance(command.verb == APPLY ? 95 : 80))
        application_stop();
    command.overwrite |= command.verb != STATUS && !command.keep_target && chance(2);
    command.asks = chance(4);
    command.hook = command.verb != STATUS && chance(10);
    struct process *process = run_command(command, on_outcome);
    if (command.follow || chance(overlap_percent))
        return;
    awaited = process;
    schedule(scenario.fenced && chance(85) ? roll(scenario.lead, LONGEST_LEADS) : PATIENCE, stop_waiting,
             process, 0);
}

static void take_advice(void)
{
    run(follow_advice(&known, chance(25)));
}

static void repeat_unfinished(void)
{
    struct command command = unfinished;
    if (chance(40))
        command.time_limit = 0;
    run(command);
}

static void run_main_command(void)
{
    struct command command = main_command(&known);
    if (scenario.shares && chance(60))
        command.share = (int)roll(0, scenario.shares);
    run(command);
}

static void run_sync(void)
{
    run((struct command){SYNC, .follow = chance(50)});
}

static void run_cutover(void)
{
    if (chance(application_uses(scenario.target) ? 40 : 4))
        run((struct command){CUTOVER, .keep_target = true});
    else if (!scenario.fenced && chance(3))
        run((struct command){CUTOVER, .switches = true});
    else
        run(cutover_command(&known));
}

/* After a revert has begun, the commands of the rebuild before it are still in the shell's history. */
static void name_wrong_table(void)
{
    static const enum verb verbs[] = {SYNC, CUTOVER, ABORT, STATUS};
    run((struct command){PICK(verbs), .names_target = true});
}

static void run_abort(void)
{
    run((struct command){ABORT});
}

static void run_status(void)
{
    run((struct command){STATUS});
}

static void run_verify(void)
{
    /* Only with a time limit does it save its progress. */
    micros time_limit = chance(50) ? roll_scale(2, 60) * SECOND : 0;
    /* The shares and their sum come in turn, with any other moves between them. */
    if (next_verify_share || (scenario.shares && chance(70)))
        next_verify_share = (next_verify_share + 1) % (scenario.shares + 1);
    run((struct command){VERIFY, .share = next_verify_share, .repair = !next_verify_share && chance(40),
                         .time_limit = time_limit});
}

static void run_copy(void)
{
    run((struct command){COPY});
}

static void switch_early(void)
{
    application_move_to(application_uses(scenario.source) ? scenario.target : scenario.source);
    application_start();
}

static void start_or_stop_application(void)
{
    if (application_is_running())
        application_stop();
    else
        application_start();
}

static void correct_items(void)
{
    application_correct_items(false);
}

static void let_stranger_write(void)
{
    if (scenario.migration->route == REBUILD && chance(30))
        delete_foreign_item();
    else
        write_foreign_items(BY_STRANGER, (int)roll(1, 4));
}

static void delete_later(void *subject, int64_t tag)
{
    (void)subject, (void)tag;
    delete_foreign_item();
}

/* No guard shows this delete, so only the source's records can. */
static void let_stranger_delete_unseen(void)
{
    administrator_open_target();
    schedule(scenario.lead + SECOND, delete_later, NULL, 0);
    back_at = now() + scenario.lead + 20 * SECOND;
}

static void let_administrator_edit(void)
{
    administrator_edit(chance(50) ? 0 : roll(0, 2 * scenario.lead));
}

static void split_shards(void)
{
    const struct table *table = table_find(chance(80) ? scenario.source : scenario.target);
    for (int64_t count = roll(1, 3); table && count; count--)
        stream_split_a_shard(table->stream);
}

static void go_away(void)
{
    micros length = chance(50) ? roll(20 * HOUR, 4 * DAY) : roll_scale(2 * MINUTE, 20 * HOUR);
    TRACE(STORY, "operator", "goes away for %s", length_text(length));
    application_idle_for(length);
    back_at = now() + length;
}

static bool can_run(void)
{
    return runs_alive() < MOST_RUNS_AT_ONCE;
}

static bool has_unfinished(void)
{
    return can_run() && unfinished.verb != STATUS;
}

static bool rebuilds(void)
{
    return can_run() && scenario.migration->route == REBUILD && newest_process();
}

static bool reverts(void)
{
    return can_run() && scenario.reverts;
}

static bool has_target(void)
{
    return table_find(scenario.target);
}

static bool can_compare(void)
{
    return can_run() && has_target();
}

/* copy refuses tables whose keys differ as a usage error. */
static bool can_copy(void)
{
    return can_compare() && !scenario.migration->new_key;
}

static bool can_switch_early(void)
{
    return has_target() && !known.done;
}

static bool has_stream(void)
{
    return stream_is_on(table_find_even_deleted(scenario.source)->stream);
}

static bool owner_has_stream(void)
{
    return scenario.owner_view && !owner_is_busy();
}

static bool is_provisioned(void)
{
    return scenario.capacity;
}

static bool nothing_runs(void)
{
    return newest_process() && !runs_alive();
}

static bool can_open_target(void)
{
    return has_target() && administrator_tampers() && nothing_runs();
}

/* Each seed drops some moves and favours others, so that rare sequences come up. */
static struct move {
    void (*make)(void);
    bool (*applies)(void); /* NULL for always */
    int weight;
    int weight_before_retry;
    int factor; /* of `weight`, in this migration */
} moves[] = {
    {take_advice, can_run, 22},
    {repeat_unfinished, has_unfinished, 14},
    {run_main_command, can_run, 6},
    {run_sync, rebuilds, 6},
    {run_cutover, rebuilds, 6},
    {run_abort, rebuilds, 7, 5},
    {name_wrong_table, reverts, 2},
    {run_status, can_run, 1},
    {run_verify, can_compare, 4},
    {run_copy, can_copy, 1},
    {switch_early, can_switch_early, 3, 2},
    {start_or_stop_application, NULL, 2},
    {correct_items, NULL, 1},
    {let_stranger_write, has_target, 7, 6},
    {let_stranger_delete_unseen, can_open_target, 5, 3},
    {let_administrator_edit, has_target, 5, 3},
    {split_shards, has_stream, 8},
    {owner_replace_stream, owner_has_stream, 3, 1},
    {owner_raise_capacity, is_provisioned, 2},
    {go_away, nothing_runs, 6, 3},
};

static void make_a_move(void)
{
    int weights[GSI_COUNT(moves)];
    bool any = false;
    for (size_t i = 0; i < GSI_COUNT(moves); i++) {
        int weight = mood == BEFORE_RETRY ? moves[i].weight_before_retry : moves[i].weight * moves[i].factor;
        weights[i] = !moves[i].applies || moves[i].applies() ? weight : 0;
        any |= weights[i] > 0;
    }
    bool retries = mood == RETRY && has_unfinished();
    mood = mood == BEFORE_RETRY ? RETRY : AT_RANDOM;
    if (retries)
        repeat_unfinished();
    else if (next_verify_share && can_compare() && chance(80))
        run_verify();
    else if (any)
        moves[roll_weighted(weights, GSI_COUNT(weights))].make();
    if (!awaited)
        take_turn_in(GSI_MAX(back_at - now(), 0) +
                     roll_scale(50 * MS, scenario.scale == LONG ? DAY : 12 * SECOND));
}

static void end_faults(void)
{
    TRACE(STORY, "operator", "FAULTS STOP");
    finishing.begun = true;
    finishing.aborts = scenario.migration->route == REBUILD && newest_process() && chance(15);
    finishing.time_limit = chance(10) && scenario.scale == SMALL ? roll(15, 40) * SECOND : 0;
    network_end_faults();
    runs_end_mishaps();
    administrator_end();
    on_call_end();
    habits.unprocessed_left = habits.transfer_failures_left = 0;
    application_correct_items(true);
}

static void turn_around(void *subject, int64_t tag)
{
    (void)subject, (void)tag;
    check_at_rest();
    check_turn_around();
    scenario_turn_around();
    process_forget_all();
    TRACE(STORY, "operator", "TURNS AROUND, to go back to %s", scenario.target);
    application_choose_bad_items();
    operator_begin();
}

/* add-gsi refuses after a derive that may have replaced values. */
static bool will_revert(void)
{
    for (const struct process *process = newest_process(); process; process = process->older)
        if (scenario.migration->derives && process->command.overwrite)
            return false;
    return known.done && scenario.reverts_left && table_find(scenario.target);
}

/* Only an offline rebuild can leave a table like that. */
static bool cannot_revert(void)
{
    const struct table *table = table_find(scenario.source);
    return scenario.reverts && scenario.migration->new_key && table && stream_is_on(table->stream) &&
           !stream_has_old_images(table->stream);
}

static void conclude(const char *outcome)
{
    TRACE(STORY, "operator", "OUTCOME: %s", outcome);
    verdict_add(OUTCOME,
                format("%s%s: %s", scenario.migration->name, scenario.reverts ? ", revert" : "", outcome));
    finishing.over = !will_revert();
    if (finishing.over)
        return;
    back_at = now();
    if (chance(40))
        go_away();
    schedule(back_at - now() + LATEST_LANDING + SECOND, turn_around, NULL, 0);
}

/* An abort is refused once cutover has begun, and the way out is then forward. */
static struct command choose_to_finish(void)
{
    const struct outcome *last = &known.last;
    if (finishing.aborts && !finishing.commands)
        return (struct command){ABORT};
    struct command command = follow_advice(&known, true);
    finishing.aborts &= command.verb == ABORT;
    if (last->exit_status != EXIT_TIME_LIMIT && strstr(last->message, "--time-limit"))
        finishing.time_limit = 0;
    return command;
}

static void finish(void)
{
    const struct outcome *last = &known.last;
    bool aborted =
        finishing.aborts && finishing.commands && !last->exit_status && last->command.verb == ABORT;
    if (known.done || aborted) {
        conclude(known.done ? (known.kept_target ? "done, keeping the target" : "done") : "aborted");
        return;
    }
    if (cannot_revert() && strstr(last->message, "no old images")) {
        conclude("refused, for lack of old images");
        return;
    }
    if (finishing.commands == FINISHING_COMMANDS || finishing.time_limits == FINISHING_TIME_LIMITS) {
        violation(finishing.commands == FINISHING_COMMANDS ? "never_finishes" : "no_progress",
                  newest_process(), "following the advice ends in: %s", last->message);
        conclude("stuck");
        return;
    }
    bool timed_out = finishing.commands && last->exit_status == EXIT_TIME_LIMIT;
    struct command command = choose_to_finish();
    finishing.time_limits += timed_out && now() > finishing.waits_over;
    finishing.commands += !timed_out;
    if (!timed_out)
        finishing.waits_over = now() + (scenario.fenced ? LONGEST_LEADS : 0) +
                               (scenario.load == THROUGH_S3 ? 2 * habits.transfer : 0);
    command.time_limit = finishing.time_limit;
    if (needs_writers_stopped(command) || command.verb == COPY || last->exit_status == EXIT_DATA)
        application_stop();
    awaited = run_command(command, on_outcome);
}

static void take_turn(void *subject, int64_t tag)
{
    (void)subject, (void)tag;
    awaited = NULL;
    if (straight_moves_left-- > 0 && !known.done) {
        struct command command = follow_advice(&known, true);
        if (command.verb != CUTOVER) {
            awaited = run_command(command, on_outcome);
            return;
        }
        straight_moves_left = 0;
        unfinished = command;
        mood = RETRY;
    }
    if (moves_left-- > 0) {
        make_a_move();
        return;
    }
    if (!finishing.begun)
        end_faults();
    micros asleep_until = 0;
    for (const struct process *process = newest_process(); process; process = process->older)
        asleep_until = GSI_MAX(asleep_until, process->run ? process->suspended_until : 0);
    if (runs_alive() || owner_is_busy() || on_call_is_busy())
        take_turn_in(GSI_MAX(asleep_until - now(), SECOND));
    else
        finish();
}

void operator_begin(void)
{
    for (size_t i = 0; i < GSI_COUNT(moves); i++) {
        static const int factors[] = {0, 0, 1, 1, 1, 4};
        moves[i].factor = moves[i].make == take_advice ? 1 : PICK(factors);
    }
    known = (struct knowledge){.last = {{STATUS}, 0, "", "", "", ""}};
    unfinished = (struct command){STATUS};
    finishing = (struct finishing){0};
    mood = AT_RANDOM;
    moves_left = (int)roll(2, 18);
    overlap_percent = chance(50) ? (int)roll(10, 60) : 0;
    retry_percent = chance(50) ? 80 : 0;
    network_choose_faults();
    straight_moves_left = scenario.fenced && chance(60) ? STRAIGHT_MOVES : 0;
    runs_choose_mishaps(straight_moves_left);
    administrator_begin();
    on_call_begin();
    if (chance(90))
        application_start();
    if (scenario.migration->route == REBUILD && chance(25))
        forgotten_writer_start();
    take_turn_in(roll(0, 5 * SECOND));
}

bool operator_has_finished(void)
{
    return finishing.over;
}
