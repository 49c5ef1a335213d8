#include "unit.h"

#include "item/deriver.h"
#include "quotes.h"

/* Rules, until a flag's name says what those after it are. */
#define FLAGS(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct gsi_derivation *parse(const char *const *flags, struct gsi_error *error)
{
    struct gsi_derivation *derivation = gsi_derivation_new();
    for (enum gsi_term_kind kind = GSI_TERM_DERIVE; *flags; flags++) {
        if (gsi_term_named(*flags) != GSI_TERM_KINDS)
            kind = gsi_term_named(*flags);
        else
            gsi_derivation_add(derivation, kind, *flags, error);
    }
    gsi_derivation_end_group(derivation, error);
    return derivation;
}

enum mode { FILL = 0, OVERWRITE = 1, UPDATE = 2 };

static bool add_update_item(struct gsi_deriver *deriver, const struct gsi_key *key,
                            const struct gsi_item *item, struct gsi_buf *out)
{
    struct gsi_buf text = {0};
    bool changed = gsi_deriver_update(deriver, key, item, &text);
    if (changed) {
        struct gsi_update update;
        gsi_update_read(gsi_buf_span(&text), &update);
        gsi_update_add_members(&update, out);
    }
    gsi_buf_free(&text);
    return changed;
}

/* Checks the verdict, and the rewritten item or the update; "" where nothing changes. */
static void check(const char *const *flags, unsigned mode, const char *before, unsigned needs,
                  const char *after)
{
    static const struct gsi_key_schema schema = {2, 1, {{"pk", GSI_TYPE_S}, {"sk", GSI_TYPE_N}}};
    struct gsi_error error = {0};
    struct gsi_derivation *derivation = parse(flags, &error);
    assert_string_equal(error.message, "");
    struct gsi_skimmer *skimmer = gsi_skimmer_new(false);
    struct gsi_key key = gsi_key_watch(skimmer, &schema);
    struct gsi_deriver *deriver = gsi_deriver_new(derivation, skimmer, mode & OVERWRITE);
    char *text = with_quotes(before);
    char *expected = with_quotes(after);
    struct gsi_item item;
    struct gsi_buf out = {0};

    assert_true(gsi_skim_text(skimmer, gsi_span_of(text), &item));
    assert_int_equal(gsi_deriver_judge(deriver, &item), needs);
    bool changed = mode & UPDATE ? add_update_item(deriver, &key, &item, &out)
                                 : gsi_deriver_rewrite(deriver, &item, &out);
    assert_string_equal(gsi_buf_text(&out), expected);
    assert_int_equal(changed, *after != '\0');

    gsi_buf_free(&out);
    free(expected);
    free(text);
    gsi_deriver_free(deriver);
    gsi_skimmer_free(skimmer);
    gsi_derivation_free(derivation);
}

/* `value` is what the rule makes of attribute a, or NULL. */
static void check_value(const char *rule, const char *input, const char *value)
{
    char *before = gsi_format("{'a':%s}", input);
    char *after = value ? gsi_format("{'a':%s,'g':%s}", input, value) : gsi_strdup("");
    check(FLAGS(rule), FILL, before, value ? GSI_DERIVE_MISSING : 0, after);
    if (value)
        check(FLAGS(rule), OVERWRITE, after, 0, "");
    free(before);
    free(after);
}

static void templates_join_text_and_attributes(void **state)
{
    (void)state;
    check_value("g=C#{a}#{a}", "{'S':'x\\u00e9\\''}", "{'S':'C#x\\u00e9\\'#x\\u00e9\\''}");
    check_value("g=ALL", "{'NULL':true}", "{'S':'ALL'}");
    check_value("g={{{a}}}=\"\\\n", "{'S':'x'}", "{'S':'{x}=\\'\\\\\\n'}");
    check_value("g=#{a}", "{'S':''}", "{'S':'#'}");
    check_value("g=#{a}", "{'N':'+01.50E3'}", "{'S':'#1500'}");
    check_value("g=#{a}", "{'N':'-15e-3'}", "{'S':'#-0.015'}");
    check_value("g=#{a}", "{'N':'-0.0'}", "{'S':'#0'}");
    check_value("g=#{a}", "{'N':'1234567890123456789012345678901234567.8'}",
                "{'S':'#1234567890123456789012345678901234567.8'}");
}

static void one_attribute_keeps_its_type(void **state)
{
    (void)state;
    check_value("g={a}", "{'S':'7'}", "{'S':'7'}");
    check_value("g={a}", "{'N':'7.0'}", "{'N':'7'}");
    check_value("g={a}", "{'B':'AP8='}", "{'B':'AP8='}");
    check_value("g={a}{a}", "{'N':'7'}", "{'S':'77'}");
}

static void no_value_is_due_without_usable_inputs(void **state)
{
    (void)state;
    check_value("g={a}#{absent}", "{'S':'x'}", NULL);
    check_value("g=#{a}", "{'B':'AP8='}", NULL);
    check_value("g={a}", "{'BOOL':true}", NULL);
    check_value("g={a}", "{'SS':['x']}", NULL);
    check_value("g={a}", "{'S':''}", NULL);
    check_value("g={a}", "{'B':''}", NULL);
}

static void only_overwrite_replaces_or_removes(void **state)
{
    (void)state;
    const char *wrong = "{'g':{'N':'1'},'a':{'S':'1'}}";
    check(FLAGS("g={a}"), FILL, wrong, GSI_DERIVE_DIFFERENT, "");
    check(FLAGS("g={a}"), OVERWRITE, wrong, GSI_DERIVE_DIFFERENT, "{'a':{'S':'1'},'g':{'S':'1'}}");
    check(FLAGS("g={a}", "h={a}"), FILL, wrong, GSI_DERIVE_DIFFERENT | GSI_DERIVE_MISSING,
          "{'g':{'N':'1'},'a':{'S':'1'},'h':{'S':'1'}}");
    check(FLAGS("g={a}"), OVERWRITE, "{ 'g': {'S':'x'} }", GSI_DERIVE_DIFFERENT, "{}");
    check(FLAGS("h={a}", "g={a}"), OVERWRITE,
          "{'x': {'N': '1'}, 'g': {'S': 'x'}, 'y': {'M': {}}, 'z': {'N': '2'}, 'h': {'L': []} }",
          GSI_DERIVE_DIFFERENT, "{'x': {'N': '1'},'y': {'M': {}}, 'z': {'N': '2'}}");
}

static void another_spelling_is_no_difference(void **state)
{
    (void)state;
    check(FLAGS("g={a}"), OVERWRITE, "{'a':{'N':'1.50'},'\\u0067':{'N':'15e-1'}}", 0, "");
    check(FLAGS("g=é/{a}"), OVERWRITE, "{'a':{'S':'\\n'},'g':{'S':'\\u00E9\\/\\u000a'}}", 0, "");
}

static void conditions_choose_the_items(void **state)
{
    (void)state;
    static const struct {
        const char *condition, *value;
        bool met;
    } cases[] = {
        {"t=ORDER", "{'S':'ORDER'}", true},  {"t=ORDER", "{'S':'ORDERS'}", false},
        {"t=ORDER", "{'S':'order'}", false}, {"t=é#*", "{'S':'\\u00e9#1'}", true},
        {"t=OR*", "{'S':'OR'}", true},       {"t=OR*", "{'S':'O'}", false},
        {"t=*", "{'S':''}", true},           {"t=", "{'S':''}", true},
        {"t=a**", "{'S':'a*'}", true},       {"t=a**", "{'S':'a*b'}", false},
        {"t=a***", "{'S':'a*b'}", true},     {"t=a*b", "{'S':'axb'}", false},
        {"t=a=b", "{'S':'a=b'}", true},      {"t=1.50", "{'N':'15e-1'}", true},
        {"t=1.50", "{'S':'1.5'}", false},    {"t=1*", "{'N':'1'}", false},
        {"t=x", "{'N':'0'}", false},         {"t=True", "{'BOOL': true}", true},
        {"t=true", "{'BOOL':false}", false}, {"t=false", "{'BOOL':false}", true},
        {"t=true", "{'NULL':true}", false},  {"u=*", "{'S':'x'}", false},
    };
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        char *item = gsi_format("{'t':%s,'k':{'N':'1'},'g':{'S':'other'}}", cases[i].value);
        check(FLAGS("g=x", "where", "k=1", cases[i].condition), cases[i].met ? FILL : OVERWRITE, item,
              cases[i].met ? GSI_DERIVE_DIFFERENT : 0, "");
        free(item);
    }
}

static void an_update_guards_all_that_it_read(void **state)
{
    (void)state;
    check(FLAGS("g\"=#{a b}", "done={sk}", "where", "pk=p*", "w=x"), UPDATE,
          "{'pk':{'S':'p'},'sk':{'N':'1'},'w':{'S':'x'},'a b':{'S':':x'},'done':{'N':'1'}}",
          GSI_DERIVE_MISSING,
          "'Key':{'pk':{'S':'p'},'sk':{'N':'1'}},'UpdateExpression':'SET #a0 = :d0',"
          "'ConditionExpression':'attribute_exists(#k) AND attribute_not_exists(#a0) AND #a1 = :a1 AND #a2 = "
          ":a2',"
          "'ExpressionAttributeNames':{'#k':'pk','#a0':'g\\'','#a1':'a b','#a2':'w'},"
          "'ExpressionAttributeValues':{':d0':{'S':'#:x'},':a1':{'S':':x'},':a2':{'S':'x'}}");
    const char *stale = "{'pk':{'S':'p'},'sk':{'N':'1'},'g':{'S':'old'},'h':{'NULL':true}}";
    check(FLAGS("g={a}", "h=new"), UPDATE, stale, GSI_DERIVE_DIFFERENT, "");
    check(FLAGS("g={a}", "h=new"), UPDATE | OVERWRITE, stale, GSI_DERIVE_DIFFERENT,
          "'Key':{'pk':{'S':'p'},'sk':{'N':'1'}},'UpdateExpression':'SET #a2 = :d2 REMOVE #a0',"
          "'ConditionExpression':'attribute_exists(#k) AND #a0 = :a0 AND attribute_not_exists(#a1) AND #a2 = "
          ":a2',"
          "'ExpressionAttributeNames':{'#k':'pk','#a0':'g','#a1':'a','#a2':'h'},"
          "'ExpressionAttributeValues':{':a0':{'S':'old'},':a2':{'NULL':true},':d2':{'S':'new'}}");
}

static void paths_reach_into_maps_and_lists(void **state)
{
    (void)state;
    const char *nested = "{'M':{'x':{'L':[]}, '\\u0062': {'L':[{'N':'1.0'}, {'M':{'c':{'S':'É\\''}}}]}}}";
    check_value("g={a.b[0]}", nested, "{'N':'1'}");
    check_value("g={a.b[1].c|lower}", nested, "{'S':'É\\''}");
    static const char *const nowhere[] = {"g={a.b[2]}", "g={a.b}",     "g={a.b.c}", "g={a[0]}",
                                          "g={a..b}",   "g={a.b[0]x}", "g={a.b[}",  "g={a.y|lower}"};
    for (size_t i = 0; i < GSI_COUNT(nowhere); i++)
        check_value(nowhere[i], nested, NULL);
}

static void an_update_guards_a_path_and_the_names_that_would_win(void **state)
{
    (void)state;
    check(FLAGS("g={a.b|upper}"), UPDATE, "{'pk':{'S':'p'},'sk':{'N':'1'},'a':{'M':{'b':{'S':'x'}}}}",
          GSI_DERIVE_MISSING,
          "'Key':{'pk':{'S':'p'},'sk':{'N':'1'}},'UpdateExpression':'SET #a0 = :d0',"
          "'ConditionExpression':'attribute_exists(#k) AND attribute_not_exists(#a0) AND "
          "attribute_not_exists(#a1) AND attribute_not_exists(#a2) AND #a3 = :a3',"
          "'ExpressionAttributeNames':{'#k':'pk','#a0':'g','#a1':'a.b|upper','#a2':'a.b','#a3':'a'},"
          "'ExpressionAttributeValues':{':d0':{'S':'X'},':a3':{'M':{'b':{'S':'x'}}}}");
}

static void an_attribute_of_exactly_that_name_wins(void **state)
{
    (void)state;
    check(FLAGS("g={a.b|upper}"), FILL, "{'a':{'M':{'b':{'S':'x'}}},'a.b':{'S':'y'}}", GSI_DERIVE_MISSING,
          "{'a':{'M':{'b':{'S':'x'}}},'a.b':{'S':'y'},'g':{'S':'Y'}}");
    check(FLAGS("g={a|upper}", "h={a|b}"), FILL, "{'a':{'S':'x'},'a|upper':{'S':'y'},'a|b':{'N':'1'}}",
          GSI_DERIVE_MISSING,
          "{'a':{'S':'x'},'a|upper':{'S':'y'},'a|b':{'N':'1'},'g':{'S':'y'},'h':{'N':'1'}}");
}

static void an_unfit_item_is_left_as_it_is(void **state)
{
    (void)state;
    check(FLAGS("h={a}", "g={a|pad:2}", "remove", "a"), OVERWRITE, "{'a':{'N':'100'},'g':{'S':'x'}}",
          GSI_DERIVE_UNFIT, "");
    check(FLAGS("g={a|number}#{absent}"), FILL, "{'a':{'S':'x'}}", 0, "");
}

static void groups_must_agree(void **state)
{
    (void)state;
    const char *const *flags =
        FLAGS("when", "t=a*", "derive", "g={x}", "when", "t=ab", "u=1", "derive", "g={y}");
    check(flags, FILL, "{'t':{'S':'ab'},'x':{'N':'1'}}", GSI_DERIVE_MISSING,
          "{'t':{'S':'ab'},'x':{'N':'1'},'g':{'N':'1'}}");
    check(flags, FILL, "{'t':{'S':'ab'},'u':{'N':'1'},'x':{'N':'1'},'y':{'N':'1'},'g':{'N':'1'}}", 0, "");
    check(flags, OVERWRITE, "{'t':{'S':'ab'},'u':{'N':'1'},'x':{'N':'1'},'y':{'N':'2'}}", GSI_DERIVE_CONFLICT,
          "");
    check(flags, OVERWRITE, "{'t':{'S':'b'},'g':{'N':'1'}}", 0, "");

    const char *const *chained = FLAGS("when", "t=ab", "derive", "y=0", "when", "t=a*", "derive", "h=#{y}");
    check(chained, OVERWRITE, "{'t':{'S':'ab'},'y':{'N':'1'}}", GSI_DERIVE_CONFLICT, "");
    check(chained, FILL, "{'t':{'S':'ab'}}", GSI_DERIVE_CONFLICT, "");
    check(chained, FILL, "{'t':{'S':'a'},'y':{'N':'1'}}", GSI_DERIVE_MISSING,
          "{'t':{'S':'a'},'y':{'N':'1'},'h':{'S':'#1'}}");
}

static void a_rename_loses_nothing(void **state)
{
    (void)state;
    const char *const *rename = FLAGS("g={a}", "remove", "a");
    check(rename, FILL, "{'a':{'SS':['x']}}", GSI_DERIVE_MISSING | GSI_DERIVE_OUTDATED, "{'g':{'SS':['x']}}");
    check(rename, FILL, "{'a':{'S':''}}", GSI_DERIVE_MISSING | GSI_DERIVE_OUTDATED, "{'g':{'S':''}}");
    check(rename, OVERWRITE, "{'g':{'S':'renamed already'}}", 0, "");
    check(rename, FILL, "{'a':{'S':'x'},'g':{'S':'y'}}", GSI_DERIVE_DIFFERENT | GSI_DERIVE_OUTDATED, "");
    /* The application may change g after the scan, and a would then be all that is left of the value. */
    check(rename, UPDATE, "{'pk':{'S':'p'},'a':{'S':'x'},'g':{'S':'x'}}", GSI_DERIVE_OUTDATED,
          "'Key':{'pk':{'S':'p'}},'UpdateExpression':'REMOVE #a1',"
          "'ConditionExpression':'attribute_exists(#k) AND #a0 = :a0 AND #a1 = :a1',"
          "'ExpressionAttributeNames':{'#k':'pk','#a0':'g','#a1':'a'},"
          "'ExpressionAttributeValues':{':a0':{'S':'x'},':a1':{'S':'x'}}");
}

static void a_removal_waits_for_a_rule_to_use_the_value(void **state)
{
    (void)state;
    const char *const *merge = FLAGS("g={a} {b}", "remove", "a", "b");
    check(merge, OVERWRITE, "{'a':{'S':'x'}}", GSI_DERIVE_UNFIT, "");
    check(merge, OVERWRITE, "{'a':{'S':'x'},'b':{'SS':['y']}}", GSI_DERIVE_UNFIT, "");
    check(merge, OVERWRITE, "{'b':{'S':'written since'},'g':{'S':'x y'}}", GSI_DERIVE_UNFIT, "");
    check(merge, FILL, "{'a':{'S':''},'b':{'NULL':true}}", GSI_DERIVE_OUTDATED, "{}");
    check(FLAGS("g={a}#{b}", "h={a}", "remove", "a"), FILL, "{'a':{'S':'x'}}",
          GSI_DERIVE_MISSING | GSI_DERIVE_OUTDATED, "{'h':{'S':'x'}}");
    check(FLAGS("g={a.b}", "remove", "a"), FILL, "{'a':{'M':{'c':{'S':'x'}}}}", GSI_DERIVE_OUTDATED, "{}");
}

static void a_removal_in_another_group_makes_no_rename(void **state)
{
    (void)state;
    const char *const *flags = FLAGS("g={a}", "when", "t=1", "remove", "a");
    check(flags, FILL, "{'t':{'N':'2'},'a':{'NULL':true}}", 0, "");
    check(flags, FILL, "{'t':{'N':'1'},'a':{'NULL':true}}", GSI_DERIVE_MISSING | GSI_DERIVE_OUTDATED,
          "{'t':{'N':'1'},'g':{'NULL':true}}");
}

static void rules_read_the_item_as_it_was(void **state)
{
    (void)state;
    check(FLAGS("a={a|number}", "g=#{a}"), FILL, "{'a':{'S':'007'}}",
          GSI_DERIVE_MISSING | GSI_DERIVE_OUTDATED, "{'a':{'N':'7'},'g':{'S':'#007'}}");
    check(FLAGS("a={a|number}"), OVERWRITE, "{'a':{'NULL':true}}", 0, "");
}

static void check_refused(const char *const *flags, const char *cause)
{
    struct gsi_error error = {0};
    gsi_derivation_free(parse(flags, &error));
    assert_int_equal(error.code, GSI_E_USAGE);
    if (!strstr(error.message, cause))
        fail_msg("\"%s\" does not say \"%s\"", error.message, cause);
}

static void bad_rules_are_refused_with_the_cause(void **state)
{
    (void)state;
    check_refused(FLAGS("g"), "--derive 'g': write it as ATTR=text{attr}");
    check_refused(FLAGS("={a}"), "write it as");
    check_refused(FLAGS("g="), "nothing follows");
    check_refused(FLAGS("g={a"), "a { has no }");
    check_refused(FLAGS("g={a{b}"), "a { has no }");
    check_refused(FLAGS("g=a}"), "a } has no {");
    check_refused(FLAGS("g={}"), "names no attribute");
    check_refused(FLAGS("g=\xff"), "not UTF-8");
    check_refused(FLAGS("g={a}", "when", "t=1"), "--when 't=1': no rule follows it");
    check_refused(FLAGS("when", "t=1", "t=2"), "t has a condition already");
    check_refused(FLAGS("g={a}", "when", "t=1", "remove", "g"), "g is both derived and removed");
    check_refused(FLAGS("g={a}", "when", "t=1", "derive", "h={g|lower}"), "g is both derived and read");
    check_refused(FLAGS("g={a}", "h={g}"), "g is both derived and read");
    check_refused(FLAGS("h={g}", "g={a}"), "g is both derived and read");
    check_refused(FLAGS("g={a}", "g={b}"), "g is derived twice");
    check_refused(FLAGS("where", "t"), "--where 't': write it as ATTR=VALUE");
    check_refused(FLAGS("where", "t=a", "t=b"), "t has a condition already");
}

static void limits_are_stated(void **state)
{
    (void)state;
    struct gsi_buf rule = {0};
    gsi_buf_add_text(&rule, "g=");
    for (int i = 0; i < GSI_DERIVE_MAX_ATTRIBUTES; i++)
        gsi_buf_printf(&rule, "{a%d}", i);
    check_refused(FLAGS(gsi_buf_text(&rule)), "at most 100 attributes");
    gsi_buf_printf(&rule, "%*s", GSI_DERIVE_MAX_TEXT_BYTES, "");
    check_refused(FLAGS(gsi_buf_text(&rule)), "longer than 8192 bytes");
    gsi_buf_free(&rule);
}

static void a_derivation_describes_itself(void **state)
{
    (void)state;
    struct gsi_error error = {0};
    struct gsi_derivation *derivation = parse(FLAGS("h={n}", "g=#{a}{b}!", "where", "u=1", "t=x*"), &error);
    struct gsi_buf out = {0};
    gsi_derivation_describe(derivation, &out);
    assert_string_equal(gsi_buf_text(&out), "\"g=#{a}{b}!\", \"h={n}\" where \"t=x*\" and \"u=1\"");
    assert_int_equal(gsi_derivation_count(derivation), 2);
    assert_string_equal(gsi_derivation_rule(derivation, 1)->attribute, "g");
    assert_string_equal(gsi_derivation_input(derivation, 1, 1).whole, "b");
    assert_null(gsi_derivation_input(derivation, 1, 2).whole);
    assert_int_equal(gsi_derivation_type(derivation, 0), GSI_TYPE_NONE);
    assert_int_equal(gsi_derivation_type(derivation, 1), GSI_TYPE_S);
    assert_string_equal(gsi_derivation_condition(derivation, 1)->attribute, "t");
    assert_null(gsi_derivation_condition(derivation, 2));
    gsi_buf_free(&out);
    gsi_derivation_free(derivation);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(templates_join_text_and_attributes),
        cmocka_unit_test(one_attribute_keeps_its_type),
        cmocka_unit_test(no_value_is_due_without_usable_inputs),
        cmocka_unit_test(only_overwrite_replaces_or_removes),
        cmocka_unit_test(another_spelling_is_no_difference),
        cmocka_unit_test(conditions_choose_the_items),
        cmocka_unit_test(an_update_guards_all_that_it_read),
        cmocka_unit_test(paths_reach_into_maps_and_lists),
        cmocka_unit_test(an_update_guards_a_path_and_the_names_that_would_win),
        cmocka_unit_test(an_attribute_of_exactly_that_name_wins),
        cmocka_unit_test(an_unfit_item_is_left_as_it_is),
        cmocka_unit_test(groups_must_agree),
        cmocka_unit_test(a_rename_loses_nothing),
        cmocka_unit_test(a_removal_waits_for_a_rule_to_use_the_value),
        cmocka_unit_test(a_removal_in_another_group_makes_no_rename),
        cmocka_unit_test(rules_read_the_item_as_it_was),
        cmocka_unit_test(bad_rules_are_refused_with_the_cause),
        cmocka_unit_test(limits_are_stated),
        cmocka_unit_test(a_derivation_describes_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
