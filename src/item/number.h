/* DynamoDB's decimal numbers, kept as digits so that none is lost. */
#ifndef GSI_ITEM_NUMBER_H
#define GSI_ITEM_NUMBER_H

#include <stdint.h>

#include "base/buf.h"

/* Zeroed, it is zero. The significant digits are those of `head` and then of `tail`, lent by the text. */
struct gsi_number {
    struct gsi_span head;
    struct gsi_span tail;
    int64_t exponent; /* the first digit's power of ten */
    bool negative;
};

/* Takes a sign, any number of digits around a point, and an exponent of less than a billion. */
bool gsi_number_parse(struct gsi_span text, struct gsi_number *number);

/* Appends the one spelling that equal numbers share: no exponent, no plus sign and no needless zero, as in
 * 1500, -0.015 and 0. Only a number far outside DynamoDB's range keeps an exponent. */
void gsi_number_spell(const struct gsi_number *number, struct gsi_buf *out);

/* The nearest double, whatever the locale. */
double gsi_number_approximate(const struct gsi_number *number);

/* As DynamoDB counts it. */
size_t gsi_number_size(const struct gsi_number *number);

/* The same, from the powers of ten of the first and last significant digits. A byte holds two digits, paired
 * outwards from the point; the exponent takes another, and so does a minus sign. */
static inline size_t gsi_number_size_between(int64_t first, int64_t last, bool negative)
{
    return (size_t)((first | 1) - (last | 1)) / 2 + 2 + negative;
}

#endif
