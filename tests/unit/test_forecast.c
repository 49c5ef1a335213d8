/* What a run is forecast to use, cost and take, and which route is recommended. */
#include <math.h>

#include "plan_scene.h"

static void writes_follow_each_projection_and_scale_to_the_table(void **state)
{
    struct scene *scene = *state;
    begin(scene,
          table_of(FLAGS("gsi", "slim=a:N", "project", "slim=keys-only", "gsi", "wide=a:N", "project",
                         "wide=pad,a")),
          FLAGS("lsi", "sparse=b:N"));
    add_items(scene, 9, "'a':{'N':'%d'}", 2500);
    add_items(scene, 1, "'b':{'N':'%d'}", 2500);
    scene->plan->stats->table_items = 1e6;
    conclude(scene);
    assert_int_equal(gsi_json_integer(scene->estimate, "write_units"), 3000000 + 900000 + 2700000 + 300000);
    assert_in_range(gsi_json_integer(scene->estimate, "read_units"), 3 * 610000, 3 * 650000);
    assert_float_equal(gsi_json_number(scene->estimate, "dollars"), 6.9 * 0.625 + 1.89 * 0.125, 0.01);

    scene->request.prices.million_writes = 10;
    scene->request.verify = GSI_VERIFY_NONE;
    conclude(scene);
    assert_float_equal(gsi_json_number(scene->estimate, "dollars"), 69 + 0.63 * 0.125, 0.01);
}

static void the_slowest_limit_sets_the_duration(void **state)
{
    struct scene *scene = *state;
    struct gsi_table *table = table_of(NO_FLAGS);
    table->on_demand = false;
    table->throughput.provisioned = (struct gsi_units){2000, 100};
    begin(scene, table, FLAGS("lsi", "new=a:N"));
    add_items(scene, 10, "'a':{'N':'%d'}", 900);
    scene->plan->stats->table_items = 1e6;
    conclude(scene);
    assert_in_range(gsi_json_integer(scene->estimate, "seconds"), 2e6 / 95,
                    2e6 / 95 + 500); /* an LSI shares its table's */
    assert_string_equal(gsi_json_text(scene->estimate, "limit"), "the write capacity of orders_v2");
    assert_non_null(finding(scene, "load_wcu"));

    scene->request.load_wcu = 20000;
    scene->plan->offline = true;
    conclude(scene);
    assert_in_range(gsi_json_integer(scene->estimate, "seconds"), 450, 550);
    assert_string_equal(gsi_json_text(scene->estimate, "limit"), "50% of the read capacity of orders");
    assert_null(finding(scene, "load_wcu"));
    assert_int_equal(gsi_json_integer(scene->estimate, "writer_pause_seconds"),
                     gsi_json_integer(scene->estimate, "seconds"));
}

static int64_t figure(const struct scene *scene, const char *name)
{
    return gsi_json_integer(scene->estimate, name);
}

static void begin_fenced(struct scene *scene)
{
    begin(scene, table_of(NO_FLAGS), FLAGS("lsi", "new=a:N"));
    add_items(scene, 10, "'a':{'N':'%d'}", 950);
    scene->more = (struct gsi_plan_context){.fences = {true, 300000}, .round_trip_s = 0.005};
    conclude(scene);
}

static void the_pause_allows_for_the_services_delays_and_grows_with_the_shards(void **state)
{
    struct scene *scene = *state;
    begin_fenced(scene);
    assert_int_equal(figure(scene, "stream_shards"), 4);
    assert_int_equal(figure(scene, "writer_pause_seconds"), 3 + 10 + 1);
    assert_int_equal(figure(scene, "stopped_pause_seconds"), 14 + 3 + 300);
    assert_mentions(gsi_json_text(finding(scene, "fence_lead"), "message"), "up to 11 minutes");
    assert_null(finding(scene, "long_pause"));

    scene->more.has_kinesis = true;
    conclude(scene);
    assert_int_equal(figure(scene, "writer_pause_seconds"), 14 + 10);

    scene->more.has_kinesis = false;
    scene->plan->stats->table_items = 30e9;
    conclude(scene);
    assert_in_range(figure(scene, "stream_shards"), 3700, 4100);
    assert_in_range(figure(scene, "writer_pause_seconds"), 65, 80);
    assert_mentions(gsi_json_text(finding(scene, "long_pause"), "message"), "need a longer --max-pause");
}

static void the_owners_stream_costs_a_comparison_unless_it_is_closed(void **state)
{
    struct scene *scene = *state;
    begin_fenced(scene);
    scene->more.owners_stream = true;
    scene->plan->stats->table_items = 1e8;
    conclude(scene);
    assert_true(figure(scene, "writer_pause_seconds") > 1000);
    assert_int_equal(figure(scene, "close_stream_pause_seconds"), 14 + 10);
    assert_mentions(gsi_json_text(finding(scene, "long_pause"), "message"), "need --close-stream");

    scene->more.fences = (struct gsi_fence_choice){0};
    conclude(scene);
    assert_null(json_object_get(scene->estimate, "close_stream_pause_seconds"));
    assert_null(strstr(gsi_json_text(finding(scene, "shared_stream"), "message"), "--close-stream"));
}

static void an_offline_rebuild_and_an_adopted_target_each_wait_a_lead(void **state)
{
    struct scene *scene = *state;
    begin_fenced(scene);
    assert_in_range(figure(scene, "seconds"), 40, 41);
    scene->plan->offline = true;
    conclude(scene);
    assert_in_range(figure(scene, "writer_pause_seconds"), 330, 331);
    scene->more.adopted = scene->plan->result;
    conclude(scene);
    assert_in_range(figure(scene, "writer_pause_seconds"), 600, 601);
    assert_string_equal(gsi_json_text(scene->estimate, "limit"), "the wait for a fence to be enforced");
}

static void a_derive_writes_only_what_is_due(void **state)
{
    struct scene *scene = *state;
    begin(scene, table_of(FLAGS("gsi", "whole=sk:N", "gsi", "slim=sk:N", "project", "slim=keys-only")),
          FLAGS("gsi", "new=x", "derive", "x=X#{a}"));
    add_items(scene, 60, "'a':{'N':'%d'}", 0);
    add_items(scene, 30, "'a':{'N':'1'},'x':{'S':'X#1'}", 0);
    add_items(scene, 10, "'b':{'N':'%d'}", 0);
    conclude(scene);
    assert_int_equal(gsi_json_integer(scene->estimate, "write_units"), 60 + 60);
    assert_int_equal(gsi_json_integer(scene->estimate, "backfill_units"), 90);
    assert_int_equal(gsi_item_stats_index(scene->plan->stats, "new")->sparse, 10);
}

static void an_index_is_counted_at_its_own_read_capacity(void **state)
{
    struct scene *scene = *state;
    struct gsi_table *table = table_of(NO_FLAGS);
    table->on_demand = false;
    table->throughput.provisioned = (struct gsi_units){2000, 1000};
    begin(scene, table, FLAGS("gsi", "new=a:N", "capacity", "new=5,1000"));
    add_items(scene, 10, "'a':{'N':'%d'}", 900);
    scene->plan->stats->table_items = 1e6;
    conclude(scene);
    assert_in_range(gsi_json_integer(scene->estimate, "seconds"), 45000, 50000);
    assert_string_equal(gsi_json_text(scene->estimate, "limit"), "50% of the read capacity of index new");
}

static double cost(const struct scene *scene, const char *part)
{
    return gsi_json_number(json_object_get(scene->estimate, "costs"), part);
}

static void assert_near(double actual, double expected, double share)
{
    if (!(fabs(actual - expected) <= share * expected))
        fail_msg("%f is not within %g%% of %f", actual, 100 * share, expected);
}

/* A rebuild that keeps two GSIs, forecast from DescribeTable alone. Reads hold nothing up. */
static void begin_sized(struct scene *scene, double bytes, double item_bytes)
{
    struct gsi_table *table = table_of(FLAGS("gsi", "one=a:N", "gsi", "two=b:N"));
    table->size_bytes = (int64_t)bytes;
    table->item_count = (int64_t)(bytes / item_bytes);
    table->throughput.warm.read = 40000;
    begin(scene, table, FLAGS("strategy", "rebuild"));
    gsi_item_stats_free(scene->plan->stats);
    scene->plan->stats = NULL;
    scene->more = (struct gsi_plan_context){.checks = GSI_CHECK_NONE, .fences = {true, 300000}};
}

static double load_cost(struct scene *scene, enum gsi_load_kind kind, bool defers, int64_t wcu)
{
    scene->request.wanted.load = (struct gsi_load_route){kind, defers, gsi_strdup("bucket"), gsi_strdup("")};
    scene->request.load_wcu = wcu;
    conclude(scene);
    gsi_load_route_free(&scene->request.wanted.load);
    return cost(scene, "load");
}

/* From the price of a provisioned load that uses all it pays for, $34 of it for the scan. The real one uses
 * 95%, has a tenth as many read units, and pays for the whole of its last hour. */
static double really_billed(double ideal, int tables_and_indexes, double wcu)
{
    double hourly = tables_and_indexes * wcu * 0.00065;
    return 34 + ceil((ideal - 34) / hourly / 0.95) * (hourly + wcu / 10 * 0.00013);
}

/* The figures are arithmetic on the price list. */
static void check_terabyte(struct scene *scene, const double expected[5])
{
    assert_near(load_cost(scene, GSI_LOAD_DIRECT, false, 0), expected[0], 0.002);
    assert_near(load_cost(scene, GSI_LOAD_DIRECT, true, 0), expected[1], 0.002);
    assert_near(load_cost(scene, GSI_LOAD_PROVISIONED, false, 26000), really_billed(expected[2], 3, 26000),
                0.003);
    assert_near(load_cost(scene, GSI_LOAD_PROVISIONED, true, 40000), really_billed(expected[3], 1, 40000),
                0.003);
    assert_near(load_cost(scene, GSI_LOAD_S3, false, 0), expected[4], 0.002);
    assert_near(cost(scene, "verification"), 2 * 34, 0.02);
}

static void a_terabyte_of_1_kb_items_costs_what_the_price_list_gives(void **state)
{
    begin_sized(*state, 0x1p40, 1024);
    check_terabyte(*state, (const double[]){2047, 705, 615, 227, 302});
}

static void a_terabyte_of_small_items_costs_what_the_price_list_gives(void **state)
{
    struct scene *scene = *state;
    begin_sized(scene, 0x1p40, 200);
    check_terabyte(scene, (const double[]){10341, 3470, 3011, 1026, 348});
    scene->request.verify = GSI_VERIFY_NONE;
    load_cost(scene, GSI_LOAD_DIRECT, false, 40000);
    assert_near((double)figure(scene, "seconds"), 38.2 * 3600, 0.01);
}

static const json_t *route_with(const struct scene *scene, const char *flag)
{
    const json_t *found = NULL, *route = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(scene->report, "routes"), i, route) {
        assert_false(found && gsi_json_flag(route, flag));
        found = gsi_json_flag(route, flag) ? route : found;
    }
    return found;
}

static const char *recommended(struct scene *scene)
{
    conclude(scene);
    return gsi_json_text(route_with(scene, "recommended"), "load");
}

static void a_route_with_more_steps_is_recommended_only_where_it_pays(void **state)
{
    struct scene *scene = *state;
    begin_sized(scene, 0x1p40, 200);
    assert_string_equal(recommended(scene), "s3");
    assert_int_equal(gsi_json_integer(route_with(scene, "chosen"), "seconds"), figure(scene, "seconds"));
    scene->more.lacks_recovery = true;
    assert_string_equal(recommended(scene), "provisioned");
    assert_true(gsi_json_flag(route_with(scene, "recommended"), "defer_indexes"));

    scene->more.lacks_recovery = false;
    scene->table->size_bytes = scene->table->item_count = 100000;
    assert_string_equal(recommended(scene), "direct");
    assert_ptr_equal(route_with(scene, "recommended"), route_with(scene, "chosen"));
}

static void an_import_that_outlasts_the_stream_is_not_recommended(void **state)
{
    struct scene *scene = *state;
    begin_sized(scene, 0x1p43, 1024);
    assert_string_not_equal(recommended(scene), "s3");
    assert_string_equal(gsi_json_text(route_with(scene, "outlasts_stream"), "load"), "s3");
    load_cost(scene, GSI_LOAD_S3, false, 0);
    assert_non_null(finding(scene, "outlasts_stream"));
    scene->plan->offline = true;
    conclude(scene);
    assert_null(route_with(scene, "outlasts_stream"));
    load_cost(scene, GSI_LOAD_S3, false, 0);
    assert_near(cost(scene, "verification"), 8 * 4 * 34, 0.02); /* offline, both tables are read twice */
}

static void pre_warming_takes_minutes_and_money_and_is_advised_where_it_pays(void **state)
{
    struct scene *scene = *state;
    begin_sized(scene, 2e9, 1000); /* 500 s at 4,000 a second: warming takes most of what it would save */
    double cold = load_cost(scene, GSI_LOAD_DIRECT, false, 0);
    int64_t cold_s = figure(scene, "seconds");
    assert_null(finding(scene, "load_wcu"));
    assert_near(load_cost(scene, GSI_LOAD_DIRECT, false, 40000) - cold, 3 * 36000 * 0.00065, 0.001);
    assert_int_equal(figure(scene, "seconds") - cold_s, 390 + 50 - 500);

    scene->table->item_count *= 50;
    scene->table->size_bytes *= 50;
    scene->request.load_wcu = 0;
    scene->plan->offline = true;
    conclude(scene);
    assert_mentions(gsi_json_text(finding(scene, "load_wcu"), "message"), "--load-wcu 40000");
}

/* CloudWatch's answer for two periods of five minutes, a quiet and a busy one, with this mean. */
static void use_table(struct scene *scene, double reads_per_s, double writes_per_s)
{
    gsi_traffic_free(&scene->traffic);
    scene->traffic = (struct gsi_traffic){.table = gsi_table_copy(scene->table), .done = true};
    scene->traffic.calls.replies =
        json_pack("[{s:[{s:s, s:[i,i], s:[f,f]}, {s:s, s:[i,i], s:[f,f]}]}]", "MetricDataResults", "Id",
                  "reads0", "Timestamps", 900, 600, "Values", 600 * reads_per_s, 0.0, "Id", "writes0",
                  "Timestamps", 900, 600, "Values", 600 * writes_per_s, 0.0);
    conclude(scene);
}

static void give_owner_a_stream(struct scene *scene, const char *view)
{
    json_object_set_new(scene->table->description, "LatestStreamArn", json_string("arn:stream"));
    json_object_set_new(scene->table->description, "StreamSpecification",
                        json_pack("{s:b, s:s}", "StreamEnabled", true, "StreamViewType", view));
    scene->more.owners_stream = true;
    conclude(scene);
}

static void a_change_costs_one_write_and_reads_only_without_an_image_or_a_fence(void **state)
{
    struct scene *scene = *state;
    begin_sized(scene, 20e9, 2000);
    scene->request.verify = GSI_VERIFY_NONE;
    give_owner_a_stream(scene, "NEW_IMAGE");
    double reads = (double)figure(scene, "read_units");
    double writes = (double)figure(scene, "write_units");
    int64_t idle_s = figure(scene, "seconds");
    assert_near((double)figure(scene, "stream_calls"),
                0.5 * (double)(figure(scene, "stream_shards") * idle_s), 0.001);

    use_table(scene, 0, 600); /* of two units each */
    double seconds = (double)figure(scene, "seconds");
    assert_int_equal(figure(scene, "changes_per_second"), 300);
    assert_true(seconds > 1.05 * (double)idle_s);
    assert_near((double)figure(scene, "stream_calls"), 2 * (double)figure(scene, "stream_shards") * seconds,
                0.001);
    assert_near((double)figure(scene, "write_units") - writes, 300 * seconds * 2 * 3, 0.001);
    assert_int_equal(figure(scene, "read_units"), reads);

    give_owner_a_stream(scene, "OLD_IMAGE");
    assert_near((double)figure(scene, "read_units") - reads, 2 * (double)figure(scene, "changes"), 0.001);
    scene->more.fences.fenced = false;
    give_owner_a_stream(scene, "NEW_AND_OLD_IMAGES");
    assert_near((double)figure(scene, "read_units") - reads, 2 * (double)figure(scene, "changes"), 0.001);
}

static void what_the_application_reads_is_not_there_for_the_scans(void **state)
{
    struct scene *scene = *state;
    begin_sized(scene, 1e12, 40000);
    scene->table->throughput.warm.read = 2000;
    conclude(scene);
    double alone_s = (double)figure(scene, "seconds");
    use_table(scene, 1500, 0);
    assert_near((double)figure(scene, "seconds"), 4 * alone_s, 0.01);
    assert_string_equal(gsi_json_text(scene->estimate, "limit"), "50% of the unused read capacity of orders");
}

static void begin_provisioned(struct scene *scene, struct gsi_units units, const char *const *flags)
{
    struct gsi_table *table = table_of(NO_FLAGS);
    table->on_demand = false;
    table->throughput.provisioned = units;
    begin(scene, table, flags);
    add_items(scene, 100, "'a':{'N':'%d'}", 0);
    scene->more.fences.fenced = true;
}

static void a_read_budget_that_cannot_follow_the_writes_is_a_warning(void **state)
{
    struct scene *scene = *state;
    begin_provisioned(scene, (struct gsi_units){500, 1000}, FLAGS("strategy", "rebuild"));
    give_owner_a_stream(scene, "KEYS_ONLY");
    assert_string_equal(gsi_json_text(finding(scene, "catch_up_limit"), "severity"), "warning");
    assert_mentions(gsi_json_text(finding(scene, "catch_up_limit"), "message"), "above about 250 changes");

    use_table(scene, 0, 300);
    assert_mentions(gsi_json_text(finding(scene, "catch_up_too_slow"), "message"), "has no new images");
    use_table(scene, 0, 200);
    assert_null(finding(scene, "catch_up_too_slow"));
    assert_null(finding(scene, "catch_up_limit"));
    use_table(scene, 200, 200);
    assert_non_null(finding(scene, "catch_up_too_slow"));
    give_owner_a_stream(scene, "NEW_IMAGE");
    assert_null(finding(scene, "catch_up_too_slow"));
}

static void a_new_lsi_can_leave_too_few_write_units_to_follow(void **state)
{
    struct scene *scene = *state;
    begin_provisioned(scene, (struct gsi_units){500, 100}, FLAGS("lsi", "new=a:N"));
    use_table(scene, 0, 40);
    assert_null(finding(scene, "catch_up_too_slow"));
    use_table(scene, 0, 70);
    assert_mentions(gsi_json_text(finding(scene, "catch_up_too_slow"), "message"),
                    "the write capacity of orders_v2 follows about 50 changes");
    scene->plan->offline = true;
    conclude(scene);
    assert_null(finding(scene, "catch_up_too_slow"));
}

static void a_new_table_of_one_unit_has_no_burst(void **state)
{
    struct scene *scene = *state;
    begin_provisioned(scene, (struct gsi_units){1, 1}, FLAGS("strategy", "rebuild"));
    conclude(scene);
    assert_in_range(figure(scene, "seconds"), 40 + 100, 40 + 110);
}

/* All the items of add_items have one partition key. */
static void one_huge_partition_key_takes_a_thousand_writes_a_second(void **state)
{
    struct scene *scene = *state;
    begin(scene, table_of(NO_FLAGS), FLAGS("lsi", "new=a:N"));
    add_items(scene, 1000, "'a':{'N':'%d'}", 0);
    scene->plan->stats->table_items = 1e6;
    scene->plan->stats->coverage = 1;
    conclude(scene);
    assert_in_range(figure(scene, "seconds"), 2000, 2100);
    assert_string_equal(gsi_json_text(scene->estimate, "limit"), "the largest partition key of orders_v2");
    assert_null(finding(scene, "load_wcu"));

    scene->plan->stats->coverage = 0.001; /* then it is one of a thousand such keys */
    conclude(scene);
    assert_in_range(figure(scene, "seconds"), 500, 600);
}

static void items_that_the_sample_cannot_account_for_may_be_one_huge_key(void **state)
{
    struct scene *scene = *state;
    begin(scene, table_of(NO_FLAGS), FLAGS("lsi", "new=a:N"));
    add_items(scene, 100, "'a':{'N':'%d'}", 0);
    scene->plan->stats->complete = false;
    scene->plan->stats->table_items = 1e6;
    scene->table->item_count = 1100000;
    conclude(scene);
    assert_null(finding(scene, "rough_estimate"));
    scene->table->item_count = 1600000;
    conclude(scene);
    assert_mentions(gsi_json_text(finding(scene, "rough_estimate"), "message"), "at least 10 minutes");
}

static void a_new_key_needs_disk_and_past_the_bound_a_second_pass(void **state)
{
    struct scene *scene = *state;
    begin_sized(scene, 1e10, 1000);
    conclude(scene);
    assert_null(json_object_get(scene->estimate, "spill_bytes"));
    double one_pass = cost(scene, "verification");
    scene->plan->new_key = true;
    conclude(scene);
    assert_in_range(figure(scene, "spill_bytes"), 2 * 32 * 1e7, 2 * 200 * 1e7);
    assert_near(cost(scene, "verification"), one_pass, 0.001);

    scene->table->item_count *= 1000;
    scene->table->size_bytes *= 1000;
    conclude(scene);
    assert_int_equal(figure(scene, "spill_bytes"), INT64_C(64) << 30);
    assert_near(cost(scene, "verification"), 2000 * one_pass, 0.01);
}

static void a_key_of_few_values_holds_up_its_index(void **state)
{
    struct scene *scene = *state;
    begin(scene, table_of(FLAGS("gsi", "old=a:S")), FLAGS("strategy", "rebuild"));
    add_items(scene, 100, "'a':{'S':'light%d'}", 0);
    add_items(scene, 100, "'a':{'S':'heavy'}", 0);
    scene->plan->stats->table_items = 2e6;
    conclude(scene);
    assert_in_range(figure(scene, "seconds"), 1000, 1100);
    assert_string_equal(gsi_json_text(scene->estimate, "limit"), "the largest partition key of index old");
    assert_null(finding(scene, "skewed_key")); /* the source has lived with it */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(writes_follow_each_projection_and_scale_to_the_table),
        SCENE(the_slowest_limit_sets_the_duration),
        SCENE(the_pause_allows_for_the_services_delays_and_grows_with_the_shards),
        SCENE(the_owners_stream_costs_a_comparison_unless_it_is_closed),
        SCENE(an_offline_rebuild_and_an_adopted_target_each_wait_a_lead),
        SCENE(a_derive_writes_only_what_is_due),
        SCENE(an_index_is_counted_at_its_own_read_capacity),
        SCENE(a_terabyte_of_1_kb_items_costs_what_the_price_list_gives),
        SCENE(a_terabyte_of_small_items_costs_what_the_price_list_gives),
        SCENE(a_route_with_more_steps_is_recommended_only_where_it_pays),
        SCENE(an_import_that_outlasts_the_stream_is_not_recommended),
        SCENE(pre_warming_takes_minutes_and_money_and_is_advised_where_it_pays),
        SCENE(a_change_costs_one_write_and_reads_only_without_an_image_or_a_fence),
        SCENE(what_the_application_reads_is_not_there_for_the_scans),
        SCENE(a_read_budget_that_cannot_follow_the_writes_is_a_warning),
        SCENE(a_new_lsi_can_leave_too_few_write_units_to_follow),
        SCENE(a_new_table_of_one_unit_has_no_burst),
        SCENE(one_huge_partition_key_takes_a_thousand_writes_a_second),
        SCENE(items_that_the_sample_cannot_account_for_may_be_one_huge_key),
        SCENE(a_new_key_needs_disk_and_past_the_bound_a_second_pass),
        SCENE(a_key_of_few_values_holds_up_its_index),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
