/* The parts of the model that a seed reaches only by chance, or not until add-gsi makes use of them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "check/verdict.h"
#include "core/dice.h"
#include "service/habits.h"
#include "service/service.h"
#include "service/stream.h"

#define ARN(table) "arn:aws:dynamodb:" REGION ":" ACCOUNT ":table/" table
#define PROBE_CONDITION "'ConditionExpression':'attribute_exists(#k) AND attribute_not_exists(#k)'"
#define DENIED "AccessDeniedException"
#define OPEN "ConditionalCheckFailedException"

static struct gsi_span answer;

/* Gives the error's type, or "". In `body`, ' stands for " and ` for '. */
static const char *send_as(enum author author, const char *agent, const char *operation, const char *body)
{
    char *json = (char *)requote(body);
    for (char *at = json; (at = strchr(at, '`'));)
        *at = '\'';
    struct request request = {operation, gsi_span_of(json), {author, .sent = now()}, agent};
    service_handle(&request);
    answer = keep_buf(&request.reply);
    return request.error ? request.error : "";
}

static const char *ask(const char *operation, const char *body)
{
    return send_as(BY_OWNER, "sdk", operation, body);
}

static void assert_answer_has(const char *text)
{
    if (!strstr(answer.data, requote(text)))
        fail_msg("%s is not in %s", text, answer.data);
}

/* A policy, as a JSON string, that denies DeleteItem under this condition. */
static const char *denying(const char *condition)
{
    const char *plain =
        format("{'Version':'2012-10-17','Statement':[{'Sid':'Fence','Effect':'Deny','Principal':'*',"
               "'Action':['dynamodb:DeleteItem'],'Resource':'*','Condition':{%s}}]}",
               condition);
    char *escaped = keep(2 * strlen(plain) + 1), *out = escaped;
    for (; *plain; *out++ = *plain++)
        if (*plain == '\'')
            *out++ = '\\';
    return format("'%s'", escaped);
}

static void create(const char *table, const char *more)
{
    assert_string_equal(
        "", ask("CreateTable", format("{'TableName':'%s','BillingMode':'PAY_PER_REQUEST',"
                                      "'KeySchema':[{'AttributeName':'k','KeyType':'HASH'}],"
                                      "'AttributeDefinitions':[{'AttributeName':'k','AttributeType':'S'}]%s}",
                                      table, more)));
    pass_time(MS);
}

static void create_denying(const char *table, const char *condition)
{
    create(table, format(",'ResourcePolicy':%s", denying(condition)));
}

static const char *probe_as(enum author author, const char *agent, const char *table)
{
    return send_as(author, agent, "DeleteItem",
                   format("{'TableName':'%s','Key':{'k':{'S':'a'}}," PROBE_CONDITION
                          ",'ExpressionAttributeNames':{'#k':'k'}}",
                          table));
}

static const char *probe(const char *table)
{
    return probe_as(BY_APPLICATION, "sdk", table);
}

static int count_denials(const char *table)
{
    int count = 0;
    for (int i = 0; i < 100; i++)
        count += same(probe(table), DENIED);
    return count;
}

static const char *put_policy(const char *policy, const char *revision)
{
    return ask("PutResourcePolicy",
               format("{'ResourceArn':'" ARN("changed") "','Policy':%s,'ExpectedRevisionId':'%s'}", policy,
                      revision));
}

static void a_policy_given_at_creation_holds_at_once(void **state)
{
    (void)state;
    create_denying("fenced",
                   "'Null':{'aws:UserAgent':'false'},'StringNotLike':{'aws:UserAgent':'* token/1*'}");
    assert_string_equal(DENIED, probe("fenced"));
    assert_answer_has("dynamodb:DeleteItem on resource: " ARN(
        "fenced") " with an explicit deny in a resource-based policy");
    assert_string_equal(OPEN, probe_as(BY_TOOL, "add-gsi/1 token/1", "fenced"));
    assert_string_equal(OPEN, probe_as(BY_APPLICATION, NULL, "fenced"));
    assert_string_equal("", ask("PutItem", "{'TableName':'fenced','Item':{'k':{'S':'a'}}}"));
    assert_string_equal(OPEN, probe_as(BY_APPLICATION, NULL, "fenced"));
    assert_string_equal("", ask("GetResourcePolicy", "{'ResourceArn':'" ARN("fenced") "'}"));
    assert_answer_has("{\\'Action\\':\\'dynamodb:DeleteItem\\',");

    create_denying("exempting", "'ArnNotLike':{'aws:PrincipalArn':['arn:aws:iam::*:role/stranger','arn:x']}");
    assert_string_equal(DENIED, probe("exempting"));
    assert_string_equal(OPEN, probe_as(BY_STRANGER, "sdk", "exempting"));
}

static void a_timed_statement_has_blurred_edges(void **state)
{
    (void)state;
    habits.policy_blur = LONGEST_POLICY_BLUR;
    pass_time(FIRST_MOMENT + DAY - MINUTE - now());
    create_denying("timed", "'DateGreaterThanEquals':{'aws:CurrentTime':'2027-01-17T00:00:00Z'},"
                            "'DateLessThan':{'aws:CurrentTime':'2027-01-17T00:01:00Z'}");
    pass_time(MINUTE - SECOND);
    assert_int_equal(0, count_denials("timed"));
    for (int denials = 100; denials >= 0; denials -= 100) {
        pass_time(2 * SECOND);
        assert_in_range(count_denials("timed"), 1, 99);
        pass_time(2 * SECOND);
        assert_int_equal(denials, count_denials("timed"));
        pass_time(MINUTE - 4 * SECOND);
    }
}

static void a_change_of_policy_takes_its_time(void **state)
{
    (void)state;
    static const char about[] = "{'ResourceArn':'" ARN("changed") "'}";
    const char *fence = denying(""), *other = denying("'Null':{'aws:UserAgent':'true'}");
    habits.policy_lag = LONGEST_POLICY_LAG;
    create("changed", "");
    assert_string_equal("PolicyNotFoundException", put_policy(fence, "1"));
    assert_string_equal("", put_policy(fence, "NO_POLICY"));
    const char *revision = wire_text(answer, "RevisionId");
    assert_string_equal("PolicyNotFoundException", put_policy(other, "NO_POLICY"));
    assert_string_equal("PolicyNotFoundException", ask("GetResourcePolicy", about));
    assert_string_equal("ResourceInUseException", put_policy(other, revision));
    assert_int_equal(0, count_denials("changed"));
    pass_time(14 * SECOND);
    assert_string_equal("ThrottlingException", put_policy(other, revision));
    assert_string_equal("", put_policy(fence, revision));
    assert_string_equal("", ask("GetResourcePolicy", about));
    assert_string_equal(revision, wire_text(answer, "RevisionId"));
    pass_time(LONGEST_POLICY_LAG - 14 * SECOND);
    assert_int_equal(100, count_denials("changed"));

    assert_string_equal("", ask("DeleteResourcePolicy", about));
    assert_int_equal(100, count_denials("changed"));
    pass_time(LONGEST_POLICY_LAG);
    assert_int_equal(0, count_denials("changed"));
    assert_string_equal("", ask("DeleteResourcePolicy", about));
    assert_string_equal("ValidationException",
                        put_policy(denying("'Bool':{'aws:SecureTransport':'true'}"), ""));
    assert_string_equal("not_modelled", verdict->entries[0].name);
}

static void an_update_statement_needs_its_item_and_its_conditions(void **state)
{
    (void)state;
    static const char *const cases[][3] = {{"absent", "1", "ConditionalCheckFailed"},
                                           {"here", "2", "ConditionalCheckFailed"},
                                           {"here", "1", ""},
                                           {"here", "1", "ConditionalCheckFailed"}};
    create("updated", "");
    ask("PutItem", "{'TableName':'updated','Item':{'k':{'S':'here'},'a':{'N':'1'},'b':{'N':'1'}}}");
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        ask("BatchExecuteStatement",
            format("{'Statements':[{'Statement':'UPDATE \\'updated\\' SET \\'g\\'=? REMOVE \\'b\\' "
                   "WHERE \\'k\\'=? AND \\'a\\'=? AND \\'g\\' IS MISSING',"
                   "'Parameters':[{'S':'new'},{'S':'%s'},{'N':'%s'}]}]}",
                   cases[i][0], cases[i][1]));
        struct walk response = walk_of(wire_at(answer, "Responses"));
        assert_true(walk_next(&response));
        assert_string_equal(cases[i][2], wire_text(response.value, "Error.Code"));
    }
    ask("GetItem", "{'TableName':'updated','Key':{'k':{'S':'here'}}}");
    assert_string_equal("new", wire_text(answer, "Item.g.S"));
    assert_int_equal(0, wire_at(answer, "Item.b").size);
}

static void each_insert_succeeds_or_fails_by_itself(void **state)
{
    (void)state;
#define INSERT(key) \
    "{'Statement':'INSERT INTO \\'inserted\\' VALUE {`k`:?,`it``s`:?}','Parameters':[" key ",{'N':'1'}]}"
    create("inserted", "");
    ask("PutItem", "{'TableName':'inserted','Item':{'k':{'S':'old'}}}");
    assert_string_equal("", ask("BatchExecuteStatement", "{'Statements':[" INSERT("{'S':'old'}") "," INSERT(
                                                             "{'N':'1'}") "," INSERT("{'S':'new'}") "]}"));
    struct walk response = walk_of(wire_at(answer, "Responses"));
    static const char *const codes[] = {"DuplicateItem", "ValidationError", ""};
    for (size_t i = 0; i < GSI_COUNT(codes); i++) {
        assert_true(walk_next(&response));
        assert_string_equal(codes[i], wire_text(response.value, "Error.Code"));
    }
    ask("GetItem", "{'TableName':'inserted','Key':{'k':{'S':'new'}}}");
    assert_int_equal(1, wire_integer(answer, "Item.it's.N"));
    ask("GetItem", "{'TableName':'inserted','Key':{'k':{'S':'old'}}}");
    assert_answer_has("{'Item':{'k':{'S':'old'}}}");
}

static const char *get_records(const char *iterator)
{
    return ask("GetRecords", format("{'ShardIterator':'%s'}", iterator));
}

static void iterators_expire_and_records_are_trimmed(void **state)
{
    (void)state;
    create("streamed", ",'StreamSpecification':{'StreamEnabled':true,'StreamViewType':'OLD_IMAGE'}");
    ask("PutItem", "{'TableName':'streamed','Item':{'k':{'S':'a'},'v':{'N':'1'}}}");
    ask("DeleteItem", "{'TableName':'streamed','Key':{'k':{'S':'a'}}}");
    const struct stream *stream = table_find("streamed")->stream;
    ask("DescribeStream", format("{'StreamArn':'%s'}", stream->arn));
    struct walk shard = walk_of(wire_at(answer, "StreamDescription.Shards"));
    assert_true(walk_next(&shard));
    const char *from_the_start = format(
        "{'StreamArn':'%s','ShardId':'%s','ShardIteratorType':'AT_SEQUENCE_NUMBER','SequenceNumber':'%s'}",
        stream->arn, wire_text(shard.value, "ShardId"),
        wire_text(shard.value, "SequenceNumberRange.StartingSequenceNumber"));
    assert_string_equal("", ask("GetShardIterator", from_the_start));
    const char *iterator = wire_text(answer, "ShardIterator");
    assert_string_equal("", get_records(iterator));
    assert_answer_has("'OldImage':{'k':{'S':'a'},'v':{'N':'1'}}");
    assert_null(strstr(answer.data, "NewImage"));
    pass_time(16 * MINUTE);
    assert_string_equal("ExpiredIteratorException", get_records(iterator));
    pass_time(DAY);
    assert_string_equal("TrimmedDataAccessException", ask("GetShardIterator", from_the_start));
    pass_time(4 * HOUR);
    assert_string_equal("ResourceNotFoundException", ask("GetShardIterator", from_the_start));
}

int main(void)
{
    static struct verdict own;
    verdict = &own;
    dice_seed(1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_policy_given_at_creation_holds_at_once),
        cmocka_unit_test(a_timed_statement_has_blurred_edges),
        cmocka_unit_test(a_change_of_policy_takes_its_time),
        cmocka_unit_test(each_insert_succeeds_or_fails_by_itself),
        cmocka_unit_test(an_update_statement_needs_its_item_and_its_conditions),
        cmocka_unit_test(iterators_expire_and_records_are_trimmed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
