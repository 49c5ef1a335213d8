/* What came of a seed: named violations, and facts that show what it reached. A violation stops nothing, so
 * a common one hides no other. */
#ifndef SIM_CHECK_VERDICT_H
#define SIM_CHECK_VERDICT_H

#include "seams/process.h"

enum { MOST_ENTRIES = 160, ENTRY_BYTES = 64 };

enum heading { OUTCOME, EXIT, REACHED, VIOLATION, HEADING_COUNT };

struct verdict {
    size_t count;
    struct entry {
        enum heading heading;
        char name[ENTRY_BYTES];
    } entries[MOST_ENTRIES];
};

/* In memory that the parent shares, so that it outlives a crash. */
extern struct verdict *verdict;

/* Returns whether it is new to this seed. */
bool verdict_add(enum heading heading, const char *name);

/* It is listed as "name:verb", or without a verb if `culprit` is NULL. */
void violation(const char *name, const struct process *culprit, const char *form, ...) GSI_PRINTF(3, 4);

#endif
