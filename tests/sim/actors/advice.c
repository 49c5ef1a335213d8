#include "actors/advice.h"

#include "actors/application.h"
#include "actors/owner.h"

static enum verb main_verb(void)
{
    return scenario.migration->route == PLAIN_COPY ? COPY : APPLY;
}

static bool says(const struct outcome *outcome, const char *words)
{
    return strstr(outcome->message, words) != NULL;
}

void learn(struct knowledge *known, const struct outcome *outcome)
{
    const struct command *command = &outcome->command;
    bool is_main = command->verb == main_verb();
    known->last = *outcome;
    if (same(outcome->state, "aborted") || (is_main && !command->share && says(outcome, "--shard")))
        known->shares_done = 0;
    if (outcome->exit_status || known->done)
        return;
    if (command->share)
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

static bool suggests(const struct outcome *outcome, enum verb verb)
{
    return starts_with(outcome->next, format("add-gsi %s ", verb_name(verb)));
}

struct command follow_advice(const struct knowledge *known, bool drastic)
{
    const struct outcome *last = &known->last;
    struct command again = {last->command.verb, last->command.share, .overwrite = last->command.overwrite,
                            .keep_target = last->command.keep_target, .repair = last->command.repair};
    bool refused = last->exit_status == EXIT_REFUSED || last->exit_status == EXIT_DATA;
    bool on_the_way = again.verb == main_verb() || again.verb == CUTOVER || again.verb == ABORT;
    if (refused)
        application_correct_items(false);
    if (refused && drastic)
        owner_match_ttl();
    if (refused && application_uses(TARGET) && scenario.migration->route == REBUILD && !again.keep_target &&
        (says(last, "--keep-target") || strstr(last->next, "--keep-target")))
        return (struct command){CUTOVER, .keep_target = true};
    if (refused && drastic && on_the_way && says(last, "--overwrite") && !again.overwrite) {
        application_move_to(SOURCE);
        again.overwrite = true;
        again.keep_target = false;
        return again;
    }
    if (refused && drastic && again.verb == APPLY && says(last, "with --target")) {
        application_move_to(SOURCE);
        owner_clear_target();
        return again;
    }
    if (on_the_way && (last->exit_status == EXIT_TIME_LIMIT || last->exit_status == EXIT_KILLED))
        return again;
    if (suggests(last, ABORT) || (refused && again.verb != ABORT && says(last, "with abort, then")))
        return (struct command){ABORT};
    if (says(last, "the same apply command"))
        return main_command(known);
    if (suggests(last, SYNC))
        return (struct command){SYNC};
    if (suggests(last, CUTOVER) || (same(last->state, "done") && scenario.migration->route == REBUILD))
        return (struct command){CUTOVER};
    return main_command(known);
}
