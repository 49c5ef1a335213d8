#include "seed.h"

#include "actors/application.h"
#include "actors/operator.h"
#include "actors/owner.h"
#include "check/check.h"
#include "check/verdict.h"
#include "core/dice.h"
#include "seams/transport.h"

/* Far more than any seed needs, unless a run wakes itself without end. */
enum { MOST_EVENTS = 20 * 1000 * 1000, MOST_EVENTS_AT_SCALE = 50 * MOST_EVENTS };

void seed_play(uint64_t seed, bool at_scale)
{
    dice_seed(seed);
    scenario_choose(at_scale ? (seed % 2 ? WIDE : LONG) : SMALL);
    owner_set_up();
    operator_begin();
    for (int events = 0; !operator_has_finished(); events++) {
        if (events == (at_scale ? MOST_EVENTS_AT_SCALE : MOST_EVENTS) || !happen_next(NEVER)) {
            violation("spins", NULL, "%d events have not brought the seed to an end", events);
            return;
        }
    }
    /* The application goes on until whatever is still on its way has landed. */
    application_idle_for(LATEST_LANDING);
    pass_time(LATEST_LANDING + SECOND);
    check_at_rest();
}
