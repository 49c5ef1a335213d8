#include "engine/turn.h"

static void admit(struct gsi_turns *turns)
{
    for (struct gsi_turn *turn; (turn = turns->waiting) && turns->held + turn->wanted <= GSI_TURN_WHOLE;) {
        turns->waiting = turn->next;
        turns->held += turn->held = turn->wanted;
        turn->wanted = 0;
        gsi_task_wake(turn->task);
    }
}

/* The link that leads to `turn` in the queue, or for NULL the last one. */
static struct gsi_turn **link_to(struct gsi_turns *turns, const struct gsi_turn *turn)
{
    struct gsi_turn **link = &turns->waiting;
    while (*link != turn)
        link = &(*link)->next;
    return link;
}

void gsi_turn_end(struct gsi_turn *turn)
{
    if (!turn)
        return;
    if (turn->wanted)
        *link_to(turn->among, turn) = turn->next;
    turn->among->held -= turn->held;
    turn->held = turn->wanted = 0;
    admit(turn->among);
}

bool gsi_turn_take(struct gsi_turn *turn, struct gsi_task *task, enum gsi_turn_size size)
{
    if (!turn)
        return true;
    unsigned shares = turn->small_table ? GSI_TURN_SMALL_TABLE : size;
    if (turn->held < shares && !turn->wanted) {
        gsi_turn_end(turn); /* two that each kept a share while waiting for more would wait for ever */
        turn->wanted = shares;
        turn->task = task;
        turn->next = NULL;
        *link_to(turn->among, NULL) = turn;
        admit(turn->among);
    }
    return turn->held >= shares;
}
