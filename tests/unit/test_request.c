#include <math.h>

#include "request/request.h"
#include "unit.h"

#define FINISHED(...) finished((char *const[]){__VA_ARGS__, NULL})
#define ARN "arn:aws:dynamodb:eu-west-1:123456789012:table/orders"

static struct gsi_request *finished(char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    struct gsi_task task = {0}; /* without a loop: a request that names no file must need none */
    struct gsi_request *request = gsi_request_parse(count, words, &task.error);
    bool complete = request && gsi_request_finish(request, &task, UINT64_MAX);
    assert_string_equal(task.error.message, "");
    assert_true(complete);
    return request;
}

static void assert_suggests(const struct gsi_request *request, enum gsi_command command, const char *extra,
                            const char *expected)
{
    char *line = gsi_request_command_line(request, command, request->table, extra);
    assert_string_equal(line, expected);
    free(line);
}

static void durations_add_up(void **state)
{
    (void)state;
    static const struct {
        char *text;
        uint64_t ms;
    } cases[] = {{"90", 90000},     {"250ms", 250},   {"14m", 840000},  {"1h30m", 5400000},
                 {"1.5H", 5400000}, {"0h0m.5s", 500}, {"2d", 172800000}};
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        struct gsi_request *request = FINISHED("status", "orders", "--time-limit", cases[i].text);
        assert_int_equal(request->time_limit_ms, cases[i].ms);
        gsi_request_free(request);
    }
}

static void a_moment_is_a_time_with_its_zone_or_a_delay(void **state)
{
    (void)state;
    static char *const spellings[] = {"2027-01-15T08:00:00Z",      "2027-01-15t08:00:00z",
                                      "2027-01-15 08:00:00+00:00", "2027-01-15T08:00:00.250Z",
                                      "2027-01-15T13:30:00+05:30", "2027-01-14T23:00:00-09:00"};
    for (size_t i = 0; i < GSI_COUNT(spellings); i++) {
        struct gsi_request *request = FINISHED("cutover", "orders", "--at", spellings[i]);
        assert_int_equal(request->at.epoch_s, 1800000000);
        assert_int_equal(request->at.delay_ms, 0);
        gsi_request_free(request);
    }
    struct gsi_request *request = FINISHED("cutover", "orders", "--at", "+1h10m");
    assert_true(request->at.delay_ms == 4200000 && !request->at.epoch_s);
    gsi_request_free(request);
}

static void a_moment_is_never_guessed(void **state)
{
    (void)state;
    static char *const texts[] = {"2027-01-15T08:00:00",
                                  "2027-01-15",
                                  "2027-01-15T08:00Z",
                                  "2027-02-30T08:00:00Z",
                                  "2027-01-15T24:00:00Z",
                                  "2027-01-15T08:00:00Z tomorrow",
                                  "27-01-15T08:00:00Z",
                                  "1970-01-01T00:00:00Z",
                                  "1800000000",
                                  "08:00",
                                  "10m",
                                  "+0s",
                                  "+",
                                  "+-5m",
                                  ""};
    for (size_t i = 0; i < GSI_COUNT(texts); i++) {
        struct gsi_error error = {0};
        assert_null(gsi_request_parse(4, (char *const[]){"cutover", "orders", "--at", texts[i]}, &error));
        assert_int_equal(error.code, GSI_E_USAGE);
        assert_non_null(strstr(error.message, "--at"));
    }
}

static void values_reach_their_members(void **state)
{
    (void)state;
    struct gsi_request *request =
        FINISHED("--verify", "COUNT", "apply", "--dry-run", "orders", "--strategy=rebuild", "--read-percent",
                 "12.5%", "--max-wcu", "unlimited", "--load-wcu", "20000", "--shard", "07/16", "--price",
                 "wcu-hour=0.5", "--check-items", "none", "-y");
    assert_int_equal(request->command, GSI_COMMAND_PLAN);
    assert_int_equal(request->verify, GSI_VERIFY_COUNT);
    assert_int_equal(request->check_items, GSI_CHECK_NONE);
    assert_int_equal(request->wanted.strategy, GSI_STRATEGY_REBUILD);
    assert_true(request->pace.read_percent == 12.5 && isinf(request->pace.max_wcu));
    assert_true(request->share.index == 7 && request->share.count == 16 && request->pace.workers == 16);
    assert_true(request->load_wcu == 20000 && request->prices.wcu_hour == 0.5 && request->yes);
    gsi_request_free(request);
}

static void the_target_is_where_the_source_is_unless_told(void **state)
{
    (void)state;
    struct gsi_request *request = FINISHED("copy", ARN, "twin", "--profile", "work");
    assert_string_equal(request->target_aws.region, "eu-west-1");
    assert_string_equal(request->target_aws.profile, "work");
    assert_false(request->separate_target);
    gsi_request_free(request);

    request = FINISHED("copy", "orders", ARN);
    assert_null(request->aws.region);
    assert_string_equal(request->target_aws.region, "eu-west-1");
    assert_true(request->separate_target);
    gsi_request_free(request);
}

static void suggestions_keep_the_place_but_not_consent_or_secrets(void **state)
{
    (void)state;
    struct gsi_request *request =
        FINISHED("apply", "orders", "--derive", "a=it's {b}", "--yes", "--overwrite", "--shard", "0/2",
                 "--json", "--endpoint-url", "http://me:secret@127.0.0.1:1");
    assert_suggests(request, GSI_COMMAND_CUTOVER, NULL,
                    "add-gsi cutover orders --endpoint-url http://127.0.0.1:1");
    assert_suggests(request, GSI_COMMAND_APPLY, "--yes",
                    "add-gsi apply orders --derive 'a=it'\\''s {b}' --overwrite "
                    "--endpoint-url http://127.0.0.1:1 --yes");
    gsi_request_free(request);

    request = FINISHED("verify", "--log=--odd", "--", "-orders", "twin");
    assert_suggests(request, GSI_COMMAND_VERIFY, "--repair",
                    "add-gsi verify --log=--odd --repair -- -orders twin");
    gsi_request_free(request);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_add_up),
        cmocka_unit_test(a_moment_is_a_time_with_its_zone_or_a_delay),
        cmocka_unit_test(a_moment_is_never_guessed),
        cmocka_unit_test(values_reach_their_members),
        cmocka_unit_test(the_target_is_where_the_source_is_unless_told),
        cmocka_unit_test(suggestions_keep_the_place_but_not_consent_or_secrets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
