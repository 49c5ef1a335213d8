/* The library's one source of randomness. The simulator links its own in place of random.c. */
#ifndef GSI_BASE_RANDOM_H
#define GSI_BASE_RANDOM_H

#include <stdint.h>

uint64_t gsi_random(void);

#endif
