/* The statement for an insert or an update, the verdicts in a batch's reply, and whose fault an error is. */
#include "unit.h"

#include <stdio.h>

#include "base/json.h"
#include "dataio/item_fault.h"
#include "dataio/statement.h"
#include "quotes.h"

static bool add_insert(struct gsi_buf *body, const char *table, const char *text, struct gsi_buf *scratch)
{
    struct gsi_skimmer *skimmer = gsi_skimmer_new(false);
    struct gsi_item item;
    assert_true(gsi_skim_text(skimmer, gsi_span_of(text), &item));
    bool added = gsi_statement_add_insert(body, table, item.json, item.layout, scratch);
    gsi_skimmer_free(skimmer);
    return added;
}

/* A new value, or NULL if the item needs PutItem. */
static json_t *statement_for(const char *item)
{
    struct gsi_buf body = {0};
    struct gsi_buf scratch = {0};
    bool added = add_insert(&body, "my.table", item, &scratch);
    json_t *statement = gsi_json_parse(gsi_buf_span(&body));
    assert_true(added ? statement != NULL : body.size == 0);
    gsi_buf_free(&body);
    gsi_buf_free(&scratch);
    return statement;
}

static void values_pass_byte_for_byte(void **state)
{
    (void)state;
    static const char item[] =
        "{\"pk\":{\"S\":\"a\\\\\"}, \"m\" : { \"M\":{\"}\\\"\":{\"L\":[{\"S\":\"{\\u0000\"}]}} } ,"
        "\"n\":{\"N\":\"1.500\"},\"e\":{\"M\":{}}}";
    struct gsi_buf body = {0};
    struct gsi_buf scratch = {0};
    assert_true(add_insert(&body, "t", item, &scratch));
    assert_string_equal(
        gsi_buf_text(&body),
        "{\"Parameters\":[{\"S\":\"a\\\\\"},{ \"M\":{\"}\\\"\":{\"L\":[{\"S\":\"{\\u0000\"}]}} },"
        "{\"N\":\"1.500\"},{\"M\":{}}],"
        "\"Statement\":\"INSERT INTO \\\"t\\\" VALUE {'pk':?,'m':?,'n':?,'e':?}\"}");
    gsi_buf_free(&body);
    gsi_buf_free(&scratch);
}

static void names_stay_text(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"it's", "'it''s'"},
        {"''''''''''''", "''''''''''''''''''''''''''"},
        {"a':?,'b", "'a'':?,''b'"},
        {"say \\\"hi\\\"", "'say \"hi\"'"},
        {"a\\/b.c[0]", "'a/b.c[0]'"},
        {"caf\\u00e9 \xE2\x82\xAC", "'caf\xC3\xA9 \xE2\x82\xAC'"},
        {"a\\u0027b", NULL},
        {"a\\\\", NULL},
        {"a\\nb", NULL},
        {"a\\u0000b", NULL},
    };
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        char *item = gsi_format("{\"%s\":{\"NULL\":true}}", cases[i][0]);
        json_t *statement = statement_for(item);
        char *wanted =
            cases[i][1] ? gsi_format("INSERT INTO \"my.table\" VALUE {%s:?}", cases[i][1]) : gsi_strdup("");
        assert_string_equal(gsi_json_text(statement, "Statement"), wanted);
        json_decref(statement);
        free(wanted);
        free(item);
    }
}

static void a_statement_is_never_too_long(void **state)
{
    (void)state;
    size_t longest = 0;
    for (int length = 8140; length < 8180; length++) {
        char *item = gsi_format("{\"%0*d\":{\"NULL\":true}}", length, 0);
        json_t *statement = statement_for(item);
        longest = GSI_MAX(longest, strlen(gsi_json_text(statement, "Statement")));
        json_decref(statement);
        free(item);
    }
    assert_in_range(longest, 8188, 8192);
}

/* `expected` is "" if the update needs UpdateItem. */
static void check_update(const char *attributes, const char *expected)
{
    char *whole = gsi_format("[{'pk':{'S':'p'},'s.k':{'N':'1'}},{%s}]", attributes);
    char *text = with_quotes(whole);
    char *wanted = with_quotes(expected);
    struct gsi_update update;
    struct gsi_buf body = {0};
    struct gsi_buf scratch = {0};
    gsi_update_read(gsi_span_of(text), &update);
    gsi_buf_add_text(&body, "[");
    assert_int_equal(gsi_statement_add_update(&body, "t", &update, &scratch), *expected != '\0');
    assert_string_equal(gsi_buf_text(&body) + 1, wanted);
    gsi_buf_free(&body);
    gsi_buf_free(&scratch);
    free(wanted);
    free(text);
    free(whole);
}

static void an_update_keeps_every_condition(void **state)
{
    (void)state;
    check_update("'g':[null,{'S':'new'}],'a?':[{'BOOL':true}],'b[0]':[null],'h':[{'B':'AA=='},null]",
                 "{'Parameters':[{'S':'new'},{'S':'p'},{'N':'1'},{'BOOL':true},{'B':'AA=='}],'Statement':'"
                 "UPDATE \\'t\\' SET \\'g\\'=? REMOVE \\'h\\' WHERE \\'pk\\'=? AND \\'s.k\\'=? "
                 "AND \\'g\\' IS MISSING AND \\'a?\\'=? AND \\'b[0]\\' IS MISSING AND \\'h\\'=?'}");
    check_update("'g':[null,{'S':'new'}],'m':[{'M':{}},[['a b',10,{'S':'x'}],['c',{'N':'2'}]]]",
                 "{'Parameters':[{'S':'new'},{'S':'p'},{'N':'1'},{'S':'x'},{'N':'2'}],'Statement':'"
                 "UPDATE \\'t\\' SET \\'g\\'=? WHERE \\'pk\\'=? AND \\'s.k\\'=? AND \\'g\\' IS MISSING "
                 "AND \\'m\\'.\\'a b\\'[10]=? AND \\'m\\'.\\'c\\'=?'}");
}

static void an_update_that_a_statement_might_misread_has_none(void **state)
{
    (void)state;
    check_update("'say \\'hi':[null,{'S':'new'}]", "");
    check_update("'say \\u0022hi':[null,{'S':'new'}]", "");
    check_update("'a\\\\':[null,{'S':'new'}]", "");
    check_update("'a\\nb':[null,{'S':'new'}]", "");
    check_update("'g':[{'NULL':true},{'S':'new'}]", "");
    check_update("'g':[{'SS':['a']},null]", "");
    check_update("'g':[null,{'S':'new'}],'m':[{'M':{}},[['say \\'hi',{'S':'x'}]]]", "");
    check_update("'g':[null,{'S':'new'}],'m':[{'M':{}},[['a',{'NULL':true}]]]", "");
    char *too_long = gsi_format("'%0*d':[null,{'S':'new'}]", 4096, 0);
    check_update(too_long, "");
    free(too_long);
}

static void an_arn_cannot_be_named(void **state)
{
    (void)state;
    assert_true(gsi_statement_can_name("Orders_v2.eu-1"));
    assert_false(gsi_statement_can_name("arn:aws:dynamodb:us-east-1:999988887777:table/orders"));
    assert_false(gsi_statement_can_name("a\"b"));
}

static void each_error_code_has_a_verdict(void **state)
{
    (void)state;
    static const char *const codes[] = {"DuplicateItem",          "ProvisionedThroughputExceeded",
                                        "ThrottlingError",        "RequestLimitExceeded",
                                        "TransactionConflict",    "InternalServerError",
                                        "AccessDenied",           "ValidationError",
                                        "ResourceNotFound",       "ItemCollectionSizeLimitExceeded",
                                        "ConditionalCheckFailed", "SomethingNew"};
    struct gsi_buf text = {0};
    gsi_buf_add_text(&text, "[");
    for (size_t i = 0; i < GSI_COUNT(codes); i++)
        gsi_buf_printf(&text, "{\"Error\":{\"Message\":\"m\",\"Code\":\"%s\"}},", codes[i]);
    gsi_buf_add_text(&text, "{\"Error\":{}},{\"TableName\":\"t\",\"Error\":null}]");
    for (unsigned count = 13; count <= 15; count++) {
        struct gsi_reader reader = gsi_reader_of(gsi_buf_span(&text));
        struct gsi_batch_failures failures = {0};
        gsi_statement_read_responses(&reader, count, &failures);
        assert_int_equal(gsi_reader_finish(&reader), count == 14);
        assert_int_equal(failures.condition_failed, 0x401);
        assert_int_equal(failures.refused, 0x1E);
        assert_int_equal(failures.doubtful, 0x20);
        assert_int_equal(failures.denied, 0x40);
        assert_int_equal(failures.unexplained, 0x1BE0);
    }
    gsi_buf_free(&text);
}

static void a_failure_between_successes_is_seen(void **state)
{
    (void)state;
    char *text =
        with_quotes("[{'TableName':'t'},{'TableName':'t'},{'TableName':'t','Error':{'Code':'DuplicateItem'}},"
                    "{'TableName':'t','Error':{'Code':'DuplicateItem'}},{'TableName':'t'},{}]");
    struct gsi_reader reader = gsi_reader_of(gsi_span_of(text));
    struct gsi_batch_failures failures = {0};
    gsi_statement_read_responses(&reader, 6, &failures);
    assert_true(gsi_reader_finish(&reader));
    assert_int_equal(failures.condition_failed, 0xC);
    free(text);
}

static struct gsi_error invalid(const char *message)
{
    struct gsi_error error = {0};
    gsi_fail(&error, GSI_E_SERVICE, "PutItem: ValidationException: %s", message);
    (void)snprintf(error.aws_type, sizeof error.aws_type, "ValidationException");
    gsi_error_drop_quoted_request(&error);
    return error;
}

static void only_known_errors_blame_an_item(void **state)
{
    (void)state;
    static const char *const of_items[] = {
        "Item size has exceeded the maximum allowed size",
        "One or more parameter values were invalid: Type mismatch for Index Key c Expected: S Actual: N",
        "One or more parameter values were invalid: Size limit exceeded for Index Key c Actual Size: 3000",
        "The AttributeValue for a key attribute cannot contain an empty binary value. IndexName: i",
        "One or more parameter values were invalid: Input collection [secret, secret] contains duplicates.",
        "The parameter cannot be converted to a numeric value: secret"};
    static const char *const of_others[] = {
        "KMS key disabled error: DisabledException: the key is disabled.",
        "Value 'INDEXES' at 'returnConsumedCapacity' failed to satisfy constraint",
        "Invalid TableArn: Invalid ResourceArn provided as input",
        "The provided key element does not match the schema",
        "Value '{note=Item size has exceeded}' at 'requestItems' failed to satisfy constraint",
        ""};
    for (size_t i = 0; i < GSI_COUNT(of_items); i++) {
        struct gsi_error error = invalid(of_items[i]);
        assert_non_null(gsi_item_fault(&error));
        assert_null(strstr(gsi_item_fault(&error), "secret"));
    }
    for (size_t i = 0; i < GSI_COUNT(of_others); i++) {
        struct gsi_error error = invalid(of_others[i]);
        assert_null(gsi_item_fault(&error));
    }
}

static void a_quoted_request_is_dropped(void **state)
{
    (void)state;
    assert_string_equal(
        invalid(
            "1 error: Value '{a=secret' at 'x' failed to satisfy secret}' at 'items' failed to satisfy it")
            .message,
        "PutItem: ValidationException: 1 error: Value at 'items' failed to satisfy it");
    assert_string_equal(invalid("1 error: Value '{a=secret, cut sh").message,
                        "PutItem: ValidationException: 1 error: Value");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_pass_byte_for_byte),
        cmocka_unit_test(names_stay_text),
        cmocka_unit_test(a_statement_is_never_too_long),
        cmocka_unit_test(an_arn_cannot_be_named),
        cmocka_unit_test(each_error_code_has_a_verdict),
        cmocka_unit_test(only_known_errors_blame_an_item),
        cmocka_unit_test(a_quoted_request_is_dropped),
        cmocka_unit_test(a_failure_between_successes_is_seen),
        cmocka_unit_test(an_update_keeps_every_condition),
        cmocka_unit_test(an_update_that_a_statement_might_misread_has_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
