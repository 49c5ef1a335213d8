/* Known values of each function, and what holds for random numbers in random spellings. */
#include "unit.h"

#include "item/function.h"

/* A new string: the result, or "!" and what the function cannot take. */
static char *call(const char *function, enum gsi_type type, const char *text)
{
    struct gsi_error error = {0};
    struct gsi_function_call parsed;
    struct gsi_operand operand = {type, gsi_span_of(text)};
    struct gsi_buf room = {0};
    assert_true(gsi_function_parse(gsi_span_of(function), &parsed, &error));
    const char *unfit = gsi_function_apply(parsed, &operand, &room);
    char *result = unfit ? gsi_format("!%s", unfit) : gsi_strdup(gsi_buf_text(&room));
    gsi_buf_free(&room);
    return result;
}

static void check(const char *function, enum gsi_type type, const char *text, const char *expected)
{
    char *result = call(function, type, text);
    assert_string_equal(result, expected);
    free(result);
}

static void known_values(void **state)
{
    (void)state;
    static const char *const rows[][3] = {
        {"lower", "@AZ[`az{É", "@az[`az{É"},
        {"upper", "@AZ[`az{é", "@AZ[`AZ{é"},
        {"left:2", "é😀x", "é😀"},
        {"left:9", "ab", "ab"},
        {"bucket:1000000000", "123456789", "421780262"}, /* CRC-32's check value is 3421780262 */
        {"bucket:7", "", "0"},
        {"pad:3", "-0.0", "000"},
        {"pad:3", "1.5e2", "150"},
        {"pad:3", "1000", "!a number with more digits than that"},
        {"pad:3", "-1", "!a negative number"},
        {"pad:3", "0.5", "!a fraction"},
        {"number", "-.50", "-0.5"},
        {"number", " 1", "!text that is not a number"},
        {"number", "1e126", "!a number outside DynamoDB's range"},
        {"number", "1.00000000000000000000000000000000000001", "!a number of more than 38 digits"},
    };
    for (size_t i = 0; i < GSI_COUNT(rows); i++)
        check(rows[i][0], GSI_TYPE_S, rows[i][1], rows[i][2]);
    check("bucket:1000000000", GSI_TYPE_B, "MTIzNDU2Nzg5", "421780262");
    check("string", GSI_TYPE_B, "AA==", "!binary");
    check("bucket:2", GSI_TYPE_BOOL, "", "!a BOOL, a map, a list or a set");
}

static void bad_calls_are_refused(void **state)
{
    (void)state;
    static const char *const calls[] = {"",       "Lower",     "lower:1",          "pad",
                                        "pad:",   "pad:0",     "pad:-1",           "pad:127",
                                        "pad:1x", "left:2049", "bucket:4294967297"};
    for (size_t i = 0; i < GSI_COUNT(calls); i++) {
        struct gsi_error error = {0};
        struct gsi_function_call parsed;
        assert_false(gsi_function_parse(gsi_span_of(calls[i]), &parsed, &error));
        assert_int_equal(error.code, GSI_E_USAGE);
    }
}

static unsigned below(uint64_t *seed, unsigned limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)(*seed >> 33) % limit;
}

/* So padded keys sort as their numbers do, and no two numbers share one. */
static void every_spelling_pads_as_printf_does(void **state)
{
    (void)state;
    for (uint64_t round = 1; round <= 20000; round++) {
        uint64_t seed = round;
        unsigned value = below(&seed, 1U << below(&seed, 31));
        int width = 1 + (int)below(&seed, 11);
        char *digits = gsi_format("%0*u", (int)below(&seed, 14), value);
        int point = (int)below(&seed, (unsigned)strlen(digits) + 1);
        int zeros = (int)below(&seed, 4);
        char *spelling = gsi_format("%s%.*s.%s%.*sE%d", round % 2 ? "+" : "", point, digits, digits + point,
                                    zeros, "000", (int)strlen(digits) - point);
        char *function = gsi_format("pad:%d", width);
        char *plain = gsi_format("%u", value), *padded = gsi_format("%0*u", width, value);
        check("number", GSI_TYPE_S, spelling, plain);
        check("number", GSI_TYPE_S, padded, plain);
        check(function, GSI_TYPE_S, spelling,
              strlen(plain) <= (size_t)width ? padded : "!a number with more digits than that");
        free(digits);
        free(spelling);
        free(function);
        free(plain);
        free(padded);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_values),
        cmocka_unit_test(bad_calls_are_refused),
        cmocka_unit_test(every_spelling_pads_as_printf_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
