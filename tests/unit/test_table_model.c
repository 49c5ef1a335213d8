/* From DescribeTable's reply to the model, and on to requests that the service accepts. */
#include "unit.h"

#include "schema/wire.h"

/* JSON with ' for ". */
static json_t *parse(const char *text)
{
    char *copy = gsi_strdup(text);
    for (char *at = strchr(copy, '\''); at; at = strchr(at, '\''))
        *at = '"';
    json_t *value = gsi_json_parse(gsi_span_of(copy));
    free(copy);
    assert_non_null(value);
    return value;
}

#define KEY "'KeySchema':[{'AttributeName':'pk','KeyType':'HASH'}]"
#define PK "{'AttributeName':'pk','AttributeType':'S'}"
#define A "{'AttributeName':'a','AttributeType':'N'}"
#define INDEX "'IndexName':'by-a','KeySchema':[{'AttributeName':'a','KeyType':'HASH'}]"
#define ALL "'Projection':{'ProjectionType':'ALL'}"
#define UNITS(n) "'ProvisionedThroughput':{'ReadCapacityUnits':" #n ",'WriteCapacityUnits':" #n "}"

/* The table "orders" with these members too. */
static struct gsi_table *describe(const char *members)
{
    json_t *description =
        parse("{'TableName':'orders','TableArn':'arn'," KEY ",'AttributeDefinitions':[" PK "," A "]}");
    json_object_update_new(description, parse(members));
    struct gsi_error error = {0};
    struct gsi_table *table = gsi_table_from_description(description, &error);
    json_decref(description);
    assert_non_null(table);
    return table;
}

static void assert_json(json_t *actual, const char *expected)
{
    json_t *wanted = parse(expected);
    if (!json_equal(actual, wanted))
        fail_msg("%s", json_dumps(actual, 0));
    json_decref(wanted);
    json_decref(actual);
}

static void an_on_demand_table_is_created_without_what_the_service_rejects(void **state)
{
    (void)state;
    struct gsi_table *table = describe("{'BillingModeSummary':{'BillingMode':'PAY_PER_REQUEST'}," UNITS(
        0) ",'LocalSecondaryIndexes':[],"
           "'OnDemandThroughput':{'MaxReadRequestUnits':-1,'MaxWriteRequestUnits':50},"
           "'WarmThroughput':{'ReadUnitsPerSecond':12000,'WriteUnitsPerSecond':4000},'"
           "DeletionProtectionEnabled':true,"
           "'StreamSpecification':{'StreamEnabled':true,'StreamViewType':'KEYS_ONLY'},"
           "'SSEDescription':{'Status':'ENABLED','SSEType':'KMS','KMSMasterKeyArn':'key'},"
           "'TableClassSummary':{'TableClass':'STANDARD_INFREQUENT_ACCESS'},"
           "'VectorIndexes':[{'IndexName':'near','IndexStatus':'ACTIVE','SearchSchema':[{'AttributeName':'a'}"
           "]}]}");
    assert_int_equal(table->throughput.warm.write, 4000);
    assert_json(gsi_wire_create_table(table),
                "{'TableName':'orders','AttributeDefinitions':[" PK "," A "]," KEY
                ",'BillingMode':'PAY_PER_REQUEST',"
                "'OnDemandThroughput':{'MaxWriteRequestUnits':50},'TableClass':'STANDARD_INFREQUENT_ACCESS',"
                "'SSESpecification':{'Enabled':true,'SSEType':'KMS','KMSMasterKeyId':'key'},"
                "'VectorIndexes':[{'IndexName':'near','SearchSchema':[{'AttributeName':'a'}]}]}");
    gsi_table_free(table);
}

static void a_table_without_a_billing_summary_is_provisioned(void **state)
{
    (void)state;
    struct gsi_table *table = describe("{" UNITS(5) "}");
    assert_json(gsi_wire_create_table(table), "{'TableName':'orders','AttributeDefinitions':[" PK "]," KEY
                                              ",'BillingMode':'PROVISIONED'," UNITS(5) "}");
    gsi_table_free(table);
}

static void a_new_index_follows_the_billing_mode(void **state)
{
    (void)state;
    struct gsi_table *table = describe("{" UNITS(5) "}");
    struct gsi_index index = {.name = "by-a", .key = {1, 1, {{"a", GSI_TYPE_N}}}};
    assert_json(gsi_wire_create_index(table, &index),
                "{'TableName':'orders','AttributeDefinitions':[" PK "," A "],"
                "'GlobalSecondaryIndexUpdates':[{'Create':{" INDEX "," ALL "," UNITS(5) "}}]}");
    table->on_demand = true;
    index.throughput.provisioned = (struct gsi_units){9, 9};
    assert_json(gsi_wire_create_index(table, &index),
                "{'TableName':'orders','AttributeDefinitions':[" PK "," A "],"
                "'GlobalSecondaryIndexUpdates':[{'Create':{" INDEX "," ALL "}}]}");
    gsi_table_free(table);
}

#define INCLUDING(names)                \
    "'GlobalSecondaryIndexes':[{" INDEX \
    ",'Projection':{'ProjectionType':'INCLUDE','NonKeyAttributes':[" names "]}}]"

static void shapes_ignore_order_and_lost_definitions(void **state)
{
    (void)state;
    struct gsi_table *table = describe("{" INCLUDING("'x','y'") "}");
    struct gsi_table *same = describe("{'AttributeDefinitions':[]," INCLUDING("'y','x'") "}");
    struct gsi_table *other = describe("{'TableName':'other'," INCLUDING("'x'") "}");
    struct gsi_table *bare = describe("{'TableName':'bare'}");
    struct gsi_buf why = {0};
    assert_int_equal(same->key.parts[0].type, GSI_TYPE_NONE);
    assert_true(gsi_table_same_shape(table, same, &why));
    assert_false(gsi_table_same_shape(bare, table, NULL));
    assert_false(gsi_table_same_shape(table, other, &why));
    assert_string_equal(
        gsi_buf_text(&why),
        "the index by-a is (GSI a:N, projecting x,y) in orders and (GSI a:N, projecting x) in other");
    gsi_buf_free(&why);
    gsi_table_free(table);
    gsi_table_free(same);
    gsi_table_free(other);
    gsi_table_free(bare);
}

static void identity_is_the_id_or_else_the_creation_time(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"{'TableId':'id','CreationDateTime':1.5}", "arn#id"},
                                           {"{'CreationDateTime':1.5}", "arn#1500000"}};
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        struct gsi_table *table = describe(cases[i][0]);
        struct gsi_buf identity = {0};
        gsi_table_identity(table, &identity);
        assert_string_equal(gsi_buf_text(&identity), cases[i][1]);
        gsi_buf_free(&identity);
        gsi_table_free(table);
    }
}

static void a_leftover_stream_arn_is_no_stream(void **state)
{
    (void)state;
    struct gsi_table *table = describe("{'LatestStreamArn':'old'}");
    assert_null(gsi_table_stream_arn(table));
    gsi_table_free(table);
}

static void a_reply_without_a_key_is_an_error(void **state)
{
    (void)state;
    struct gsi_error error = {0};
    json_t *description = parse("{'TableName':'orders'}");
    assert_null(gsi_table_from_description(description, &error));
    assert_non_null(strstr(error.message, "no partition key"));
    json_decref(description);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_on_demand_table_is_created_without_what_the_service_rejects),
        cmocka_unit_test(a_table_without_a_billing_summary_is_provisioned),
        cmocka_unit_test(a_new_index_follows_the_billing_mode),
        cmocka_unit_test(shapes_ignore_order_and_lost_definitions),
        cmocka_unit_test(identity_is_the_id_or_else_the_creation_time),
        cmocka_unit_test(a_leftover_stream_arn_is_no_stream),
        cmocka_unit_test(a_reply_without_a_key_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
