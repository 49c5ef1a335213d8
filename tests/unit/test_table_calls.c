/* Calls about a table that go on for minutes, or are made by the thousand. */
#include "scripted_service.h"

#include "dataio/paced_table.h"
#include "table/control.h"
#include "table/metrics.h"
#include "table/optional_calls.h"

enum { MINUTE_MS = 60000 };

static uint64_t skipped_ms;

/* In place of libuv's, so that a test can skip time. */
uint64_t uv_now(const uv_loop_t *loop)
{
    return loop->time + skipped_ms;
}

static int answer_anything(const char *op, const json_t *request, struct gsi_buf *body)
{
    (void)op, (void)request;
    gsi_buf_add_text(body, "{\"Table\":{}}");
    return 200;
}

/* The quota check describes every table of a Region, and drops each reply once it has counted it. */
static void an_optional_call_keeps_nothing_once_it_has_ended(void **state)
{
    (void)state;
    struct service service = {answer_anything};
    struct gsi_optional_calls calls = {0};
    service_open(&service);
    struct gsi_optional_call *optional = gsi_optional_calls_add(&calls, GSI_OP_DESCRIBE_TABLE, json_object());
    for (unsigned turns = 0; !gsi_optional_calls_step(&calls, service.client);)
        service_turn(&service, &turns);
    assert_int_equal(json_array_size(calls.replies), 1);
    assert_int_equal(json_array_get(calls.replies, 0)->refcount, 1);
    assert_null(optional->call.attempt);
    assert_null(optional->call.reply.data);
    gsi_optional_calls_free(&calls);
    service_close(&service);
}

enum { WARMING_MINUTES = 8 };

static unsigned deletes;

static int answer_while_an_index_warms(const char *op, const json_t *request, struct gsi_buf *body)
{
    (void)request;
    bool is_delete = strcmp(op, "DeleteTable") == 0;
    deletes += is_delete;
    if (deletes > WARMING_MINUTES) {
        gsi_buf_add_text(body, "{\"__type\":\"ResourceNotFoundException\"}");
        return 400;
    }
    if (is_delete) {
        skipped_ms += MINUTE_MS;
        gsi_buf_add_text(body, "{\"__type\":\"ResourceInUseException\"}");
        return 400;
    }
    gsi_buf_add_text(
        body, "{\"Table\":{\"TableName\":\"orders\",\"TableStatus\":\"ACTIVE\","
              "\"AttributeDefinitions\":[{\"AttributeName\":\"pk\",\"AttributeType\":\"S\"}],"
              "\"KeySchema\":[{\"AttributeName\":\"pk\",\"KeyType\":\"HASH\"}],"
              "\"BillingModeSummary\":{\"BillingMode\":\"PAY_PER_REQUEST\"},"
              "\"GlobalSecondaryIndexes\":[{\"IndexName\":\"by-pk\",\"IndexStatus\":\"ACTIVE\","
              "\"KeySchema\":[{\"AttributeName\":\"pk\",\"KeyType\":\"HASH\"}],"
              "\"Projection\":{\"ProjectionType\":\"ALL\"},\"WarmThroughput\":{\"Status\":\"UPDATING\"}}]}}");
    return 200;
}

static void a_change_waits_while_only_an_index_is_pre_warmed(void **state)
{
    (void)state;
    struct service service = {answer_while_an_index_warms};
    service_open(&service);
    struct gsi_control *control = gsi_control_new(service.client, "orders");
    for (unsigned turns = 0; !gsi_control_delete(control); skipped_ms += 100)
        service_turn(&service, &turns);
    assert_int_equal(deletes, WARMING_MINUTES + 1);
    gsi_control_free(control);
    service_close(&service);
}

enum { OWN_UNITS = 24000 };

static unsigned metric_calls;

static int answer_with_our_own_minute(const char *op, const json_t *request, struct gsi_buf *body)
{
    (void)request;
    metric_calls += strcmp(op, "GetMetricData") == 0;
    gsi_buf_printf(body, "{\"MetricDataResults\":[{\"Id\":\"reads\",\"Values\":[%d]}]}", OWN_UNITS);
    return 200;
}

static void our_own_reads_are_not_taken_for_others_while_cloudwatch_shows_them(void **state)
{
    (void)state;
    struct service service = {answer_with_our_own_minute};
    service_open(&service);
    struct gsi_table table = {"orders", {1, 1, {{"pk", GSI_TYPE_S}}}, .throughput.provisioned = {1000, 1000}};
    struct gsi_paced_table *paced =
        gsi_paced_table_new(service.client, table.name, &table, &(struct gsi_pace){0}, GSI_ROLE_SOURCE);
    paced->reads.used = OWN_UNITS;
    for (unsigned minute = 1, turns = 0; minute <= GSI_METRICS_MINUTES; minute++) {
        skipped_ms += MINUTE_MS;
        for (; metric_calls < minute; gsi_paced_table_tend(paced))
            service_turn(&service, &turns);
        assert_true(gsi_paced_table_refresh(paced, &table));
        assert_true(paced->reads.budget.units_per_s > 450); /* 300 if those reads were someone else's */
    }
    gsi_paced_table_free(paced);
    service_close(&service);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_optional_call_keeps_nothing_once_it_has_ended),
        cmocka_unit_test(a_change_waits_while_only_an_index_is_pre_warmed),
        cmocka_unit_test(our_own_reads_are_not_taken_for_others_while_cloudwatch_shows_them),
    };
    return cmocka_run_group_tests(tests, enter_home, leave_home);
}
