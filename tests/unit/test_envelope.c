#include "unit.h"

#include "base/base64.h"
#include "state/envelope.h"

static const char sample[] =
    "{\"copy#a#b\":{\"cursor\":\"a\\u0000\\u00e9\",\"created\":1798878891.1234567,\"rate\":2.0,"
    "\"done\":[1,2,9007199254740993,true,null],\"nested\":{\"x\":-1,\"y\":{}}},\"other\":{\"n\":1}}";

struct fixture {
    json_t *records;
    struct gsi_buf text;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = gsi_alloc(1, sizeof *fixture);
    fixture->records = gsi_json_parse(gsi_span_of(sample));
    gsi_envelope_seal(&fixture->text, fixture->records);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    json_decref(fixture->records);
    gsi_buf_free(&fixture->text);
    free(fixture);
    return 0;
}

/* Whether it opens. If it does, it must give `expected` (unless NULL); if not, an error with `advice`. */
static bool opens(struct gsi_span text, const json_t *expected, const char *advice)
{
    struct gsi_error error = {0};
    json_t *records = gsi_envelope_open(text, "the file", &error);
    if (!records) {
        assert_int_equal(error.code, GSI_E_STATE);
        assert_non_null(strstr(error.message, advice));
        return false;
    }
    assert_int_equal(error.code, GSI_OK);
    assert_true(!expected || json_equal(records, expected));
    json_decref(records);
    return true;
}

static bool opens_with(struct fixture *fixture, const char *old, const char *new, const char *advice)
{
    const char *text = gsi_buf_text(&fixture->text);
    const char *at = strstr(text, old);
    assert_non_null(at);
    char *edited = gsi_format("%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
    bool opened = opens(gsi_span_of(edited), NULL, advice);
    free(edited);
    return opened;
}

static void values_come_back_exactly(void **state)
{
    struct fixture *fixture = *state;
    assert_true(opens(gsi_buf_span(&fixture->text), fixture->records, ""));
}

static void an_editor_or_a_formatter_does_no_harm(void **state)
{
    struct fixture *fixture = *state;
    json_t *envelope = gsi_json_parse(gsi_buf_span(&fixture->text));
    char *pretty = json_dumps(envelope, JSON_INDENT(4) | JSON_SORT_KEYS | JSON_ENSURE_ASCII);
    struct gsi_buf saved = {0};
    for (const char *at = pretty; *at; at++)
        gsi_buf_printf(&saved, "%s%c", *at == '\n' ? "\r" : "", *at);
    assert_true(opens(gsi_buf_span(&saved), fixture->records, ""));
    assert_true(opens_with(fixture, "\"rate\":2.0", "\"rate\":2", ""));
    gsi_buf_free(&saved);
    free(pretty);
    json_decref(envelope);
}

static void every_truncation_is_noticed(void **state)
{
    struct fixture *fixture = *state;
    for (size_t size = 0; size < fixture->text.size - 1; size++)
        assert_false(opens((struct gsi_span){fixture->text.data, size}, NULL, "remove it to start over"));
}

static void no_flipped_bit_changes_what_is_read(void **state)
{
    struct fixture *fixture = *state;
    for (size_t bit = 0; bit < fixture->text.size * 8; bit++) {
        fixture->text.data[bit / 8] ^= 1 << bit % 8;
        opens(gsi_buf_span(&fixture->text), fixture->records, "left as it is");
        fixture->text.data[bit / 8] ^= 1 << bit % 8;
    }
}

static void moved_values_are_noticed(void **state)
{
    assert_false(opens_with(*state, "[1,2,", "[2,1,", "checksum"));
    assert_false(opens_with(*state, "\"x\":-1,\"y\":{}", "\"y\":-1,\"x\":{}", "checksum"));
    assert_false(opens_with(*state, "\"y\":{}", "\"y\":[]", "checksum"));
}

static void a_newer_version_asks_for_an_upgrade(void **state)
{
    assert_false(opens_with(*state, "\"version\":2", "\"version\":3", "Upgrade add-gsi"));
}

static void version_1_still_opens(void **state)
{
    assert_true(opens_with(*state, "\"version\":2", "\"version\":1", ""));
}

static void foreign_json_is_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {"{}", "[]", "null", "{\"version\":4,\"resources\":[]}"};
    for (size_t i = 0; i < GSI_COUNT(texts); i++)
        assert_false(opens(gsi_span_of(texts[i]), NULL, "is not add-gsi's"));
}

static void base64_gives_back_exactly_its_bytes(void **state)
{
    (void)state;
    for (size_t size = 0; size < 8; size++) {
        json_t *saved = gsi_base64_save(sample, size);
        size_t loaded_size = SIZE_MAX;
        char *loaded = gsi_base64_load(saved, &loaded_size);
        assert_true(gsi_span_equal((struct gsi_span){loaded, loaded_size}, (struct gsi_span){sample, size}));
        free(loaded);
        json_decref(saved);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(values_come_back_exactly),
        TEST(an_editor_or_a_formatter_does_no_harm),
        TEST(every_truncation_is_noticed),
        TEST(no_flipped_bit_changes_what_is_read),
        TEST(moved_values_are_noticed),
        TEST(a_newer_version_asks_for_an_upgrade),
        TEST(version_1_still_opens),
        TEST(foreign_json_is_refused),
        TEST(base64_gives_back_exactly_its_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
