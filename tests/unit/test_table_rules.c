/* The pure parts of the control plane: what a refusal means, policies, and comparing settings. */
#include "unit.h"

#include <stdio.h>

#include "table/policy.h"
#include "table/refusal.h"
#include "table/scaling.h"

#define ARN "arn:aws:dynamodb:us-east-1:111122223333:table/"

static struct gsi_error refusal(const char *type, const char *message)
{
    struct gsi_error error = {.code = GSI_E_SERVICE, .http_status = 400};
    (void)snprintf(error.aws_type, sizeof error.aws_type, "%s", type);
    (void)snprintf(error.message, sizeof error.message, "UpdateTable: %s: %s", type, message);
    return error;
}

static json_t *parse(const char *text)
{
    json_t *value = gsi_json_parse(gsi_span_of(text));
    assert_non_null(value);
    return value;
}

static void refusals_are_told_apart_by_message(void **state)
{
    (void)state;
    enum meaning { FINAL, TEMPORARY, REPEAT, UNSUPPORTED };
    static const struct {
        const char *type;
        const char *message;
        enum meaning meaning;
    } cases[] = {
        {"LimitExceededException", "Only 1 online index can be created or deleted simultaneously", TEMPORARY},
        {"LimitExceededException", "Too many operations for a given subscriber", TEMPORARY},
        {"LimitExceededException", "Number of global secondary indexes exceeds per-table limit of 20", FINAL},
        {"LimitExceededException", "Next decrease can be made at Friday", FINAL},
        {"ResourceInUseException", "Index creation is in resource allocation phase", TEMPORARY},
        {"ResourceInUseException", "", TEMPORARY},
        {"ResourceInUseException", "Table already exists: orders", REPEAT},
        {"ResourceInUseException", "Cannot enable stream", FINAL},
        {"ContinuousBackupsUnavailableException", "Backups are being enabled", TEMPORARY},
        {"ValidationException", "Attempting to create an index which already exists", REPEAT},
        {"ValidationException", "The provisioned throughput for the table will not change", REPEAT},
        {"ValidationException", "TimeToLive is already enabled", REPEAT},
        {"ValidationException", "Time to live has been modified multiple times", FINAL},
        {"ValidationException", "Adding an index is not supported", UNSUPPORTED},
        {"ValidationException", "This table class is not supported", FINAL},
        {"ValidationException", "Invalid projection for index unsupported-devices", FINAL},
        {"LimitExceededException", "Too many indexes on sold_simultaneously", FINAL},
        {"ValidationException", "Table orders is in UPDATING state", TEMPORARY},
        {"ValidationException", "Index changes are not allowed while the replica is being added.", TEMPORARY},
        {"UnknownOperationException", "", UNSUPPORTED},
        {"ThrottlingException", "Index operations are not supported at this rate", FINAL},
        {"AccessDeniedException", "not authorized to perform dynamodb:UpdateTable", FINAL},
    };
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        struct gsi_error error = refusal(cases[i].type, cases[i].message);
        assert_int_equal(gsi_refusal_is_temporary(&error), cases[i].meaning == TEMPORARY);
        assert_int_equal(gsi_refusal_is_repeat(&error), cases[i].meaning == REPEAT);
        assert_int_equal(gsi_refusal_rules_out_index_changes(&error, NULL), cases[i].meaning == UNSUPPORTED);
    }
}

static void a_name_that_the_message_repeats_does_not_count(void **state)
{
    (void)state;
    json_t *request =
        parse("{\"IndexName\":\"unsupported\",\"Keys\":[\"not supported\",\"a.unsupported\",\"\",\" \"]}");
    struct gsi_error error =
        refusal("ValidationException", "Bad index unsupported: [not supported, a.unsupported]");
    assert_false(gsi_refusal_rules_out_index_changes(&error, request));
    error = refusal("ValidationException", "Adding the index unsupported is not implemented");
    assert_true(gsi_refusal_rules_out_index_changes(&error, request));
    json_decref(request);
}

static void success_is_no_refusal(void **state)
{
    (void)state;
    struct gsi_error none = {0};
    assert_false(gsi_refusal_is_temporary(&none) || gsi_refusal_is_repeat(&none) ||
                 gsi_refusal_is_denial(&none) || gsi_refusal_is_unknown_operation(&none) ||
                 gsi_refusal_rules_out_index_changes(&none, NULL));
}

static void only_the_sources_arns_are_rewritten(void **state)
{
    (void)state;
    static const struct {
        const char *before;
        const char *after; /* NULL: unchanged */
    } cases[] = {
        {ARN "orders", ARN "next"},
        {ARN "orders/index/*", ARN "next/index/*"},
        {ARN "orders/index/orders", ARN "next/index/orders"},
        {ARN "orders*", ARN "next*"},
        {ARN "ord*", ARN "next*"},
        {"arn:aws:dynamodb:*:*:table/orders", "arn:aws:dynamodb:*:*:table/next"},
        {ARN "*"},
        {ARN "*/index/*"},
        {ARN "orders-archive"},
        {ARN "order"},
        {ARN},
        {"arn:aws:dynamodb:us-east-1:999999999999:table/orders"},
        {"arn:aws:glue:us-east-1:111122223333:table/orders"},
        {"arn:aws:iam::111122223333:role/orders"},
        {"see :table/orders"},
    };
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        json_t *policy = json_pack("{s:[{s:[s]}]}", "Statement", "Resource", cases[i].before);
        json_t *expected = json_pack("{s:[{s:[s]}]}", "Statement", "Resource",
                                     cases[i].after ? cases[i].after : cases[i].before);
        gsi_policy_retarget(policy, ARN "orders", ARN "next");
        if (!json_equal(policy, expected))
            fail_msg("%s was rewritten wrongly", cases[i].before);
        json_decref(policy);
        json_decref(expected);
    }
}

static void a_policy_follows_its_table_to_another_account(void **state)
{
    (void)state;
#define THERE "arn:aws:dynamodb:eu-west-1:444455556666:table/"
    static const char *const cases[][2] = {
        {ARN "orders/index/*", THERE "orders/index/*"},
        {ARN "*", THERE "*"},
        {"arn:aws:dynamodb:*:*:table/orders", "arn:aws:dynamodb:*:*:table/orders"},
        {"arn:aws:dynamodb:us-*:*:table/ord*", THERE "orders*"},
        {"arn:aws:dynamodb:us-east-1:*", THERE "orders*"},
        {ARN "others", ARN "others"},
        {"arn:aws:iam::111122223333:root", "arn:aws:iam::111122223333:root"},
    };
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        json_t *resource = json_string(cases[i][0]);
        gsi_policy_retarget(resource, ARN "orders", THERE "orders");
        assert_string_equal(json_string_value(resource), cases[i][1]);
        json_decref(resource);
    }
}

static void a_policy_is_recognised_as_the_service_respells_it(void **state)
{
    (void)state;
    json_t *sent = parse("{\"Statement\":{\"Action\":[\"a\",\"b\"],\"Resource\":[\"r\"]}}");
    json_t *same =
        parse("{\"Statement\":[{\"Sid\":\"other\"},{\"Resource\":\"r\",\"Action\":[\"b\",\"a\"]}]}");
    json_t *wider = parse("{\"Statement\":[{\"Resource\":\"r\",\"Action\":[\"b\",\"a\",\"c\"]}]}");
    assert_true(gsi_policy_covers(same, sent));
    assert_false(gsi_policy_covers(sent, same) || gsi_policy_covers(wider, sent) ||
                 gsi_policy_covers(NULL, sent));
    json_decref(sent);
    json_decref(same);
    json_decref(wider);
}

static void a_target_may_have_more_but_not_less(void **state)
{
    (void)state;
    static const struct {
        const char *present;
        const char *wanted;
        bool covers;
    } cases[] = {
        {"{\"a\":\"1\",\"b\":\"2\"}", "{\"a\":\"1\"}", true},
        {"{\"a\":\"1\"}", "{\"a\":\"1\",\"b\":\"2\"}", false},
        {"{\"a\":{\"target\":70}}", "{\"a\":{\"target\":70.0}}", true},
        {"{}", "{\"table\":{}}", false},
        {"7", "35", false},
    };
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        json_t *present = parse(cases[i].present);
        json_t *wanted = parse(cases[i].wanted);
        assert_int_equal(gsi_setting_covers(present, wanted), cases[i].covers);
        assert_false(gsi_setting_covers(NULL, wanted));
        json_decref(present);
        json_decref(wanted);
    }
}

static void scaling_of_a_similar_name_is_ignored(void **state)
{
    (void)state;
    struct gsi_table table = {.name = "orders"};
    json_t *replies = json_array();
    static const char *const ids[] = {"table/orders", "table/orders/index/a", "table/orders_v2", "table/ord"};
    for (size_t i = 0; i < GSI_COUNT(ids); i++)
        json_array_append_new(replies, json_pack("{s:[{s:s, s:s, s:i}]}", "ScalableTargets", "ResourceId",
                                                 ids[i], "ScalableDimension",
                                                 "dynamodb:table:WriteCapacityUnits", "MinCapacity", (int)i));
    json_t *value =
        gsi_scaling_value(&(struct gsi_setting_reading){.table = &table, .calls.replies = replies});
    json_t *expected = parse("{\"table\":{\"write\":{\"target\":{\"MinCapacity\":0}}},"
                             "\"index/a\":{\"write\":{\"target\":{\"MinCapacity\":1}}}}");
    assert_true(json_equal(value, expected));
    json_decref(value);
    json_decref(expected);
    json_decref(replies);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refusals_are_told_apart_by_message),
        cmocka_unit_test(a_name_that_the_message_repeats_does_not_count),
        cmocka_unit_test(success_is_no_refusal),
        cmocka_unit_test(only_the_sources_arns_are_rewritten),
        cmocka_unit_test(a_policy_follows_its_table_to_another_account),
        cmocka_unit_test(a_policy_is_recognised_as_the_service_respells_it),
        cmocka_unit_test(a_target_may_have_more_but_not_less),
        cmocka_unit_test(scaling_of_a_similar_name_is_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
