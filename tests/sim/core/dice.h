/* Every choice of a seed. Roll once a statement: C leaves the order within an expression to the compiler,
 * and a seed must mean the same in every build. */
#ifndef SIM_CORE_DICE_H
#define SIM_CORE_DICE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

void dice_seed(uint64_t seed);

uint64_t roll_bits(void);

/* Both ends included. */
int64_t roll(int64_t low, int64_t high);

/* Each doubling from `low`, which is positive, is as likely as any other. */
int64_t roll_scale(int64_t low, int64_t high);

/* An index, with chances in proportion to `weights`, of which at least one is positive. */
size_t roll_weighted(const int *weights, size_t count);

bool chance(int percent);

#define PICK(array) ((array)[roll(0, GSI_COUNT(array) - 1)])

/* Scatters the bits of a number. It rolls nothing. */
uint64_t mix(uint64_t value);

#endif
