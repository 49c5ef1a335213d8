/* Whether a check of a table has stood still for so long that what it saw before is out of date. */
#ifndef GSI_COMPARE_STALL_H
#define GSI_COMPARE_STALL_H

#include <stdbool.h>

enum { GSI_COMPARE_PAUSE_S = 15 * 60 };

struct gsi_stall {
    double work;    /* any count that grows while the check goes on */
    double moved_s; /* when it last grew, by the service's clock */
};

/* Ask on every step. */
static inline bool gsi_stall_is_too_long(struct gsi_stall *stall, double work, double now_s)
{
    bool is_too_long = now_s - stall->moved_s > GSI_COMPARE_PAUSE_S;
    if (work != stall->work)
        *stall = (struct gsi_stall){work, now_s};
    return is_too_long;
}

#endif
