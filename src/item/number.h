/* DynamoDB's decimal numbers, kept as digits so that none is lost. */
#ifndef GSI_ITEM_NUMBER_H
#define GSI_ITEM_NUMBER_H

#include <stdint.h>

#include "base/buf.h"
#include "item/block.h"

/* DynamoDB's numbers lie between 1e-130 and 1e126. */
enum { GSI_NUMBER_MAX_PLAIN_EXPONENT = 200 };

/* Zeroed, it is zero. The significant digits are those of `head` and then of `tail`, lent by the text. */
struct gsi_number {
    struct gsi_span head;
    struct gsi_span tail;
    int64_t exponent; /* the first digit's power of ten */
    bool negative;
};

/* Takes a sign, any number of digits around a point, and an exponent of less than a billion. */
bool gsi_number_parse(struct gsi_span text, struct gsi_number *number);

/* Appends the canonical form, which equal numbers share: no exponent, no plus sign and no needless zero, as
 * in 1500, -0.015 and 0. Only a number far outside DynamoDB's range keeps an exponent. */
void gsi_number_spell(const struct gsi_number *number, struct gsi_buf *out);

/* The nearest double, whatever the locale. */
double gsi_number_approximate(const struct gsi_number *number);

/* The size in bytes, as DynamoDB counts it. */
size_t gsi_number_size(const struct gsi_number *number);

/* The same, from the powers of ten of the first and last significant digits. A byte holds two digits, paired
 * outwards from the point; the exponent takes another, and so does a minus sign. */
static inline size_t gsi_number_size_between(int64_t first, int64_t last, bool negative)
{
    return (size_t)((first | 1) - (last | 1)) / 2 + 2 + negative;
}

GSI_INLINE const char *gsi_skip_digits(const char *at, const char *end)
{
    for (; GSI_LIKELY(end - at >= GSI_BLOCK_BYTES); at += GSI_BLOCK_BYTES) {
        size_t digits = gsi_block_first((gsi_block)(gsi_block_load(at) - '0' > 9));
        if (GSI_LIKELY(digits < GSI_BLOCK_BYTES))
            return at + digits;
    }
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return at;
}

/* The quick way for nearly every number that DynamoDB sends. If a number in canonical form starts at `at`,
 * gives its size and the place after it; the caller checks that no exponent follows. Otherwise NULL. */
GSI_INLINE const char *gsi_number_skip_plain(const char *at, const char *end, size_t *size)
{
    bool negative = at < end && *at == '-';
    const char *first = at + negative;
    const char *point = gsi_skip_digits(first, end);
    bool whole = point == end || *point != '.';
    const char *after = whole ? point : gsi_skip_digits(point + 1, end);
    if (point == first || after - first > GSI_NUMBER_MAX_PLAIN_EXPONENT ||
        (*first == '0' && point - first > 1))
        return NULL;

    const char *last = after - 1;
    if (whole && *first == '0') {
        *size = 1;
        return negative ? NULL : after;
    }
    if (whole) {
        while (*last == '0')
            last--;
        *size = gsi_number_size_between(point - first - 1, point - last - 1, negative);
        return after;
    }
    if (*last == '0' || last == point)
        return NULL;
    while (*first == '0' || first == point)
        first++;
    *size = gsi_number_size_between(point - first - (first < point), point - last, negative);
    return after;
}

#endif
