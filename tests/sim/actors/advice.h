/* What the operator knows, and the command that add-gsi's own words suggest next. */
#ifndef SIM_ACTORS_ADVICE_H
#define SIM_ACTORS_ADVICE_H

#include "actors/runs.h"

struct knowledge {
    struct outcome last;
    unsigned shares_done; /* a bit for each */
    bool done;            /* the migration, by an exit 0 */
    bool kept_target;
    micros least_pause; /* for --max-pause, since a shorter one was refused */
};

void learn(struct knowledge *known, const struct outcome *outcome);

/* With options chosen at random, where there are fences. */
struct command cutover_command(const struct knowledge *known);

/* apply, copy or revert: a share that is still to do, or else the command without --shard. */
struct command main_command(const struct knowledge *known);

/* May correct items, or clear the target, as the advice asks. Without `drastic`, it never adds --overwrite.
 */
struct command follow_advice(const struct knowledge *known, bool drastic);

#endif
