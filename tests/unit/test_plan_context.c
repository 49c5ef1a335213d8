/* The statistics of the items, and the findings that come of them. */
#include "plan_scene.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(a_heavy_key_is_found_among_many_light_ones),
        SCENE(an_lsi_entry_counts_toward_the_size_of_its_item),
        SCENE(an_empty_index_in_a_sample_says_that_it_is_one),
        SCENE(a_new_key_takes_the_old_one_out_of_narrow_indexes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
