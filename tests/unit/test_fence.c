/* Fences in policy documents: what they say, and what they leave of other people's statements. */
#include "quotes.h"
#include "table/fence.h"
#include "unit.h"

#define ARN "arn:aws:dynamodb:us-east-1:123456789012:table/orders"
#define READERS "{'Sid':'Readers','Effect':'Allow','Principal':{'AWS':'1'},'Action':'dynamodb:GetItem'}"
#define NAMELESS "{'Effect':'Deny','Principal':'*','Action':'dynamodb:DeleteTable'}"

enum { FALLS_S = 1800000000, LAPSES_S = FALLS_S + 660 };

static struct gsi_fence fence_of(enum gsi_fence_kind kind)
{
    return (struct gsi_fence){kind, "0123abcd", FALLS_S, LAPSES_S};
}

static json_t *parsed(const char *text)
{
    char *json = with_quotes(text);
    json_t *document = gsi_json_parse(gsi_span_of(json));
    assert_non_null(document);
    free(json);
    return document;
}

static json_t *fenced(const json_t *policy, enum gsi_fence_kind kind)
{
    struct gsi_fence fence = fence_of(kind);
    return gsi_fence_put(policy, &fence, ARN, NULL);
}

static json_t *statement_at(const json_t *policy, size_t index)
{
    return json_array_get(json_object_get(policy, "Statement"), index);
}

/* Takes the reference to `actual`. */
static void assert_json(json_t *actual, const char *expected)
{
    json_t *wanted = parsed(expected);
    char *texts[] = {json_dumps(actual, JSON_SORT_KEYS), json_dumps(wanted, JSON_SORT_KEYS)};
    assert_non_null(texts[0]);
    assert_string_equal(texts[0], texts[1]);
    free(texts[0]);
    free(texts[1]);
    json_decref(wanted);
    json_decref(actual);
}

static void a_closed_table_denies_every_write_to_all_but_the_token_and_replication(void **unused)
{
    (void)unused;
    assert_json(
        fenced(NULL, GSI_FENCE_CLOSED),
        "{'Version':'2012-10-17','Statement':[{'Sid':'AddGsiClosed0123abcd','Effect':'Deny','Principal':'*',"
        "'Action':['dynamodb:PutItem','dynamodb:UpdateItem','dynamodb:DeleteItem','dynamodb:BatchWriteItem',"
        "'dynamodb:PartiQLInsert','dynamodb:PartiQLUpdate','dynamodb:PartiQLDelete'],'Resource':'" ARN "',"
        "'Condition':{'ArnNotLike':{'aws:PrincipalArn':"
        "'arn:*:iam::*:role/aws-service-role/replication.dynamodb.amazonaws.com/*'},"
        "'Null':{'aws:UserAgent':'false'},'StringNotLike':{'aws:UserAgent':'*0123abcd*'}}}]}");
}

static void the_source_is_closed_for_exactly_the_time_that_the_target_is_open(void **unused)
{
    (void)unused;
    static const char from[] = "Condition.DateGreaterThanEquals.aws:CurrentTime";
    static const char until[] = "Condition.DateLessThan.aws:CurrentTime";
    static const char falls[] = "2027-01-15T08:00:00Z";
    static const char lapses[] = "2027-01-15T08:11:00Z";
    json_t *source = fenced(NULL, GSI_FENCE_CLOSING);
    json_t *target = fenced(NULL, GSI_FENCE_OPENING);
    assert_string_equal(gsi_json_text(statement_at(source, 0), from), falls);
    assert_string_equal(gsi_json_text(statement_at(source, 0), until), lapses);
    assert_null(statement_at(source, 1));
    assert_string_equal(gsi_json_text(statement_at(target, 0), from), "");
    assert_string_equal(gsi_json_text(statement_at(target, 0), until), falls);
    assert_string_equal(gsi_json_text(statement_at(target, 1), from), lapses);
    assert_string_equal(gsi_json_text(statement_at(target, 1), until), "");
    json_decref(source);
    json_decref(target);
}

static void the_sources_fences_exempt_no_token_and_retirement_has_no_end(void **unused)
{
    (void)unused;
    json_t *closing = fenced(NULL, GSI_FENCE_CLOSING);
    json_t *retired = fenced(NULL, GSI_FENCE_RETIRED);
    assert_null(gsi_json_at(statement_at(closing, 0), "Condition.StringNotLike"));
    assert_non_null(gsi_json_at(statement_at(closing, 0), "Condition.ArnNotLike"));
    assert_non_null(gsi_json_at(statement_at(retired, 0), "Condition.ArnNotLike"));
    assert_int_equal(json_object_size(gsi_json_at(statement_at(retired, 0), "Condition")), 1);
    json_decref(closing);
    json_decref(retired);
}

static void each_fence_replaces_any_other_and_is_told_from_it(void **unused)
{
    (void)unused;
    json_t *owners = parsed("{'Id':'p','Statement':[" READERS "," NAMELESS "]}");
    for (int first = GSI_FENCE_NONE; first <= GSI_FENCE_RETIRED; first++) {
        for (int second = GSI_FENCE_NONE; second <= GSI_FENCE_RETIRED; second++) {
            json_t *before = fenced(owners, first);
            json_t *after = fenced(before, second);
            struct gsi_fence fence = fence_of(second);
            assert_true(gsi_fence_is_in(after, &fence, ARN));
            assert_int_equal(gsi_fence_is_in(before, &fence, ARN), first == second);
            assert_json(gsi_fence_remove(after), "{'Id':'p','Statement':[" READERS "," NAMELESS "]}");
            json_decref(before);
            json_decref(after);
        }
    }
    json_decref(owners);
}

static void another_token_or_time_is_another_fence_and_so_is_half_of_one(void **unused)
{
    (void)unused;
    static const struct gsi_fence others[] = {{GSI_FENCE_OPENING, "ffff", FALLS_S, LAPSES_S},
                                              {GSI_FENCE_OPENING, "0123abcd", FALLS_S + 1, LAPSES_S},
                                              {GSI_FENCE_OPENING, "0123abcd", FALLS_S, LAPSES_S + 1}};
    struct gsi_fence fence = fence_of(GSI_FENCE_OPENING);
    json_t *policy = fenced(NULL, GSI_FENCE_OPENING);
    for (size_t i = 0; i < GSI_COUNT(others); i++)
        assert_false(gsi_fence_is_in(policy, &others[i], ARN));
    json_array_remove(json_object_get(policy, "Statement"), 1);
    assert_false(gsi_fence_is_in(policy, &fence, ARN) || gsi_fence_is_in(NULL, &fence, ARN));
    json_decref(policy);
}

static void an_edited_fence_is_none_but_is_still_removed(void **unused)
{
    (void)unused;
    static const char *const edits[] = {"{'Effect':'Allow'}", "{'Action':'dynamodb:PutItem'}",
                                        "{'Principal':{'AWS':'1'}}",
                                        "{'Resource':'arn:aws:dynamodb:*:*:table/other'}",
                                        "{'Condition':{'Bool':{'aws:SecureTransport':'false'}}}"};
    struct gsi_fence fence = fence_of(GSI_FENCE_CLOSED);
    for (size_t i = 0; i < GSI_COUNT(edits); i++) {
        json_t *policy = fenced(NULL, GSI_FENCE_CLOSED);
        json_object_update_new(statement_at(policy, 0), parsed(edits[i]));
        assert_false(gsi_fence_is_in(policy, &fence, ARN));
        assert_null(gsi_fence_remove(policy));
        json_decref(policy);
    }
}

static void a_policy_with_nothing_but_a_fence_goes_with_it(void **unused)
{
    (void)unused;
    json_t *policy = fenced(NULL, GSI_FENCE_OPENING);
    assert_null(gsi_fence_remove(policy));
    assert_null(gsi_fence_remove(NULL));
    json_decref(policy);
}

static void a_lone_statement_need_not_be_in_a_list(void **unused)
{
    (void)unused;
    json_t *owners = parsed("{'Statement':" READERS "}");
    json_t *policy = fenced(owners, GSI_FENCE_CLOSED);
    assert_json(gsi_fence_remove(policy), "{'Statement':[" READERS "]}");

    struct gsi_fence fence = fence_of(GSI_FENCE_CLOSED);
    json_object_set(owners, "Statement", statement_at(policy, 1));
    assert_true(gsi_fence_is_in(owners, &fence, ARN));
    json_decref(owners);
    json_decref(policy);
}

static void a_statement_that_is_merely_named_after_add_gsi_is_the_owners(void **unused)
{
    (void)unused;
    static const char text[] = "{'Statement':[{'Sid':'AddGsiAccess','Effect':'Allow'},"
                               "{'Sid':'AddGsiMayNotDelete','Effect':'Deny'}]}";
    json_t *owners = parsed(text);
    assert_true(gsi_fence_is_in(owners, &(struct gsi_fence){0}, ARN));
    assert_json(gsi_fence_remove(owners), text);
    json_decref(owners);
}

static void carried_statements_come_once_and_without_their_fence(void **unused)
{
    (void)unused;
    json_t *source = parsed("{'Statement':[" READERS "," NAMELESS "]}");
    json_t *carried = fenced(source, GSI_FENCE_RETIRED);
    json_t *target = parsed("{'Statement':[{'Sid':'Own'},{'Sid':'Readers','Effect':'Deny'}," NAMELESS "]}");
    assert_json(gsi_fence_put(target, &(struct gsi_fence){0}, ARN, carried),
                "{'Statement':[{'Sid':'Own'}," READERS "," NAMELESS "]}");
    json_decref(source);
    json_decref(carried);
    json_decref(target);
}

static void only_an_unconditional_denial_to_everyone_denies_all_writes(void **unused)
{
    (void)unused;
    static const struct {
        const char *change;
        bool denies;
    } cases[] = {
        {"{}", true},
        {"{'Principal':{'AWS':['1','*']}}", true},
        {"{'Action':['dynamodb:GetItem','DynamoDB:put*']}", true},
        {"{'Action':'*','Resource':['*']}", true},
        {"{'Effect':'Allow'}", false},
        {"{'Principal':{'AWS':'arn:aws:iam::123456789012:role/intern'}}", false},
        {"{'Action':'dynamodb:DeleteItem'}", false},
        {"{'Resource':'" ARN "/index/*'}", false},
        {"{'Condition':{'Bool':{'aws:SecureTransport':'false'}}}", false},
    };
    assert_false(gsi_policy_denies_all_writes(NULL, ARN));
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        json_t *policy = parsed("{'Statement':[" READERS ",{'Effect':'Deny','Principal':'*',"
                                "'Action':'dynamodb:PutItem','Resource':'" ARN "'}]}");
        json_object_update_new(statement_at(policy, 1), parsed(cases[i].change));
        assert_int_equal(gsi_policy_denies_all_writes(policy, ARN), cases[i].denies);
        json_decref(policy);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_closed_table_denies_every_write_to_all_but_the_token_and_replication),
        cmocka_unit_test(the_source_is_closed_for_exactly_the_time_that_the_target_is_open),
        cmocka_unit_test(the_sources_fences_exempt_no_token_and_retirement_has_no_end),
        cmocka_unit_test(each_fence_replaces_any_other_and_is_told_from_it),
        cmocka_unit_test(another_token_or_time_is_another_fence_and_so_is_half_of_one),
        cmocka_unit_test(an_edited_fence_is_none_but_is_still_removed),
        cmocka_unit_test(a_policy_with_nothing_but_a_fence_goes_with_it),
        cmocka_unit_test(a_lone_statement_need_not_be_in_a_list),
        cmocka_unit_test(a_statement_that_is_merely_named_after_add_gsi_is_the_owners),
        cmocka_unit_test(carried_statements_come_once_and_without_their_fence),
        cmocka_unit_test(only_an_unconditional_denial_to_everyone_denies_all_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
