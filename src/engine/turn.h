/* Runs that share a process take turns at reading items, since one alone may need all the memory that
 * add-gsi allows itself. A turn is for some shares of that memory, and turns are given in the order asked. */
#ifndef GSI_ENGINE_TURN_H
#define GSI_ENGINE_TURN_H

#include "base/task.h"

enum gsi_turn_size {
    GSI_TURN_SMALL_TABLE = 1, /* any work on a table that was seen to be small */
    GSI_TURN_SAMPLE = 2,
    GSI_TURN_WHOLE = 4, /* all that there is */
};

/* Starts zeroed. */
struct gsi_turns {
    unsigned held;
    struct gsi_turn *waiting;
};

/* One run's place. Set the first two. */
struct gsi_turn {
    struct gsi_turns *among;
    bool small_table;

    unsigned held;
    unsigned wanted;
    struct gsi_task *task;
    struct gsi_turn *next;
};

/* A step that stays true: waits until the turn has at least this size. True for NULL, a run on its own. */
bool gsi_turn_take(struct gsi_turn *turn, struct gsi_task *task, enum gsi_turn_size size);

/* Gives up the turn, or the wait for it, which must not outlast its task. Accepts NULL. */
void gsi_turn_end(struct gsi_turn *turn);

/* The name of a phase that waits for a turn. */
#define GSI_TURN_PHASE "wait for other tables"

#endif
