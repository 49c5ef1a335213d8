/* What a reply means, and how long each kind of fault is borne, on a made-up clock. */
#include "unit.h"

#include "aws/call.h"
#include "aws/reply.h"

#define REFUSAL(type) "{\"__type\":\"com.amazonaws.dynamodb.v20120810#" type "\",\"message\":\"why\"}"

static enum gsi_fault judge(struct gsi_call *call, enum gsi_op op, unsigned flags,
                            struct gsi_http_result result, const char *body)
{
    gsi_call_free(call);
    gsi_buf_add_text(&call->reply, body);
    gsi_buf_text(&call->reply);
    struct gsi_exchange exchange = {op,      flags,        "http://host", "the-session-token",
                                    &result, &call->reply, &call->error};
    enum gsi_fault fault = gsi_reply_judge(&exchange);
    call->json = exchange.json;
    return fault;
}

static void replies_are_classed(void **state)
{
    (void)state;
    static const struct {
        enum gsi_op op;
        int status;
        const char *body;
        const char *type;
        enum gsi_fault fault;
    } cases[] = {
        {GSI_OP_SCAN, 200, "{}", "", GSI_FAULT_NONE},
        {GSI_OP_TAG_RESOURCE, 200, "", "", GSI_FAULT_NONE},
        {GSI_OP_TAG_RESOURCE, 200, "\"\"", "", GSI_FAULT_NONE},
        {GSI_OP_DESCRIBE_TABLE, 200, "", "", GSI_FAULT_GARBLED},
        {GSI_OP_SCAN, 200, "<html></html>", "", GSI_FAULT_GARBLED},
        {GSI_OP_SCAN, 200, "{\"Items\":[", "", GSI_FAULT_GARBLED},
        {GSI_OP_SCAN, 200, "[]", "", GSI_FAULT_GARBLED},
        {GSI_OP_SCAN, 400, REFUSAL("ValidationException"), "ValidationException", GSI_FAULT_FINAL},
        {GSI_OP_SCAN, 400, REFUSAL("RequestLimitExceeded:http://x/#y"), "RequestLimitExceeded",
         GSI_FAULT_THROTTLE},
        {GSI_OP_SCAN, 400, REFUSAL("ExpiredTokenException"), "ExpiredTokenException", GSI_FAULT_EXPIRED},
        {GSI_OP_SCAN, 500, REFUSAL("InternalServerError"), "InternalServerError", GSI_FAULT_SERVER},
        {GSI_OP_SCAN, 502, "<!DOCTYPE html><Code>x</Code>", "", GSI_FAULT_GATEWAY},
        {GSI_OP_SCAN, 429, "slow down", "", GSI_FAULT_THROTTLE},
        {GSI_OP_SCAN, 301, "", "", GSI_FAULT_FINAL},
        {GSI_OP_SCAN, 403, "<E><Code>AccessDenied</Code></E>", "AccessDenied", GSI_FAULT_FINAL},
        {GSI_OP_SCAN, 404, "<UnknownOperationException/>", "UnknownOperationException", GSI_FAULT_FINAL},
        {GSI_OP_UPDATE_TABLE, 400, REFUSAL("ResourceInUseException"), "ResourceInUseException",
         GSI_FAULT_FINAL},
        {GSI_OP_UPDATE_TABLE, 400, REFUSAL("LimitExceededException"), "LimitExceededException",
         GSI_FAULT_FINAL},
        {GSI_OP_GET_RECORDS, 400, REFUSAL("LimitExceededException"), "LimitExceededException",
         GSI_FAULT_THROTTLE},
        {GSI_OP_TAG_RESOURCE, 400, REFUSAL("LimitExceededException"), "LimitExceededException",
         GSI_FAULT_THROTTLE},
    };
    struct gsi_call call = {0};
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        for (unsigned flags = 0; flags <= GSI_CALL_RAW; flags++) {
            struct gsi_http_result result = {.status = cases[i].status};
            assert_int_equal(judge(&call, cases[i].op, flags, result, cases[i].body), cases[i].fault);
            assert_string_equal(call.error.aws_type, cases[i].type);
            assert_int_equal(call.error.code != GSI_OK, cases[i].fault != GSI_FAULT_NONE);
        }
    }
    gsi_call_free(&call);
}

static void the_checksum_is_checked_when_given(void **state)
{
    (void)state;
    struct gsi_call call = {0};
    struct gsi_http_result result = {.status = 200, .has_crc32 = true, .crc32 = 2745614147};
    assert_int_equal(judge(&call, GSI_OP_SCAN, 0, result, "{}"), GSI_FAULT_NONE);
    assert_int_equal(judge(&call, GSI_OP_SCAN, 0, result, "{ }"), GSI_FAULT_GARBLED);
    gsi_call_free(&call);
}

static void a_token_that_is_quoted_back_is_left_out(void **state)
{
    (void)state;
    struct gsi_call call = {0};
    judge(&call, GSI_OP_SCAN, 0, (struct gsi_http_result){.status = 400},
          "{\"__type\":\"Odd\",\"Message\":\"bad:the-session-token\"}");
    assert_string_equal(call.error.message, "Scan: Odd: bad:");
    gsi_call_free(&call);
}

/* How long the fault is borne when every delay is chosen by `random`. */
static uint64_t lasts_ms(struct gsi_retry retry, enum gsi_fault fault, uint32_t random)
{
    uint64_t now_ms = 0, delay_ms = 0;
    while (gsi_retry_again(&retry, fault, now_ms, random, &delay_ms)) {
        assert_in_range(delay_ms, 0, retry.flags & GSI_CALL_VITAL && now_ms < 10000 ? 500 : 5000);
        now_ms += delay_ms + 1;
        random = random * 1664525 + 1013904223;
    }
    return now_ms;
}

static void patience_depends_on_the_fault(void **state)
{
    (void)state;
    static const struct {
        struct gsi_retry retry;
        enum gsi_fault fault;
        unsigned least_s, most_s;
    } cases[] = {
        {{GSI_OP_DESCRIBE_TABLE, 0, false}, GSI_FAULT_NETWORK, 2, 3},
        {{GSI_OP_DESCRIBE_TABLE, 0, false}, GSI_FAULT_UNTRUSTED, 0, 0},
        {{GSI_OP_DESCRIBE_TABLE, 0, true}, GSI_FAULT_NETWORK, 300, 305},
        {{GSI_OP_DESCRIBE_TABLE, 0, true}, GSI_FAULT_FINAL, 0, 0},
        {{GSI_OP_UPDATE_ITEM, GSI_CALL_VITAL, true}, GSI_FAULT_SERVER, 300, 305},
        {{GSI_OP_UPDATE_TABLE, 0, true}, GSI_FAULT_SERVER, 20, 25},
        {{GSI_OP_SCAN, 0, true}, GSI_FAULT_THROTTLE, 900, 905},
        {{GSI_OP_SCAN, 0, true}, GSI_FAULT_GARBLED, 10, 11},
        {{GSI_OP_GET_METRIC_DATA, GSI_CALL_OPTIONAL, true}, GSI_FAULT_GATEWAY, 0, 0},
        {{GSI_OP_GET_METRIC_DATA, GSI_CALL_OPTIONAL, false}, GSI_FAULT_NETWORK, 0, 0},
        {{GSI_OP_GET_METRIC_DATA, GSI_CALL_OPTIONAL, true}, GSI_FAULT_THROTTLE, 60, 65},
    };
    for (size_t i = 0; i < GSI_COUNT(cases); i++)
        for (uint32_t seed = 1; seed < 20; seed++)
            assert_in_range(lasts_ms(cases[i].retry, cases[i].fault, seed) / 1000, cases[i].least_s,
                            cases[i].most_s);
}

static void a_vital_call_backs_off_once_the_lease_is_past_saving(void **state)
{
    (void)state;
    struct gsi_retry retry = {.op = GSI_OP_GET_ITEM, .flags = GSI_CALL_VITAL, .reached = true};
    uint64_t now_ms = 0, delay_ms = 0;
    for (uint32_t random = 1; gsi_retry_again(&retry, GSI_FAULT_SERVER, now_ms, random, &delay_ms);) {
        now_ms += delay_ms;
        random = random * 1664525 + 1013904223;
    }
    assert_in_range(retry.failures, 100, 200);
}

static void faults_that_take_turns_still_end(void **state)
{
    (void)state;
    struct gsi_retry retry = {.op = GSI_OP_SCAN, .reached = true};
    uint64_t second = 0, delay_ms = 0;
    while (gsi_retry_again(&retry, second % 2 ? GSI_FAULT_GARBLED : GSI_FAULT_NETWORK, second * 1000, 0,
                           &delay_ms))
        second++;
    assert_int_equal(second, 20 * 60);
}

static void a_stall_is_judged_by_what_is_usual(void **state)
{
    (void)state;
    struct gsi_retry scan = {.op = GSI_OP_SCAN, .reached = true};
    struct gsi_latency latency = {0};
    assert_int_equal(gsi_retry_stall_ms(&scan, &latency), 10000);
    assert_int_equal(gsi_retry_stall_ms(&(struct gsi_retry){GSI_OP_PUT_ITEM, GSI_CALL_VITAL, true}, &latency),
                     2000);
    for (int i = 0; i < 100; i++)
        gsi_latency_add(&latency, 5000, 0);
    assert_int_equal(gsi_retry_stall_ms(&scan, &latency), 2000);
    gsi_latency_add(&latency, 400000, 0);
    assert_int_equal(gsi_retry_stall_ms(&scan, &latency), 4000);
    uint64_t delay_ms = 0;
    assert_true(gsi_retry_again(&scan, GSI_FAULT_STALLED, 0, 0, &delay_ms));
    assert_int_equal(gsi_retry_stall_ms(&scan, &latency), 8000);
}

static void a_vital_call_learns_how_slow_the_table_is(void **state)
{
    (void)state;
    struct gsi_retry first = {.op = GSI_OP_GET_ITEM, .flags = GSI_CALL_VITAL, .reached = true}, later = first;
    struct gsi_latency latency = {0};
    uint64_t delay_ms = 0;
    assert_true(gsi_retry_again(&first, GSI_FAULT_STALLED, 0, 0, &delay_ms));
    assert_int_equal(gsi_retry_stall_ms(&first, &latency), 4000);
    gsi_latency_add(&latency, 4000000, GSI_CALL_VITAL);
    assert_int_equal(gsi_retry_stall_ms(&later, &latency), 6000);
    for (int i = 0; i < 10; i++)
        gsi_latency_add(&latency, 5000, GSI_CALL_VITAL);
    assert_in_range(gsi_retry_stall_ms(&later, &latency), 2000, 2250);
    gsi_latency_add(&latency, UINT64_C(86400) * 1000000, GSI_CALL_VITAL); /* the process was suspended */
    assert_int_equal(gsi_retry_stall_ms(&later, &latency), 12000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replies_are_classed),
        cmocka_unit_test(the_checksum_is_checked_when_given),
        cmocka_unit_test(a_vital_call_backs_off_once_the_lease_is_past_saving),
        cmocka_unit_test(a_token_that_is_quoted_back_is_left_out),
        cmocka_unit_test(patience_depends_on_the_fault),
        cmocka_unit_test(faults_that_take_turns_still_end),
        cmocka_unit_test(a_stall_is_judged_by_what_is_usual),
        cmocka_unit_test(a_vital_call_learns_how_slow_the_table_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
