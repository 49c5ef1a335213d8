/* One seed, from the making of the tables to the last check. It can be played once in a process. */
#ifndef SIM_SEED_H
#define SIM_SEED_H

#include <stdint.h>

void seed_play(uint64_t seed);

#endif
