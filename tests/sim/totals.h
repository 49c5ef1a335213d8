/* Adds up the verdicts of seeds. */
#ifndef SIM_TOTALS_H
#define SIM_TOTALS_H

#include "check/verdict.h"

void totals_add(uint64_t seed, const struct verdict *of_seed);

/* Returns whether there was no violation. */
bool totals_print(bool only_violations);

#endif
