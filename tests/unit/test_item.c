#include "unit.h"

#include "item/key.h"
#include "quotes.h"

static struct gsi_skimmer *skimmer;
static char *text;
static struct gsi_item item;

static int set_up(void **state)
{
    (void)state;
    skimmer = gsi_skimmer_new(true);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    gsi_skimmer_free(skimmer);
    free(text);
    text = NULL;
    return 0;
}

/* Reads from memory of the exact size, so that a sanitizer sees any byte read past the end. */
static bool skims(const char *json)
{
    size_t size = strlen(json);
    free(text);
    text = gsi_realloc(with_quotes(json), GSI_MAX(size, 1), 1);
    return gsi_skim_text(skimmer, (struct gsi_span){text, size}, &item);
}

static bool skims_value(const char *value)
{
    char *json = gsi_format("{'a':%s}", value);
    bool ok = skims(json);
    free(json);
    return ok;
}

static struct gsi_digest digest_of(const char *value)
{
    if (!skims_value(value))
        fail_msg("%s is not read", value);
    return item.digest;
}

static void assert_span(struct gsi_span span, const char *expected)
{
    char *actual = gsi_format("%.*s", (int)span.size, span.size ? span.data : "");
    char *wanted = with_quotes(expected);
    assert_string_equal(actual, wanted);
    free(wanted);
    free(actual);
}

static void sizes_are_those_that_the_service_bills(void **state)
{
    (void)state;
    static const struct {
        const char *value;
        unsigned size;
    } cases[] = {
        {"{'S':''}", 0},
        {"{'S':'é\\u00e9\\u20ac\\ud83d\\ude00\\u0000\\/'}", 2 + 2 + 3 + 4 + 1 + 1},
        {"{'S':'\\ud83dx'}", 3 + 1},
        {"{'B':''}", 0},
        {"{'B':'AA=='}", 1},
        {"{'B':'A\\/8='}", 2},
        {"{'B':'AAAA'}", 3},
        {"{'N':'0'}", 1},
        {"{'N':'-0.00'}", 1},
        {"{'N':'12'}", 2},
        {"{'N':'-12'}", 3},
        {"{'N':'123'}", 3},
        {"{'N':'110'}", 3},
        {"{'N':'1000000'}", 2},
        {"{'N':'1.5'}", 3},
        {"{'N':'0.15'}", 2},
        {"{'N':'0.015'}", 3},
        {"{'N':'1e-130'}", 2},
        {"{'N':'12345678901234567890123456789012345678'}", 20},
        {"{'BOOL':false}", 1},
        {"{'NULL':true}", 1},
        {"{'M':{}}", 3},
        {"{'M':{'\\u00e9':{'S':'xyz'}}}", 3 + 1 + 2 + 3},
        {"{'L':[{'L':[]},{'NULL':true}]}", 3 + 1 + 3 + 1 + 1},
        {"{'SS':['a','bc']}", 3},
        {"{'NS':['1','123']}", 5},
        {"{'BS':['AA==','AAAA']}", 4},
    };
    size_t slot = gsi_skimmer_watch(skimmer, "a");
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        digest_of(cases[i].value);
        if (item.values[slot].size != cases[i].size || item.size != cases[i].size + 1)
            fail_msg("%s takes %u bytes", cases[i].value, item.values[slot].size);
    }
}

/* The values of a row are equal, and differ from those of every other row. */
static const char *const classes[][7] = {
    {"{'N':'1.5'}", "{'N':'1.50'}", "{'N':'15e-1'}", "{'N':'+1.5'}", "{'N':'.015E\\u002B2'}",
     "{'N':'001.5'}"},
    {"{'N':'0'}", "{'N':'-0'}", "{'N':'0.0'}", "{'N':'0e99'}", "{'N':'00'}", "{'N':'0.'}"},
    {"{'N':'-1.5'}"},
    {"{'N':'15'}", "{'N':'15.'}"},
    {"{'N':'1500'}", "{'N':'1.5e3'}"},
    {"{'N':'1e999'}", "{'N':'10e998'}"},
    {"{'N':'1e998'}"},
    {"{'N':'12345678901234567890123456789012345678'}", "{'N':'1.2345678901234567890123456789012345678e37'}"},
    {"{'N':'12345678901234567890123456789012345679'}"},
    {"{'S':'1500'}", "{'\\u0053' : '\\u0031500' }"},
    {"{'B':'1500'}"},
    {"{'S':'😀/'}", "{'S':'\\ud83d\\uDE00\\/'}"},
    {"{'S':'a\\u0000b'}"},
    {"{'S':'a\\u0000c'}"},
    {"{'S':'a'}"},
    {"{'S':'\\b\\f\\n\\r\\t\\'\\\\'}", "{'S':'\\u0008\\u000c\\u000A\\u000d\\u0009\\u0022\\u005c'}"},
    {"{'B':'AP/+AA=='}", "{'B':'AP\\/\\u002bAA\\u003d\\u003d'}"},
    {"{'S':''}"},
    {"{'B':''}"},
    {"{'M':{}}"},
    {"{'L':[]}"},
    {"{'NULL':true}"},
    {"{'BOOL':true}", "{ 'BOOL'\t:\r\ntrue }"},
    {"{'BOOL':false}"},
    {"{'SS':['1','2']}", "{'SS':[ '2' , '1' ]}"},
    {"{'SS':['1','2','2','2']}"},
    {"{'SS':['12']}"},
    {"{'NS':['1','2']}", "{'NS':['2.0','1']}"},
    {"{'L':[{'S':'1'},{'S':'2'}]}"},
    {"{'L':[{'S':'2'},{'S':'1'}]}"},
    {"{'L':[{'L':[{'S':'1'}]},{'S':'2'}]}"},
    {"{'L':[{'L':[{'S':'1'},{'S':'2'}]}]}"},
    {"{'M':{'x':{'S':'1'},'y':{'S':'2'}}}", "{'M':{'y':{'S':'2'},'\\u0078':{'S':'1'}}}"},
    {"{'M':{'x':{'S':'2'},'y':{'S':'1'}}}"},
    {"{'M':{'x':{'S':'1'},'y':{'S':'2'},'y':{'S':'2'},'y':{'S':'2'}}}"},
    {"{'M':{'1':{'S':'x'},'2':{'S':'y'}}}"},
    {"{'M':{'x':{'M':{'y':{'S':'1'}}}}}"},
    {"{'M':{'y':{'M':{'x':{'S':'1'}}}}}"},
};

static void digests_tell_values_apart_but_not_spellings(void **state)
{
    (void)state;
    size_t slot = gsi_skimmer_watch(skimmer, "a");
    for (size_t row = 0; row < GSI_COUNT(classes); row++) {
        struct gsi_digest digest = digest_of(classes[row][0]);
        struct gsi_digest alone = gsi_value_digest(&item.values[slot]);
        for (size_t other = 0; other < GSI_COUNT(classes); other++) {
            for (const char *const *value = classes[other]; *value; value++) {
                if (gsi_digest_equal(digest, digest_of(*value)) != (row == other) ||
                    gsi_digest_equal(alone, gsi_value_digest(&item.values[slot])) != (row == other))
                    fail_msg("%s against %s", classes[row][0], *value);
            }
        }
    }
}

static const struct gsi_key_schema table_key = {2, 1, {{"pk", GSI_TYPE_S}, {"sk", GSI_TYPE_N}}};

/* Saved state holds digests, so a run on another machine or of a later build must get the same. */
static void digests_are_pinned(void **state)
{
    (void)state;
    struct gsi_key key = gsi_key_watch(skimmer, &table_key);
    char *json = gsi_format("{'pk':{'S':'é'},'sk':{'N':'-1.5'},'b':{'B':'AP8='},'long':{'S':'%2000s'},"
                            "'m':{'M':{'%300s':{'L':[{'NULL':true},{'BOOL':false},{'S':'%40s'}]}}},"
                            "'ss':{'SS':['','%12s']},'ns':{'NS':['1','2']},'bs':{'BS':['AA==']}}",
                            "x", "y", "z", "w");
    assert_true(skims(json));
    assert_int_equal(item.digest.low, UINT64_C(0xc732809646307151));
    assert_int_equal(item.digest.high, UINT64_C(0x554dd214cb3736a0));
    assert_int_equal(gsi_key_id(&key, &item).low, UINT64_C(0x201fc93814e09740));
    assert_int_equal(gsi_key_id(&key, &item).high, UINT64_C(0x39e978f8542aa171));
    free(json);
}

static void malformed_values_are_refused(void **state)
{
    (void)state;
    static const char *const values[] = {
        "{}",
        "'x'",
        "null",
        "{'X':'1'}",
        "{'':'1'}",
        "{'s':'1'}",
        "{'S':1}",
        "{'S':'a','N':'1'}",
        "{'S':'a',}",
        "{'S':'\n'}",
        "{'S':'\\x'}",
        "{'S':'\\u12g4'}",
        "{'S':'\\ud83d\\u12'}",
        "{'N':1}",
        "{'N':''}",
        "{'N':'-'}",
        "{'N':'.'}",
        "{'N':'1e'}",
        "{'N':'1 '}",
        "{'N':'+-1'}",
        "{'N':'1.2.3'}",
        "{'N':'NaN'}",
        "{'N':'1e9999999999'}",
        "{'BOOL':'true'}",
        "{'BOOL':truer}",
        "{'NULL':null}",
        "{'M':[]}",
        "{'L':{}}",
        "{'L':['a']}",
        "{'L':[{'S':'a'},]}",
        "{'SS':['a' 'b']}",
        "{'SS':[{'S':'a'}]}",
        "{'NS':['a']}",
        "{'S':'a'}}",
        "{'S':'a'},",
    };
    for (size_t i = 0; i < GSI_COUNT(values); i++) {
        if (skims_value(values[i]))
            fail_msg("%s is accepted", values[i]);
    }
}

static bool skims_nested(size_t depth, const char *open, const char *close)
{
    struct gsi_buf value = {0};
    for (size_t i = 0; i <= 2 * depth; i++)
        gsi_buf_add_text(&value, i < depth ? open : i == depth ? "{'N':'1'}" : close);
    bool ok = skims_value(gsi_buf_text(&value));
    gsi_buf_free(&value);
    return ok;
}

static void nesting_has_a_limit(void **state)
{
    (void)state;
    assert_false(skims_nested(200000, "{'L':[", "]}"));
    assert_false(skims_nested(GSI_ITEM_MAX_DEPTH + 1, "{'L':[", "]}"));
    assert_false(skims_nested(GSI_ITEM_MAX_DEPTH + 1, "{'M':{'a':", "}}"));
    assert_true(skims_nested(GSI_ITEM_MAX_DEPTH, "{'L':[", "]}"));
    assert_true(skims_nested(GSI_ITEM_MAX_DEPTH, "{'M':{'a':", "}}"));
    struct gsi_reader reader = gsi_reader_of(item.json);
    gsi_reader_skip(&reader);
    assert_true(gsi_reader_finish(&reader));
}

static void watched_attributes_are_found_at_the_top_only(void **state)
{
    (void)state;
    size_t name = gsi_skimmer_watch(skimmer, "naïve");
    size_t inner = gsi_skimmer_watch(skimmer, "inner");
    assert_int_equal(gsi_skimmer_watch(skimmer, "naïve"), name);
    assert_true(skims(" {'m':{'M':{'inner':{'N':'1'}}}, 'na\\u00EFve': {'S': 'a\\n'} } "));
    assert_int_equal(item.values[inner].type, GSI_TYPE_NONE);
    assert_int_equal(item.values[name].type, GSI_TYPE_S);
    assert_span(item.values[name].member, "'na\\u00EFve': {'S': 'a\\n'}");
    assert_span(item.values[name].json, "{'S': 'a\\n'}");
    assert_span(item.values[name].text, "a\\n");
    assert_span(item.json, "{'m':{'M':{'inner':{'N':'1'}}}, 'na\\u00EFve': {'S': 'a\\n'} }");

    assert_true(skims("{'inner':{'L':[]},'naïve\\u0000':{'N':'1'}}"));
    assert_int_equal(item.values[inner].type, GSI_TYPE_L);
    assert_int_equal(item.values[name].type, GSI_TYPE_NONE);
}

static void many_names_can_be_watched(void **state)
{
    (void)state;
    struct gsi_buf json = {0};
    for (size_t i = 0; i < 1000; i++) {
        char *name = gsi_format("name%zu", i);
        assert_int_equal(gsi_skimmer_watch(skimmer, name), i);
        gsi_buf_printf(&json, "%c'name%zu':{'S':'%*s'}", i ? ',' : '{', 2 * i, (int)i, "");
        free(name);
    }
    gsi_buf_add_text(&json, "}");
    assert_true(skims(gsi_buf_text(&json)));
    for (size_t i = 0; i < 1000; i++) {
        assert_int_equal(item.values[i].type, i % 2 ? GSI_TYPE_NONE : GSI_TYPE_S);
        assert_int_equal(item.values[i].size, i % 2 ? 0 : i / 2);
    }
    gsi_buf_free(&json);
}

static void collect_name(void *names, struct gsi_span name)
{
    gsi_buf_printf(names, "<%.*s>", (int)name.size, name.data);
}

static void names_are_listed_unescaped(void **state)
{
    (void)state;
    struct gsi_buf names = {0};
    assert_true(skims("{'\\u00e9':{'M':{'inner':{'N':'1'}}}, 'b': {'NULL':true}}"));
    gsi_item_names(&item, collect_name, &names);
    assert_span(gsi_buf_span(&names), "<é><b>");
    gsi_buf_free(&names);
}

static bool expired(const char *value)
{
    size_t slot = gsi_skimmer_watch(skimmer, "a");
    digest_of(value);
    return gsi_item_expiry_s(&item, slot, 1.8e9) <= 1.8e9;
}

static void only_a_recent_past_number_expires(void **state)
{
    (void)state;
    assert_true(expired("{'N':'1799999999.5'}"));
    assert_true(expired("{'N':'17e8'}"));
    assert_false(expired("{'N':'1800000001'}"));
    assert_false(expired("{'N':'1799999999000'}"));
    assert_false(expired("{'N':'1600000000'}"));
    assert_false(expired("{'N':'0'}"));
    assert_false(expired("{'S':'1799999999'}"));
}

static void check_key(const struct gsi_key_schema *schema, const char *json, enum gsi_key_verdict verdict,
                      const char *reason)
{
    struct gsi_key key = gsi_key_watch(skimmer, schema);
    struct gsi_buf out = {0};
    assert_true(skims(json));
    assert_int_equal(gsi_key_check(&key, &item, NULL), verdict);
    gsi_key_explain(&key, &item, &out);
    assert_span(gsi_buf_span(&out), reason);
    gsi_buf_free(&out);
}

static void a_fault_in_a_key_outweighs_an_absent_part(void **state)
{
    (void)state;
    static const struct gsi_key_schema untyped = {1, 1, {{"pk", GSI_TYPE_NONE}}};
    check_key(&table_key, "{'pk':{'S':'a'},'sk':{'N':'0'}}", GSI_KEY_VALID, "");
    check_key(&table_key, "{'pk':{'S':'a'}}", GSI_KEY_ABSENT, "sk is missing");
    check_key(&table_key, "{'sk':{'NULL':true}}", GSI_KEY_WRONG_TYPE, "sk is NULL, not N");
    check_key(&table_key, "{'pk':{'S':''}}", GSI_KEY_EMPTY, "pk is empty");
    check_key(&untyped, "{'pk':{'B':'AA=='}}", GSI_KEY_VALID, "");
    check_key(&untyped, "{'pk':{'L':[]}}", GSI_KEY_WRONG_TYPE, "pk is L, not S, N or B");
}

static void check_lengths(int b, int d, enum gsi_key_verdict verdict, const char *reason)
{
    static const struct gsi_key_schema schema = {
        4, 2, {{"a", GSI_TYPE_S}, {"b", GSI_TYPE_S}, {"c", GSI_TYPE_S}, {"d", GSI_TYPE_S}}};
    char *json =
        gsi_format("{'a':{'S':'\\u00e9'},'b':{'S':'%*s'},'c':{'S':'x'},'d':{'S':'%*s'}}", b, "", d, "");
    check_key(&schema, json, verdict, reason);
    free(json);
}

static void key_limits_apply_to_each_group(void **state)
{
    (void)state;
    check_lengths(2046, 1023, GSI_KEY_VALID, "");
    check_lengths(2047, 1, GSI_KEY_TOO_LONG, "a+b is too long: 2049 bytes, where a partition key takes 2048");
    check_lengths(1, 1024, GSI_KEY_TOO_LONG, "c+d is too long: 1025 bytes, where a sort key takes 1024");
}

static void keys_are_identified_by_value(void **state)
{
    (void)state;
    struct gsi_key key = gsi_key_watch(skimmer, &table_key);
    assert_true(skims("{'pk':{'S':'é'},'sk':{'N':'10'}}"));
    struct gsi_digest id = gsi_key_id(&key, &item);
    struct gsi_digest partition = gsi_key_partition_id(&key, &item);

    gsi_skimmer_free(skimmer);
    skimmer = gsi_skimmer_new(false);
    key = gsi_key_watch(skimmer, &table_key);
    assert_true(skims("{'sk':{'N':'1e1'},'x':{'N':'1'},'pk':{'S':'\\u00e9'}}"));
    assert_true(gsi_digest_equal(id, gsi_key_id(&key, &item)));
    struct gsi_buf out = {0};
    gsi_key_json(&key, &item, &out);
    assert_span(gsi_buf_span(&out), "{'pk':{'S':'\\u00e9'},'sk':{'N':'1e1'}}");
    gsi_buf_free(&out);

    assert_true(skims("{'pk':{'S':'é'},'sk':{'N':'11'}}"));
    assert_false(gsi_digest_equal(id, gsi_key_id(&key, &item)));
    assert_true(gsi_digest_equal(partition, gsi_key_partition_id(&key, &item)));
}

static void every_byte_of_a_key_id_spreads_evenly(void **state)
{
    (void)state;
    enum { EXPECTED = 200 };
    static unsigned counts[sizeof(struct gsi_digest)][256];
    struct gsi_key key = gsi_key_watch(skimmer, &table_key);
    for (unsigned i = 0; i < 256 * EXPECTED; i++) {
        char *json = gsi_format("{'pk':{'S':'%u'},'sk':{'N':'%u'}}", i / 256, i % 256);
        assert_true(skims(json));
        struct gsi_digest id = gsi_key_id(&key, &item);
        for (size_t byte = 0; byte < sizeof id; byte++)
            counts[byte][((const unsigned char *)&id)[byte]]++;
        free(json);
    }
    for (size_t i = 0; i < GSI_COUNT(counts) * 256; i++)
        assert_in_range(counts[i / 256][i % 256], EXPECTED * 2 / 3, EXPECTED * 4 / 3);
}

static void the_reader_walks_a_reply(void **state)
{
    (void)state;
    text = with_quotes(
        "{'Items': [{'a':{'N':'1'}}, {}], 'Units': 1.5E1, 'Last': null, 'Other': [{'x':[]}, -0.1]}");
    struct gsi_reader reader = gsi_reader_of(gsi_span_of(text));
    struct gsi_span name;
    size_t items = 0;
    gsi_reader_object(&reader);
    assert_true(gsi_reader_member(&reader, &name));
    assert_span(name, "Items");
    assert_false(gsi_reader_null(&reader));
    for (gsi_reader_array(&reader); gsi_reader_element(&reader);)
        items += gsi_skim(skimmer, &reader, &item);
    assert_int_equal(items, 2);
    assert_true(gsi_reader_member(&reader, &name) && gsi_reader_number(&reader) == 15);
    assert_true(gsi_reader_member(&reader, &name) && gsi_reader_null(&reader));
    assert_true(gsi_reader_member(&reader, &name));
    assert_span(gsi_reader_skip(&reader), "[{'x':[]}, -0.1]");
    assert_false(gsi_reader_member(&reader, &name));
    assert_true(gsi_reader_finish(&reader));
}

static void the_reader_refuses_what_is_not_json(void **state)
{
    (void)state;
    static const char *const texts[] = {"",      "<html>", "{'a'}", "{'a':1,}", "{,'a':1}",
                                        "[1 2]", "[01]",   "[1.]",  "[+1]",     "[1e]",
                                        "nul",   "'a\\'",  "'a\n'", "{} x",     "[}"};
    for (size_t i = 0; i < GSI_COUNT(texts); i++) {
        char *json = with_quotes(texts[i]);
        struct gsi_reader reader = gsi_reader_of(gsi_span_of(json));
        gsi_reader_skip(&reader);
        if (gsi_reader_finish(&reader) || !reader.failed)
            fail_msg("%s is accepted", json);
        free(json);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(sizes_are_those_that_the_service_bills),
        TEST(digests_tell_values_apart_but_not_spellings),
        TEST(digests_are_pinned),
        TEST(malformed_values_are_refused),
        TEST(nesting_has_a_limit),
        TEST(watched_attributes_are_found_at_the_top_only),
        TEST(many_names_can_be_watched),
        TEST(names_are_listed_unescaped),
        TEST(only_a_recent_past_number_expires),
        TEST(a_fault_in_a_key_outweighs_an_absent_part),
        TEST(key_limits_apply_to_each_group),
        TEST(keys_are_identified_by_value),
        TEST(every_byte_of_a_key_id_spreads_evenly),
        TEST(the_reader_walks_a_reply),
        TEST(the_reader_refuses_what_is_not_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
