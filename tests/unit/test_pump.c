/* Every write that may still land is reported, whether it ends, is sent again or is cut off by a stop.
 * And how many lanes are open. */
#include "scripted_service.h"

#include "load/pump.h"

static const int *script; /* the status of each write in turn; 0 from its end on */
static unsigned writes;
static unsigned doubts;

static int answer(const char *op, const json_t *request, struct gsi_buf *body)
{
    (void)request;
    if (strcmp(op, "Scan") == 0) {
        gsi_buf_add_text(body, "{\"Count\":2,\"Items\":[{\"pk\":{\"S\":\"a\"}},{\"pk\":{\"S\":\"b\"}}]}");
        return 200;
    }
    if (strcmp(op, "BatchWriteItem") != 0)
        return 0;
    int status = *script;
    script += status != 0;
    writes++;
    if (status == 400)
        gsi_buf_add_text(body, "{\"__type\":\"ValidationException\",\"message\":\"Item size has exceeded\"}");
    else if (status == 403)
        gsi_buf_add_text(body, "{\"__type\":\"AccessDeniedException\"}");
    else
        gsi_buf_add_text(body, status == 500 ? "{\"__type\":\"InternalServerError\"}" : "{}");
    return status;
}

static bool put_as_it_is(void *user, const struct gsi_item *item, struct gsi_write *write,
                         struct gsi_buf *rewritten)
{
    (void)user, (void)item, (void)write, (void)rewritten;
    return true;
}

static void on_trouble(void *user, struct gsi_span item, const struct gsi_write_outcome *outcome)
{
    (void)user;
    assert_true(gsi_span_is(item, "{\"pk\":{\"S\":\"a\"}}") || gsi_span_is(item, "{\"pk\":{\"S\":\"b\"}}"));
    doubts += outcome->doubtful;
}

/* Copies a table that is said to have so many items, until that ends or fails. */
static void copy(struct service service, double items, struct gsi_pace pace)
{
    writes = doubts = 0;
    service_open(&service);
    struct gsi_table table = {"t", {1, 1, {{"pk", GSI_TYPE_S}}}, .on_demand = true};
    struct gsi_paced_table *paced =
        gsi_paced_table_new(service.client, "t", &table, &pace, GSI_ROLE_OWN_TARGET);
    paced->items = items;
    paced->measured = true;
    struct gsi_skimmer *skimmer = gsi_skimmer_new(false);
    struct gsi_pump *pump = gsi_pump_new(&(struct gsi_pump_spec){
        paced, paced, .skimmer = skimmer, .map = put_as_it_is, .on_trouble = on_trouble});
    for (unsigned turns = 0; !gsi_pump_step(pump) && !gsi_task_failed(&service.task);)
        service_turn(&service, &turns);
    gsi_pump_free(pump);
    gsi_skimmer_free(skimmer);
    gsi_paced_table_free(paced);
    service_close(&service);
}

/* Copies two items, and returns the doubts. */
static unsigned doubts_of(const int *statuses)
{
    script = statuses;
    copy((struct service){answer}, 0, (struct gsi_pace){0});
    return doubts;
}

static void clear_answers_leave_no_doubt(void **state)
{
    (void)state;
    assert_int_equal(doubts_of((int[]){200, 0}), 0);
    assert_int_equal(doubts_of((int[]){400, 200, 400, 0}), 0);
    assert_int_equal(doubts_of((int[]){403, 0}), 0);
}

static void a_doubt_outlasts_whatever_follows(void **state)
{
    (void)state;
    assert_int_equal(doubts_of((int[]){500, 200, 0}), 2);
    assert_int_equal(doubts_of((int[]){-1, 400, 200, 400, 0}), 2);
    assert_int_equal(doubts_of((int[]){500, 403, 0}), 2);
}

enum { SCANS = 2000 };

static unsigned scans;
static unsigned segments_begun;
static bool throttles_once;

/* No segment ever ends, so each one that is begun has a lane of its own. A denial ends the copy. */
static int answer_endlessly(const char *op, const json_t *request, struct gsi_buf *body)
{
    if (strcmp(op, "Scan") == 0 && ++scans <= SCANS && segments_begun < GSI_LANES_MAX) {
        segments_begun += !json_object_get(request, "ExclusiveStartKey");
        gsi_buf_add_text(body, "{\"Count\":1,\"Items\":[{\"pk\":{\"S\":\"a\"}}],"
                               "\"LastEvaluatedKey\":{\"pk\":{\"S\":\"a\"}}}");
        return 200;
    }
    bool is_write = strcmp(op, "BatchWriteItem") == 0;
    bool throttles = is_write && throttles_once && !writes++;
    if (is_write && !throttles) {
        gsi_buf_add_text(body, "{}");
        return 200;
    }
    gsi_buf_printf(body, "{\"__type\":\"%s\"}", throttles ? "ThrottlingException" : "AccessDeniedException");
    return 400;
}

static unsigned lanes_of(double max_wcu, bool throttled)
{
    scans = segments_begun = 0;
    throttles_once = throttled;
    copy((struct service){answer_endlessly}, 1e6, (struct gsi_pace){.max_wcu = max_wcu});
    return segments_begun;
}

static void all_lanes_open_only_for_a_high_pace_or_after_a_refusal(void **state)
{
    (void)state;
    assert_int_equal(lanes_of(0, false), 64);
    assert_int_equal(lanes_of(0, true), 256);
    assert_int_equal(lanes_of(20000, false), 256);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clear_answers_leave_no_doubt),
        cmocka_unit_test(a_doubt_outlasts_whatever_follows),
        cmocka_unit_test(all_lanes_open_only_for_a_high_pace_or_after_a_refusal),
    };
    return cmocka_run_group_tests(tests, enter_home, leave_home);
}
