#include "item/function.h"

#include <inttypes.h>
#include <libdeflate.h>

#include "base/base64.h"
#include "item/number.h"

/* DynamoDB's numbers. */
enum { MOST_DIGITS = 38, LEAST_EXPONENT = -130, GREATEST_EXPONENT = 125 };

static const struct {
    const char *name;
    uint32_t greatest_argument; /* 0 if it takes none */
} functions[] = {
    [GSI_FUNCTION_LOWER] = {"lower"},
    [GSI_FUNCTION_UPPER] = {"upper"},
    [GSI_FUNCTION_LEFT] = {"left", 2048},
    [GSI_FUNCTION_PAD] = {"pad", GREATEST_EXPONENT + 1},
    [GSI_FUNCTION_BUCKET] = {"bucket", 1000000000},
    [GSI_FUNCTION_NUMBER] = {"number"},
    [GSI_FUNCTION_STRING] = {"string"},
};

const char *gsi_function_name(enum gsi_function function)
{
    return functions[function].name;
}

/* 0 unless the text is a whole number from 1 to `greatest`. */
static uint32_t parse_argument(const char *at, const char *end, uint32_t greatest)
{
    uint64_t value = 0;
    for (; at < end && *at >= '0' && *at <= '9' && value <= greatest; at++)
        value = value * 10 + (uint64_t)(*at - '0');
    return at == end && value <= greatest ? (uint32_t)value : 0;
}

bool gsi_function_parse(struct gsi_span text, struct gsi_function_call *call, struct gsi_error *error)
{
    const char *colon = memchr(text.data, ':', text.size);
    struct gsi_span name = {text.data, colon ? (size_t)(colon - text.data) : text.size};
    for (size_t i = 0; i < GSI_COUNT(functions); i++) {
        uint32_t greatest = functions[i].greatest_argument;
        if (!gsi_span_is(name, functions[i].name))
            continue;
        *call = (struct gsi_function_call){
            (enum gsi_function)i, colon ? parse_argument(colon + 1, text.data + text.size, greatest) : 0};
        if (!greatest)
            return !colon || gsi_fail(error, GSI_E_USAGE, "%s takes no argument", functions[i].name);
        return call->argument ||
               gsi_fail(error, GSI_E_USAGE, "%s needs a whole number from 1 to %" PRIu32 ", as in %s:8",
                        functions[i].name, greatest, functions[i].name);
    }
    return gsi_fail(error, GSI_E_USAGE,
                    "\"%.*s\" is not a function; they are lower, upper, left:N, pad:N, bucket:N, number and "
                    "string",
                    (int)GSI_MIN(name.size, 100), name.data);
}

/* Unicode's case tables differ between versions and languages, so only ASCII letters change. */
static void change_case(struct gsi_span text, char first_letter, struct gsi_buf *out)
{
    gsi_buf_add_span(out, text);
    for (size_t i = 0; i < out->size; i++)
        if (out->data[i] >= first_letter && out->data[i] < first_letter + 26)
            out->data[i] ^= 'a' ^ 'A';
}

static size_t bytes_of_code_points(struct gsi_span text, uint32_t count)
{
    for (size_t i = 0; i < text.size; i++)
        if (((unsigned char)text.data[i] & 0xC0) != 0x80 && !count--)
            return i;
    return text.size;
}

static const char *read_number(struct gsi_span text, struct gsi_number *number)
{
    if (!gsi_number_parse(text, number))
        return "text that is not a number";
    if (number->head.size + number->tail.size > MOST_DIGITS)
        return "a number of more than 38 digits";
    if (number->exponent < LEAST_EXPONENT || number->exponent > GREATEST_EXPONENT)
        return "a number outside DynamoDB's range";
    return NULL;
}

static const char *pad(struct gsi_span text, uint32_t width, struct gsi_buf *out)
{
    struct gsi_number number;
    const char *unfit = read_number(text, &number);
    if (unfit)
        return unfit;
    if (number.negative)
        return "a negative number";
    if ((int64_t)(number.head.size + number.tail.size) > number.exponent + 1)
        return "a fraction";
    if (number.exponent >= width)
        return "a number with more digits than that";
    size_t zeros = width - 1 - (size_t)number.exponent;
    memset(gsi_buf_reserve(out, zeros), '0', zeros);
    out->size += zeros;
    gsi_number_spell(&number, out);
    return NULL;
}

static uint32_t crc_of(const struct gsi_operand *operand)
{
    if (operand->type != GSI_TYPE_B)
        return libdeflate_crc32(0, operand->text.data, operand->text.size);
    size_t size;
    void *bytes = gsi_base64_decode(operand->text, &size);
    uint32_t crc = libdeflate_crc32(0, bytes, size);
    free(bytes);
    return crc;
}

const char *gsi_function_apply(struct gsi_function_call call, struct gsi_operand *operand,
                               struct gsi_buf *room)
{
    if (!gsi_type_is_scalar(operand->type))
        return "a BOOL, a map, a list or a set";
    if (operand->type == GSI_TYPE_B && call.function != GSI_FUNCTION_BUCKET)
        return "binary";
    const char *unfit = NULL;
    struct gsi_number number;
    room->size = 0;
    switch (call.function) {
    case GSI_FUNCTION_LOWER:
    case GSI_FUNCTION_UPPER:
        change_case(operand->text, call.function == GSI_FUNCTION_LOWER ? 'A' : 'a', room);
        break;
    case GSI_FUNCTION_LEFT:
        gsi_buf_add(room, operand->text.data, bytes_of_code_points(operand->text, call.argument));
        break;
    case GSI_FUNCTION_PAD:
        unfit = pad(operand->text, call.argument, room);
        break;
    case GSI_FUNCTION_BUCKET:
        gsi_buf_printf(room, "%" PRIu32, crc_of(operand) % call.argument);
        break;
    case GSI_FUNCTION_NUMBER:
        unfit = read_number(operand->text, &number);
        if (!unfit)
            gsi_number_spell(&number, room);
        break;
    case GSI_FUNCTION_STRING:
        gsi_buf_add_span(room, operand->text);
        break;
    }
    *operand = (struct gsi_operand){call.function == GSI_FUNCTION_NUMBER ? GSI_TYPE_N : GSI_TYPE_S,
                                    gsi_buf_span(room)};
    return unfit;
}
