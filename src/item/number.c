#include "item/number.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_EXPONENT = 999999999,
    APPROXIMATE_DIGITS = 40,
};

static bool take(struct gsi_span *rest, char c)
{
    if (!rest->size || rest->data[0] != c)
        return false;
    rest->data++;
    rest->size--;
    return true;
}

/* Whether it was a minus. */
static bool take_sign(struct gsi_span *rest)
{
    return !take(rest, '+') && take(rest, '-');
}

static struct gsi_span take_digits(struct gsi_span *rest)
{
    size_t count = (size_t)(gsi_skip_digits(rest->data, rest->data + rest->size) - rest->data);
    struct gsi_span digits = {rest->data, count};
    *rest = (struct gsi_span){rest->data + count, rest->size - count};
    return digits;
}

static bool take_exponent(struct gsi_span *rest, int64_t *exponent)
{
    *exponent = 0;
    if (!take(rest, 'e') && !take(rest, 'E'))
        return true;
    bool negative = take_sign(rest);
    struct gsi_span digits = take_digits(rest);
    for (size_t i = 0; i < digits.size; i++) {
        *exponent = *exponent * 10 + (digits.data[i] - '0');
        if (*exponent > MAX_EXPONENT)
            return false;
    }
    if (negative)
        *exponent = -*exponent;
    return digits.size > 0;
}

static void trim_last_zeros(struct gsi_span *digits)
{
    while (digits->size && digits->data[digits->size - 1] == '0')
        digits->size--;
}

static size_t digit_count(const struct gsi_number *number)
{
    return number->head.size + number->tail.size;
}

bool gsi_number_parse(struct gsi_span text, struct gsi_number *number)
{
    *number = (struct gsi_number){0};
    if (!text.size)
        return false;
    bool negative = take_sign(&text);
    struct gsi_span head = take_digits(&text);
    struct gsi_span tail = take(&text, '.') ? take_digits(&text) : (struct gsi_span){text.data, 0};
    int64_t exponent;
    if (head.size + tail.size == 0 || !take_exponent(&text, &exponent) || text.size)
        return false;

    exponent += (int64_t)head.size - 1;
    while (take(&head, '0') || (!head.size && take(&tail, '0')))
        exponent--;
    trim_last_zeros(&tail);
    if (!tail.size)
        trim_last_zeros(&head);
    if (head.size + tail.size)
        *number = (struct gsi_number){head, tail, exponent, negative};
    return true;
}

/* Zero before and after the significant digits. */
static char digit_at(const struct gsi_number *number, int64_t place)
{
    if (place < 0 || (size_t)place >= digit_count(number))
        return '0';
    if ((size_t)place < number->head.size)
        return number->head.data[place];
    return number->tail.data[(size_t)place - number->head.size];
}

void gsi_number_spell(const struct gsi_number *number, struct gsi_buf *out)
{
    bool plain = imaxabs(number->exponent) <= GSI_NUMBER_MAX_PLAIN_EXPONENT;
    int64_t exponent = plain ? number->exponent : 0;
    int64_t first = GSI_MAX(exponent, 0);
    int64_t last = GSI_MIN(exponent + 1 - (int64_t)digit_count(number), 0);

    char *to = gsi_buf_reserve(out, (size_t)(first - last) + sizeof "-0.");
    if (number->negative)
        *to++ = '-';
    for (int64_t power = first; power >= last; power--) {
        if (power == -1)
            *to++ = '.';
        *to++ = digit_at(number, exponent - power);
    }
    out->size = (size_t)(to - out->data);
    if (!plain)
        gsi_buf_printf(out, "e%" PRId64, number->exponent);
}

double gsi_number_approximate(const struct gsi_number *number)
{
    /* Digits and an exponent alone, since strtod wants the locale's own decimal point. */
    char text[APPROXIMATE_DIGITS + 24];
    int64_t count = (int64_t)GSI_CLAMP(digit_count(number), 1, APPROXIMATE_DIGITS);
    for (int64_t place = 0; place < count; place++)
        text[place] = digit_at(number, place);
    (void)snprintf(text + count, sizeof text - (size_t)count, "e%" PRId64, number->exponent + 1 - count);
    double magnitude = strtod(text, NULL);
    return number->negative ? -magnitude : magnitude;
}

size_t gsi_number_size(const struct gsi_number *number)
{
    int64_t count = (int64_t)digit_count(number);
    if (!count)
        return 1;
    return gsi_number_size_between(number->exponent, number->exponent + 1 - count, number->negative);
}
