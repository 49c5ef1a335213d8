#include "base/nearest.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

enum { MAX_LENGTH = 255, MAX_DISTANCE = 4 };

static bool same_letter(const char *a, const char *b)
{
    return strncasecmp(a, b, 1) == 0;
}

/* The optimal string alignment distance, which needs the last three rows of the matrix. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][MAX_LENGTH + 1] = {{0}};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = above[j - 1] + !same_letter(a + i - 1, b + j - 1);
            size_t shifted = GSI_MIN(above[j], row[j - 1]) + 1;
            row[j] = GSI_MIN(replaced, shifted);
            if (i > 1 && j > 1 && same_letter(a + i - 1, b + j - 2) && same_letter(a + i - 2, b + j - 1))
                row[j] = GSI_MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void gsi_nearest_offer(struct gsi_nearest *nearest, const char *candidate)
{
    size_t typed_length = strnlen(nearest->typed, MAX_LENGTH + 1);
    size_t length = strnlen(candidate, MAX_LENGTH + 1);
    size_t longer = GSI_MAX(typed_length, length);
    if (longer > MAX_LENGTH)
        return;
    size_t distance = edit_distance(nearest->typed, typed_length, candidate, length);
    bool close = distance <= MAX_DISTANCE && distance * 3 <= longer + 1;
    if (close && (!nearest->name || distance < nearest->distance)) {
        nearest->name = candidate;
        nearest->distance = distance;
    }
}
