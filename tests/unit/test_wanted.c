/* The flags that describe keys and indexes. */
#include "unit.h"

#include "base/nearest.h"
#include "schema/file.h"
#include "schema/wire.h"

typedef bool flag_fn(struct gsi_wanted *wanted, const char *text, struct gsi_error *error);

static void give(struct gsi_wanted *wanted, flag_fn *flag, const char *text)
{
    struct gsi_error error = {0};
    if (!flag(wanted, text, &error))
        fail_msg("%s: %s", text, error.message);
}

static void assert_index(const struct gsi_index *index, const char *expected)
{
    struct gsi_buf text = {0};
    gsi_index_text(index, &text);
    assert_string_equal(gsi_buf_text(&text), expected);
    gsi_buf_free(&text);
}

static void reads_keys(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"one=a", "GSI a, projecting all"},
        {"one=a:s,b:n", "GSI a:S,b:N, projecting all"},
        {" one = first name , b : B ", "GSI first name,b:B, projecting all"},
        {"one=a+b:N+c+d,e+f+g+h:B", "GSI a+b:N+c+d,e+f+g+h:B, projecting all"},
        {"one=aws\\:rep:S,x=y\\,z\\+\\\\\\ ", "GSI aws\\:rep:S,x=y\\,z\\+\\\\\\ , projecting all"},
    };
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        struct gsi_wanted wanted = {0};
        give(&wanted, gsi_wanted_add_gsi, cases[i][0]);
        assert_string_equal(wanted.indexes.at->name, "one");
        assert_index(wanted.indexes.at, cases[i][1]);
        if (i + 1 == GSI_COUNT(cases))
            assert_string_equal(wanted.indexes.at->key.parts[1].name, "x=y,z+\\ ");
        gsi_wanted_free(&wanted);
    }
}

static void reads_projections(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"one=KEYS_ONLY", "LSI a, projecting keys-only"},
        {"one=b, c\\,d", "LSI a, projecting b,c\\,d"},
        {"one=keys-only", "LSI a, projecting keys-only"},
        {"one=keys_only", "LSI a, projecting keys-only"},
        {"one=alt,keys", "LSI a, projecting alt,keys"},
        {"one=\\keysonly", "LSI a, projecting keysonly"},
        {"one=All", "LSI a, projecting all"},
    };
    struct gsi_wanted wanted = {0};
    give(&wanted, gsi_wanted_add_lsi, "one=a");
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        give(&wanted, gsi_wanted_set_projection, cases[i][0]);
        assert_index(wanted.indexes.at, cases[i][1]);
    }
    give(&wanted, gsi_wanted_set_projection, "one=\\all");
    assert_true(gsi_names_have(wanted.indexes.at->included, "all"));
    gsi_wanted_free(&wanted);
}

static void refuses_what_the_service_would(void **state)
{
    (void)state;
    static const struct {
        flag_fn *flag;
        const char *text;
        const char *words;
    } cases[] = {
        {gsi_wanted_add_gsi, "customer", "expected NAME=HASH"},
        {gsi_wanted_add_gsi, "ab=a", "3 to 255"},
        {gsi_wanted_add_gsi, "by customer=a", "3 to 255"},
        {gsi_wanted_add_gsi, "global=b", "given twice"},
        {gsi_wanted_add_gsi, "new=", "is empty"},
        {gsi_wanted_add_gsi, "new=a,", "is empty"},
        {gsi_wanted_add_gsi, "new=\xff", "not UTF-8"},
        {gsi_wanted_add_gsi, "new=a,a", "twice"},
        {gsi_wanted_add_gsi, "new=a,b,c", "one comma"},
        {gsi_wanted_add_gsi, "new=aws:rep", "Write \\:"},
        {gsi_wanted_add_gsi, "new=a:BOOL", "not a key type"},
        {gsi_wanted_add_gsi, "new=a:N", "both S and N"},
        {gsi_wanted_add_gsi, "new=a+b+c+d+e", "at most 4"},
        {gsi_wanted_add_lsi, "new=a,b", "only its sort key"},
        {gsi_wanted_add_lsi, "new=a+b", "only a GSI"},
        {gsi_wanted_set_key, "a+b", "only a GSI"},
        {gsi_wanted_set_projection, "other=all", "named other"},
        {gsi_wanted_set_projection, "global=include", "list the attributes"},
        {gsi_wanted_set_projection, "global=keysonly", "global=keys-only?"},
        {gsi_wanted_set_projection, "global=KEY_ONLY", "global=keys-only?"},
        {gsi_wanted_set_projection, "global=keys", "global=keys-only?"},
        {gsi_wanted_set_projection, "global=alll", "global=all?"},
        {gsi_wanted_set_projection, "global=INCLUDE,total", "part of a list"},
        {gsi_wanted_set_projection, "global=b,b", "twice"},
        {gsi_wanted_set_projection, "global=a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u", "at most 20"},
        {gsi_wanted_set_capacity, "local=5,5", "is an LSI"},
        {gsi_wanted_set_capacity, "global=5", "READ,WRITE"},
        {gsi_wanted_set_capacity, "global=0,5", "READ,WRITE"},
        {gsi_wanted_set_capacity, "global=1,000,5", "READ,WRITE"},
        {gsi_wanted_set_capacity, "global=1.5,99999999999999999999", "READ,WRITE"},
        {gsi_wanted_add_drop, "", "3 to 255"},
    };
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        struct gsi_wanted wanted = {0};
        struct gsi_error error = {0};
        give(&wanted, gsi_wanted_add_gsi, "global=a:S");
        give(&wanted, gsi_wanted_add_lsi, "local=z");
        assert_false(cases[i].flag(&wanted, cases[i].text, &error));
        assert_int_equal(error.code, GSI_E_USAGE);
        if (!strstr(error.message, cases[i].words))
            fail_msg("%s: %s", cases[i].text, error.message);
        gsi_wanted_free(&wanted);
    }
}

static void a_change_reads_back_from_its_json(void **state)
{
    (void)state;
    struct gsi_error error = {0};
    struct gsi_wanted wanted = {.strategy = GSI_STRATEGY_REBUILD,
                                .target = gsi_strdup("next"),
                                .offline = true,
                                .derivation = gsi_derivation_new()};
    give(&wanted, gsi_wanted_add_gsi, "global=a:N+b,c");
    give(&wanted, gsi_wanted_add_lsi, "local=d:B");
    give(&wanted, gsi_wanted_set_projection, "local=x,y");
    give(&wanted, gsi_wanted_set_capacity, "global=3,4");
    give(&wanted, gsi_wanted_add_drop, "old");
    assert_true(gsi_wanted_add_term(&wanted, GSI_TERM_DERIVE, "c={e}=#{f}", &error));
    assert_true(gsi_wanted_add_term(&wanted, GSI_TERM_WHERE, "kind=ORDER*", &error));
    assert_true(gsi_wanted_add_term(&wanted, GSI_TERM_WHEN, "state=open", &error));
    assert_true(gsi_wanted_add_term(&wanted, GSI_TERM_REMOVE, "a=b", &error));

    json_t *written = gsi_wanted_to_json(&wanted, "orders");
    struct gsi_wanted read = {0};
    assert_true(
        gsi_file_read(&(struct gsi_file_options){.path = "plan", .document = written}, &read, NULL, &error));
    json_t *again = gsi_wanted_to_json(&read, read.table);
    assert_true(json_equal(written, again));
    assert_index(gsi_index_find(&read.indexes, "local"), "LSI d:B, projecting x,y");
    assert_int_equal(gsi_index_find(&read.indexes, "global")->throughput.provisioned.write, 4);
    assert_string_equal(gsi_json_text(again, "Derive.c"), "{e}=#{f}");
    assert_true(gsi_json_is(json_array_get(json_object_get(again, "Groups"), 0), "When.state", "open"));
    assert_true(read.offline && read.strategy == GSI_STRATEGY_REBUILD && gsi_names_have(read.drops, "old"));
    json_decref(written);
    json_decref(again);
    gsi_wanted_free(&wanted);
    gsi_wanted_free(&read);
}

static void suggests_only_a_near_name(void **state)
{
    (void)state;
    static const char *const names[] = {"plan", "apply", "abort", "KeySchema"};
    static const char *const cases[][2] = {{"paln", "plan"},   {"aply", "apply"}, {"KEY_SCHEMA", "KeySchema"},
                                           {"abrot", "abort"}, {"copy", "none"},  {"", "none"}};
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        struct gsi_nearest nearest = {.typed = cases[i][0]};
        for (size_t n = 0; n < GSI_COUNT(names); n++)
            gsi_nearest_offer(&nearest, names[n]);
        assert_string_equal(nearest.name ? nearest.name : "none", cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_keys),
        cmocka_unit_test(reads_projections),
        cmocka_unit_test(refuses_what_the_service_would),
        cmocka_unit_test(a_change_reads_back_from_its_json),
        cmocka_unit_test(suggests_only_a_near_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
