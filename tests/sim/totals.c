#include "totals.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_TOTALS = 512, EXAMPLES = 4, MOST_EXPECTED = 128 };

static struct total {
    struct entry entry;
    uint64_t seeds;
    uint64_t examples[EXAMPLES]; /* the lowest, in order */
} totals[MOST_TOTALS];
static size_t total_count;

static struct {
    char name[ENTRY_BYTES];
    bool seen;
} expected[MOST_EXPECTED];
static size_t expected_count;

bool totals_expect(const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    char line[512];
    while (expected_count < MOST_EXPECTED && fgets(line, sizeof line, file)) {
        int length = (int)strcspn(line, " #\n");
        if (length)
            snprintf(expected[expected_count++].name, ENTRY_BYTES, "%.*s", GSI_MIN(length, ENTRY_BYTES - 1),
                     line);
    }
    fclose(file);
    return true;
}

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

static bool is_expected(const char *name)
{
    for (size_t i = 0; i < expected_count; i++) {
        size_t length = strlen(expected[i].name);
        if (starts_with(name, expected[i].name) && (!name[length] || name[length] == ':'))
            return expected[i].seen = true;
    }
    return false;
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
        bool unexpected = heading == VIOLATION && !is_expected(total->entry.name);
        puts(unexpected ? "  UNEXPECTED" : "");
        passed &= !unexpected;
    }
    for (size_t i = 0; i < expected_count && !only_violations; i++)
        if (!expected[i].seen)
            printf("  %-46s %7d  though expected\n", expected[i].name, 0);
    return passed;
}
