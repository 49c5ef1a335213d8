/* One seed, from the making of the tables to the last check. It can be played once in a process. */
#ifndef SIM_SEED_H
#define SIM_SEED_H

#include <stdbool.h>
#include <stdint.h>

/* At scale, an odd seed has thousands of shards, and an even one a copy of several days. */
void seed_play(uint64_t seed, bool at_scale);

#endif
