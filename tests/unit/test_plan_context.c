/* The statistics of the items, and the findings and the estimate that come of them. */
#include "plan/context.h"
#include "plans.h"

struct scene {
    struct gsi_request request;
    struct gsi_table *table;
    struct gsi_plan *plan;
    struct gsi_plan_context more; /* what a test adds to the context */
    json_t *findings;
    json_t *estimate;
};

static int set_up(void **state)
{
    struct scene *scene = *state = gsi_alloc(1, sizeof *scene);
    scene->findings = json_array();
    return 0;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    gsi_plan_free(scene->plan);
    gsi_table_free(scene->table);
    gsi_wanted_free(&scene->request.wanted);
    json_decref(scene->findings);
    json_decref(scene->estimate);
    free(scene);
    return 0;
}

static void begin(struct scene *scene, struct gsi_table *table, const char *const *flags)
{
    struct gsi_error error = {0};
    scene->table = table;
    scene->request.wanted = wanted_of(flags);
    struct gsi_plan *plan = scene->plan = gsi_plan_make(table, &scene->request.wanted, &error);
    assert_string_equal(error.message, "");
    plan->stats = gsi_item_stats_new(table, plan->result, plan->derivation, false);
    plan->stats->complete = true;
}

/* `members` is JSON with ' for ", and may use %d for the item's number. `padding` is a string's length. */
static void add_items(struct scene *scene, int count, const char *members, int padding)
{
    struct gsi_item_stats *stats = scene->plan->stats;
    for (int i = 0; i < count; i++) {
        struct gsi_buf text = {0};
        struct gsi_item item;
        gsi_buf_printf(&text, "{'pk':{'S':'p'},'sk':{'N':'%d'},'pad':{'S':'%*s'},", (int)stats->items,
                       padding, "");
        gsi_buf_printf(&text, members, (int)stats->items);
        gsi_buf_add_text(&text, "}");
        for (char *quote = gsi_buf_text(&text); (quote = strchr(quote, '\''));)
            *quote = '"';
        assert_true(gsi_skim_text(stats->skimmer, gsi_buf_span(&text), &item));
        gsi_item_stats_add(stats, &item, NULL);
        gsi_buf_free(&text);
    }
    stats->table_items = (double)stats->items;
}

static void conclude(struct scene *scene)
{
    struct gsi_plan_context context = scene->more;
    context.request = &scene->request;
    context.plan = scene->plan;
    context.source = scene->table;
    context.service = &gsi_aws_traits;
    json_array_clear(scene->findings);
    json_decref(scene->estimate);
    gsi_plan_judge_items(&context, scene->findings);
    gsi_plan_advise(&context, scene->findings);
    scene->estimate = gsi_plan_estimate(&context, scene->findings);
}

static const json_t *finding(const struct scene *scene, const char *code)
{
    for (size_t i = 0; i < json_array_size(scene->findings); i++)
        if (gsi_json_is(json_array_get(scene->findings, i), "code", code))
            return json_array_get(scene->findings, i);
    return NULL;
}

static void a_heavy_key_is_found_among_many_light_ones(void **state)
{
    struct scene *scene = *state;
    begin(scene, table_of(NO_FLAGS), FLAGS("gsi", "new=a:S"));
    add_items(scene, 3000, "'a':{'S':'light%d'}", 0);
    conclude(scene);
    assert_null(finding(scene, "skewed_key"));
    for (int i = 0; i < 3000; i++) {
        add_items(scene, 1, "'a':{'S':'heavy'}", 0);
        add_items(scene, 1, "'a':{'S':'light%d'}", 0);
    }
    conclude(scene);
    assert_mentions(gsi_json_text(finding(scene, "skewed_key"), "message"),
                    "33% of its items have the same partition key as the item "
                    "{\"pk\":{\"S\":\"p\"},\"sk\":{\"N\":\"3014\"}}");
    assert_null(strstr(gsi_json_text(finding(scene, "skewed_key"), "message"), "heavy"));
}

static void an_lsi_entry_counts_toward_the_size_of_its_item(void **state)
{
    struct scene *scene = *state;
    begin(scene, table_of(NO_FLAGS),
          FLAGS("lsi", "whole=a:N", "lsi", "slim=b:N", "project", "slim=keys-only"));
    add_items(scene, 1, "'a':{'N':'1'}", 200000);
    add_items(scene, 1, "'b':{'N':'1'}", 400000);
    add_items(scene, 2, "'a':{'N':'1'}", 210000);
    conclude(scene);
    assert_int_equal(gsi_json_integer(finding(scene, "oversized_items"), "count"), 2);
}

static void an_empty_index_in_a_sample_says_that_it_is_one(void **state)
{
    struct scene *scene = *state;
    begin(scene, table_of(NO_FLAGS), FLAGS("gsi", "new=custmer:S"));
    add_items(scene, 5, "'cust\\u006fmer':{'S':'c'}", 0);
    scene->plan->stats->complete = false;
    conclude(scene);
    const json_t *empty = finding(scene, "empty_index");
    assert_string_equal(gsi_json_text(empty, "severity"), "error");
    assert_mentions(gsi_json_text(empty, "message"), "did you mean \"customer\"");
    assert_mentions(gsi_json_text(empty, "message"), "only a sample");
}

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
    assert_in_range(gsi_json_integer(scene->estimate, "seconds"), 20000,
                    20500); /* an LSI shares its table's */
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
    assert_int_equal(gsi_json_integer(scene->estimate, "write_units"), 60 + 60 + 90);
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

static void a_new_key_takes_the_old_one_out_of_narrow_indexes(void **state)
{
    struct scene *scene = *state;
    begin(scene,
          table_of(FLAGS("gsi", "whole=a:N", "gsi", "named=a:N", "project", "named=pk,sk", "gsi", "slim=sk:N",
                         "project", "slim=keys-only")),
          FLAGS("key", "a"));
    conclude(scene);
    assert_mentions(gsi_json_text(finding(scene, "old_key_not_projected"), "message"),
                    "the index slim no longer holds \"pk\".");
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(a_heavy_key_is_found_among_many_light_ones),
        SCENE(an_lsi_entry_counts_toward_the_size_of_its_item),
        SCENE(an_empty_index_in_a_sample_says_that_it_is_one),
        SCENE(writes_follow_each_projection_and_scale_to_the_table),
        SCENE(the_slowest_limit_sets_the_duration),
        SCENE(an_index_is_counted_at_its_own_read_capacity),
        SCENE(a_new_key_takes_the_old_one_out_of_narrow_indexes),
        SCENE(the_pause_allows_for_the_services_delays_and_grows_with_the_shards),
        SCENE(the_owners_stream_costs_a_comparison_unless_it_is_closed),
        SCENE(an_offline_rebuild_and_an_adopted_target_each_wait_a_lead),
        SCENE(a_derive_writes_only_what_is_due),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
