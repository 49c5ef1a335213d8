/* Adds up the verdicts of seeds, and holds their violations against those that are expected. */
#ifndef SIM_TOTALS_H
#define SIM_TOTALS_H

#include "check/verdict.h"

/* Each line that does not begin with # begins with a violation, with or without its ":verb". */
bool totals_expect(const char *path);

void totals_add(uint64_t seed, const struct verdict *of_seed);

/* Returns whether every violation was expected. */
bool totals_print(bool only_violations);

#endif
