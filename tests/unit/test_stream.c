/* A reader that is resumed after its stream was turned off reads every shard, or reports a gap. And a shard's
 * pace. */
#include "scripted_service.h"

#include "stream/readers.h"
#include "stream/shard_pace.h"
#include "stream/stream.h"

/* Shard 1 split into 2 and 3, which have a record each, behind many empty pages. A page lists two shards. */
enum { EMPTY_PAGES = 200 };

static unsigned changes;

static int answer(const char *op, const json_t *request, struct gsi_buf *body)
{
    if (strcmp(op, "DescribeStream") == 0) {
        gsi_buf_printf(
            body, "{\"StreamDescription\":{\"StreamStatus\":\"DISABLED\",%s}}",
            json_object_get(request, "ExclusiveStartShardId")
                ? "\"Shards\":[{\"ShardId\":\"s3\",\"ParentShardId\":\"s1\"}]"
                : "\"Shards\":[{\"ShardId\":\"s1\"},{\"ShardId\":\"s2\",\"ParentShardId\":\"s1\"}],"
                  "\"LastEvaluatedShardId\":\"s2\"");
    } else if (strcmp(op, "GetShardIterator") == 0) {
        assert_false(gsi_json_is(request, "ShardId", "s1"));
        gsi_buf_printf(body, "{\"ShardIterator\":\"%d\"}", EMPTY_PAGES);
    } else if (gsi_json_is(request, "ShardIterator", "0")) {
        gsi_buf_add_text(body, "{\"Records\":[{\"dynamodb\":{\"Keys\":{},\"SequenceNumber\":\"9\"}}]}");
    } else {
        gsi_buf_printf(body, "{\"Records\":[],\"NextShardIterator\":\"%ld\"}",
                       strtol(gsi_json_text(request, "ShardIterator"), NULL, 10) - 1);
    }
    return 200;
}

static void count_change(void *user, const struct gsi_change *change)
{
    (void)user, (void)change;
    changes++;
}

/* Returns the new position, or NULL after a gap whose reason has `gap` in it. Takes the reference. */
static json_t *read_to_the_end(json_t *position, int age_hours, const char *gap)
{
    struct service service = {answer};
    service_open(&service);
    json_object_set_new(position, "read_at",
                        json_integer((json_int_t)gsi_client_time(service.client) - age_hours * 3600));
    struct gsi_stream *stream = gsi_stream_new(&(struct gsi_stream_spec){
        service.client, "arn", position, .is_at_rest = true, .on_change = count_change});
    json_decref(position);
    changes = 0;
    gsi_stream_sweep(stream, GSI_SWEEP_TO_THE_END);
    for (unsigned turns = 0; !gsi_stream_step(stream, true) && !gsi_stream_gap(stream);)
        service_turn(&service, &turns);
    assert_true(gap ? gsi_stream_gap(stream) && strstr(gsi_stream_gap(stream), gap)
                    : !gsi_stream_gap(stream));
    position = gap ? NULL : gsi_stream_position(stream);
    gsi_stream_free(stream);
    service_close(&service);
    return position;
}

static json_t *parse(const char *text)
{
    return gsi_json_parse(gsi_span_of(text));
}

static void a_shard_behind_the_saved_page_is_read_and_only_once(void **state)
{
    (void)state;
    json_t *position =
        parse("{\"list_after\":\"s2\",\"shards\":{\"s1\":\"spent\",\"s3\":\"=1@0\"},\"done\":\"\"}");
    position = read_to_the_end(position, 0, NULL);
    assert_int_equal(changes, 2);
    assert_int_equal(gsi_stream_position_listed(position), 3);
    json_decref(read_to_the_end(position, 0, NULL));
    assert_int_equal(changes, 0);
}

static void a_position_of_0_1_0_serves_if_it_accounts_for_every_shard(void **state)
{
    (void)state;
    json_decref(read_to_the_end(parse("{\"list_after\":\"\",\"shards\":{\"s1\":\"spent\",\"s3\":\"=1@0\"}}"),
                                0, NULL));
    assert_int_equal(changes, 2);
    json_decref(read_to_the_end(
        parse("{\"list_after\":\"s2\",\"shards\":{\"s1\":\"spent\",\"s2\":\">5@0\"}}"), 0, NULL));
    assert_int_equal(changes, 2);
    read_to_the_end(parse("{\"list_after\":\"s2\",\"shards\":{\"s1\":\"spent\",\"s3\":\"=1@0\"}}"), 0,
                    "does not say");
}

static void an_old_position_is_a_gap(void **state)
{
    (void)state;
    read_to_the_end(parse("{\"shards\":{\"s1\":\"spent\"},\"done\":\"\"}"), 24, "23 hours");
}

static void a_shard_that_is_never_listed_is_a_gap(void **state)
{
    (void)state;
    read_to_the_end(parse("{\"shards\":{\"s1\":\"spent\",\"s0\":\"unlisted@5\"},\"done\":\"\"}"), 0,
                    "missing from its listing");
}

static void an_idle_shard_is_asked_every_two_seconds_and_a_busy_one_four_times_a_second(void **state)
{
    (void)state;
    static const struct {
        bool is_shared;
        size_t records;
        unsigned rest_ms;
    } cases[] = {{false, 0, 2000}, {false, 1, 1000}, {false, 50, 250}, {true, 50, 500}, {true, 0, 2000}};
    struct gsi_stream_shard shard = {0};
    for (size_t i = 0; i < GSI_COUNT(cases); i++) {
        for (int page = 0; page < 8; page++)
            gsi_shard_pace_rest(&(struct gsi_shard_pace){cases[i].is_shared}, &shard, cases[i].records);
        assert_int_equal(shard.rest_ms, cases[i].rest_ms);
    }
}

static unsigned pages_after_four_idle_hours(struct gsi_shard_pace pace)
{
    struct gsi_stream_shard shard = {.iterator = (char[]){"i"}};
    for (gsi_shard_pace_begin(&shard, GSI_SHARD_LIFE_S, false); gsi_shard_is_cold(&pace, &shard);)
        shard.warm_pages++;
    return shard.warm_pages;
}

static void a_large_stream_asks_for_as_many_empty_pages_as_it_has_seen_to_matter(void **state)
{
    (void)state;
    assert_int_equal(pages_after_four_idle_hours((struct gsi_shard_pace){.shards = 4}), 8 + 120);
    assert_int_equal(pages_after_four_idle_hours((struct gsi_shard_pace){.shards = 200}), 8);
    assert_int_equal(
        pages_after_four_idle_hours((struct gsi_shard_pace){.shards = 200, .longest_silence = 20}), 8 + 40);
}

/* What is read at once goes into one round, and a run that is stopped keeps only whole rounds. */
static void many_shards_together_are_asked_for_no_more_than_a_round(void **state)
{
    (void)state;
    enum { ROUND = 500 };
    static struct gsi_shard_readers readers = {.most_records = ROUND};
    static struct gsi_stream_shard shards[1000];
    char iterator[] = "i";
    for (size_t i = 0; i < GSI_COUNT(shards); i++) {
        shards[i] = (struct gsi_stream_shard){.iterator = iterator, .is_light = true};
        gsi_shard_readers_queue(&readers, &shards[i]);
    }
    unsigned records = 0;
    for (const struct gsi_shard_reader *reader = NULL; (reader = gsi_shard_readers_next(&readers));)
        records += reader->limit;
    assert_in_range(records, ROUND / 2, ROUND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shard_behind_the_saved_page_is_read_and_only_once),
        cmocka_unit_test(a_position_of_0_1_0_serves_if_it_accounts_for_every_shard),
        cmocka_unit_test(an_idle_shard_is_asked_every_two_seconds_and_a_busy_one_four_times_a_second),
        cmocka_unit_test(a_large_stream_asks_for_as_many_empty_pages_as_it_has_seen_to_matter),
        cmocka_unit_test(many_shards_together_are_asked_for_no_more_than_a_round),
        cmocka_unit_test(an_old_position_is_a_gap),
        cmocka_unit_test(a_shard_that_is_never_listed_is_a_gap),
    };
    return cmocka_run_group_tests(tests, enter_home, leave_home);
}
