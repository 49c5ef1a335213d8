#include "totals.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_TOTALS = 512, EXAMPLES = 4 };

static struct total {
    struct entry entry;
    uint64_t seeds;
    uint64_t examples[EXAMPLES]; /* the lowest, in order */
} totals[MOST_TOTALS];
static size_t total_count;

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->heading != b->heading ? (int)a->heading - (int)b->heading : strcmp(a->name, b->name);
}

void totals_add(uint64_t seed, const struct verdict *of_seed)
{
    for (size_t i = 0; i < of_seed->count; i++) {
        struct total *total = totals;
        while (total < totals + total_count && compare_entries(&total->entry, &of_seed->entries[i]))
            total++;
        if (total == totals + MOST_TOTALS)
            abort();
        total_count += total == totals + total_count;
        total->entry = of_seed->entries[i];
        uint64_t place = GSI_MIN(total->seeds, EXAMPLES);
        for (; place && seed < total->examples[place - 1]; place--)
            if (place < EXAMPLES)
                total->examples[place] = total->examples[place - 1];
        if (place < EXAMPLES)
            total->examples[place] = seed;
        total->seeds++;
    }
}

bool totals_print(bool only_violations)
{
    static const char *const headings[HEADING_COUNT] = {"Outcomes", "Exits", "Reached", "Violations"};
    bool passed = true;
    qsort(totals, total_count, sizeof *totals, compare_entries);
    for (size_t i = 0; i < total_count; i++) {
        const struct total *total = &totals[i];
        enum heading heading = total->entry.heading;
        if (only_violations && heading != VIOLATION)
            continue;
        if (!i || heading != totals[i - 1].entry.heading)
            printf("\n%-48s %7s  such as\n", headings[heading], "seeds");
        printf("  %-46s %7" PRIu64 " ", total->entry.name, total->seeds);
        for (size_t k = 0; k < GSI_MIN(total->seeds, EXAMPLES); k++)
            printf(" %" PRIu64, total->examples[k]);
        putchar('\n');
        passed &= heading != VIOLATION;
    }
    return passed;
}
