#include "actors/advice.h"

#include "actors/application.h"
#include "actors/owner.h"
#include "core/dice.h"

static bool says(const struct outcome *outcome, const char *words)
{
    return strstr(outcome->message, words) != NULL;
}

void learn(struct knowledge *known, const struct outcome *outcome)
{
    const struct command *command = &outcome->command;
    bool is_main = command->verb == main_verb();
    if (command->names_target)
        return;
    known->last = *outcome;
    if (says(outcome, "--max-pause"))
        known->least_pause = GSI_MAX(4 * max_pause_of(command), MINUTE);
    if (same(outcome->state, "aborted") || (is_main && !command->share && says(outcome, "--shard")))
        known->shares_done = 0;
    if (outcome->exit_status || known->done)
        return;
    if (command->share && is_main)
        known->shares_done |= 1U << command->share;
    else if (scenario.migration->route != REBUILD)
        known->done = is_main;
    else
        known->done =
            same(outcome->state, "done") && (command->verb == CUTOVER || (is_main && scenario.offline));
    known->kept_target = known->done && command->keep_target;
}

struct command main_command(const struct knowledge *known)
{
    struct command command = {main_verb()};
    for (int share = scenario.shares; share; share--)
        if (!(known->shares_done >> share & 1))
            command.share = share;
    return command;
}

struct command cutover_command(const struct knowledge *known)
{
    struct command command = {CUTOVER};
    if (!scenario.fenced)
        return command;
    command.switches = chance(55);
    command.close_stream = chance(scenario.owner_view ? 45 : 5);
    command.at = chance(20) ? roll(1, 2 * scenario.lead / SECOND) * SECOND : 0;
    command.at_is_a_date = chance(50);
    if (interrupts(&command))
        command.max_pause = GSI_MAX(chance(30) ? roll_scale(3, 300) * SECOND : 0, known->least_pause);
    return command;
}

static bool suggests(const struct outcome *outcome, enum verb verb)
{
    return starts_with(outcome->next, format("add-gsi %s ", verb_name(verb)));
}

struct command follow_advice(const struct knowledge *known, bool drastic)
{
    const struct outcome *last = &known->last;
    struct command again = last->command;
    again.time_limit = 0;
    again.follow = again.asks = false;
    again.max_pause = interrupts(&again) ? GSI_MAX(again.max_pause, known->least_pause) : 0;
    bool refused = last->exit_status == EXIT_REFUSED || last->exit_status == EXIT_DATA;
    bool on_the_way = again.verb == main_verb() || again.verb == CUTOVER || again.verb == ABORT;
    if (scenario.target_ttl_is_late && says(last, "Turn time to live off"))
        owner_set_target_ttl(false);
    if (refused)
        application_correct_items(false);
    if (refused && drastic) {
        owner_match_ttl();
        forgotten_writer_stop();
    }
    if (says(last, "--allow-signed") && chance(30))
        application_stop_signing();
    else if (says(last, "--allow-signed"))
        again.allow_signed = true;
    if (says(last, "--allow-signed") && again.verb != VERIFY)
        return again;
    if (drastic && says(last, "protected against deletion"))
        owner_unprotect_target();
    if (says(last, "Finish it with --keep-target"))
        return (struct command){CUTOVER, .keep_target = true};
    if (refused && application_uses(scenario.target) && scenario.migration->route == REBUILD &&
        !again.keep_target && (says(last, "--keep-target") || strstr(last->next, "--keep-target")))
        return (struct command){CUTOVER, .keep_target = true};
    if (refused && drastic && on_the_way && says(last, "--overwrite") && !again.overwrite) {
        application_move_to(scenario.source);
        again.overwrite = true;
        again.keep_target = false;
        return again;
    }
    if (drastic && on_the_way && says(last, "--refill") && !again.refill) {
        again.refill = true;
        return again;
    }
    if (refused && drastic && again.verb == APPLY && says(last, "with --target")) {
        application_move_to(scenario.source);
        owner_clear_target();
        return again;
    }
    if (on_the_way && (last->exit_status == EXIT_TIME_LIMIT || last->exit_status == EXIT_KILLED))
        return again;
    if (suggests(last, ABORT) || (refused && again.verb != ABORT && says(last, "with abort, then")))
        return (struct command){ABORT};
    if (says(last, format("the same %s command", verb_name(main_verb()))))
        return main_command(known);
    if (suggests(last, SYNC))
        return (struct command){SYNC};
    if (says(last, "The same command runs the switch again"))
        return again;
    /* A report gives no next command where that would need --switch or --at. */
    if (suggests(last, CUTOVER) ||
        (!*last->next && (same(last->state, "in_sync") || same(last->state, "cutting_over"))) ||
        (same(last->state, "done") && scenario.migration->route == REBUILD))
        return cutover_command(known);
    return main_command(known);
}
