#include "plan/identity.h"
#include "plans.h"

struct trial {
    struct gsi_table *table;
    struct gsi_wanted wanted;
    struct gsi_plan *plan;
    struct gsi_error error;
};

static struct trial try_on(struct gsi_table *table, const char *const *flags)
{
    struct trial trial = {.table = table, .wanted = wanted_of(flags)};
    trial.plan = gsi_plan_make(table, &trial.wanted, &trial.error);
    return trial;
}

static void end_trial(struct trial *trial)
{
    gsi_plan_free(trial->plan);
    gsi_wanted_free(&trial->wanted);
    gsi_table_free(trial->table);
}

static void expect_route(struct gsi_table *table, const char *const *flags, enum gsi_strategy strategy,
                         size_t additions, size_t drops)
{
    struct trial trial = try_on(table, flags);
    assert_string_equal(trial.error.message, "");
    assert_int_equal(trial.plan->strategy, strategy);
    assert_int_equal(trial.plan->additions.count, additions);
    assert_int_equal(json_array_size(trial.plan->drops), drops);
    end_trial(&trial);
}

static void expect_error(struct gsi_table *table, const char *const *flags, enum gsi_code code,
                         const char *part)
{
    struct trial trial = try_on(table, flags);
    assert_null(trial.plan);
    assert_int_equal(trial.error.code, code);
    assert_mentions(trial.error.message, part);
    end_trial(&trial);
}

static struct gsi_table *indexed(const char *status)
{
    struct gsi_table *table = table_of(FLAGS("gsi", "old=a:S,b:N"));
    snprintf(table->indexes.at[0].status, sizeof table->indexes.at[0].status, "%s", status);
    return table;
}

static void routes(void **state)
{
    (void)state;
    expect_route(indexed("ACTIVE"), FLAGS("gsi", "new=c:S"), GSI_STRATEGY_IN_PLACE, 1, 0);
    expect_route(indexed("ACTIVE"), FLAGS("drop", "old"), GSI_STRATEGY_IN_PLACE, 0, 1);
    expect_route(indexed("ACTIVE"), FLAGS("derive", "x={a}"), GSI_STRATEGY_IN_PLACE, 0, 0);
    expect_route(indexed("ACTIVE"), FLAGS("lsi", "new=c:S"), GSI_STRATEGY_REBUILD, 1, 0);
    expect_route(indexed("ACTIVE"), FLAGS("key", "sk,pk"), GSI_STRATEGY_REBUILD, 0, 0);
    expect_route(indexed("ACTIVE"), FLAGS("strategy", "rebuild"), GSI_STRATEGY_REBUILD, 0, 0);
}

static void nothing_to_do(void **state)
{
    (void)state;
    expect_route(indexed("ACTIVE"), FLAGS("gsi", "old=a,b"), GSI_STRATEGY_NONE, 0, 0);
    expect_route(indexed("UPDATING"), FLAGS("gsi", "old=a,b"), GSI_STRATEGY_NONE, 0, 0);
    expect_route(indexed("ACTIVE"), FLAGS("drop", "absent"), GSI_STRATEGY_NONE, 0, 0);
    expect_route(indexed("ACTIVE"), FLAGS("key", "pk,sk:N"), GSI_STRATEGY_NONE, 0, 0);
    expect_route(table_of(FLAGS("lsi", "old=c:S")), FLAGS("lsi", "old=c"), GSI_STRATEGY_NONE, 0, 0);
}

static void indexes_in_flux(void **state)
{
    (void)state;
    expect_route(indexed("CREATING"), FLAGS("gsi", "old=a,b"), GSI_STRATEGY_IN_PLACE, 1, 0);
    expect_route(indexed("CREATING"), NO_FLAGS, GSI_STRATEGY_NONE, 0, 0);
    expect_route(indexed("DELETING"), FLAGS("gsi", "old=a,b"), GSI_STRATEGY_IN_PLACE, 1, 1);
    expect_route(indexed("DELETING"), FLAGS("drop", "old"), GSI_STRATEGY_IN_PLACE, 0, 1);
    struct gsi_table *throttled = indexed("UPDATING");
    throttled->indexes.at[0].backfilling = true;
    expect_route(throttled, FLAGS("gsi", "old=a,b"), GSI_STRATEGY_IN_PLACE, 1, 0);
}

static void replacing_an_index(void **state)
{
    (void)state;
    expect_error(indexed("ACTIVE"), FLAGS("gsi", "old=c:S"), GSI_E_REFUSED,
                 "(GSI a:S,b:N, projecting all), not as wanted (GSI c:S, projecting all)");
    expect_error(indexed("ACTIVE"), FLAGS("gsi", "old=a,b", "project", "old=keys-only"), GSI_E_REFUSED,
                 "keys-only");
    expect_route(indexed("ACTIVE"), FLAGS("gsi", "old=a:N", "drop", "old"), GSI_STRATEGY_IN_PLACE, 1, 1);
    expect_route(indexed("ACTIVE"), FLAGS("gsi", "old=a,b", "drop", "old"), GSI_STRATEGY_NONE, 0, 0);
}

static void illegal_changes(void **state)
{
    (void)state;
    const struct {
        const char *const *table;
        const char *const *flags;
        const char *message;
    } cases[] = {
        {NO_FLAGS, FLAGS("gsi", "new=sk:S"), "defines \"sk\" as N"},
        {NO_FLAGS, FLAGS("key", "pk:N"), "defines \"pk\" as S"},
        {FLAGS("gsi", "old=a:S"), FLAGS("lsi", "new=a:B"), "defines \"a\" as S"},
        {NO_FLAGS, FLAGS("lsi", "new=a:S", "strategy", "in-place"), "cannot be made in place"},
        {NO_FLAGS, FLAGS("key", "a:S", "strategy", "in-place"), "cannot be made in place"},
        {FLAGS("key", "pk:S"), FLAGS("lsi", "new=a:S"), "needs a table with a sort key"},
        {NO_FLAGS, FLAGS("lsi", "new=pk"), "cannot sort by"},
        {FLAGS("lsi", "old=a:S"), FLAGS("key", "b:S,sk"), "an LSI must have the table's"},
        {FLAGS("lsi", "old=a:S"), FLAGS("key", "pk"), "needs a table with a sort key"},
        {FLAGS("lsi", "old=a:S"), FLAGS("drop", "old"), "cannot be dropped in place"},
        {NO_FLAGS, FLAGS("derive", "pk=x{a}"), "primary key"},
        {NO_FLAGS, FLAGS("gsi", "new=x:N", "derive", "x=n{a}"), "--derive makes \"x\" S"},
        {FLAGS("gsi", "old=x:N"), FLAGS("gsi", "new=x", "derive", "x=n{a}"), "--derive makes \"x\" S"},
        {FLAGS("lsi", "ls1=a:S", "lsi", "ls2=b:S", "lsi", "ls3=c:S", "lsi", "ls4=d:S", "lsi", "ls5=e:S"),
         FLAGS("lsi", "ls6=f:S"), "at most 5 LSIs"},
    };
    for (size_t i = 0; i < GSI_COUNT(cases); i++)
        expect_error(table_of(cases[i].table), cases[i].flags, GSI_E_USAGE, cases[i].message);
    expect_route(table_of(FLAGS("lsi", "old=a:S")), FLAGS("key", "b:S,sk", "drop", "old"),
                 GSI_STRATEGY_REBUILD, 0, 1);
}

static struct gsi_table *with_gsis(size_t count, const char *projection)
{
    struct gsi_table *table = table_of(FLAGS("gsi", "old=a:S", "project", projection));
    for (size_t i = 1; i < count; i++)
        snprintf(gsi_index_add(&table->indexes, table->indexes.at)->name, GSI_NAME_BYTES, "old%zu", i);
    return table;
}

static void quotas(void **state)
{
    (void)state;
    expect_route(with_gsis(19, "old=all"), FLAGS("gsi", "new=b:S"), GSI_STRATEGY_IN_PLACE, 1, 0);
    expect_route(with_gsis(20, "old=all"), FLAGS("gsi", "new=b:S"), GSI_STRATEGY_IN_PLACE, 1, 0);
    expect_route(with_gsis(20, "old=all"), FLAGS("gsi", "new=b:S", "drop", "old"), GSI_STRATEGY_IN_PLACE, 1,
                 1);
    expect_route(with_gsis(25, "old=all"), FLAGS("gsi", "new=b:S"), GSI_STRATEGY_IN_PLACE, 1, 0);
    expect_error(with_gsis(10, "old=b,c,d,e,f,g,h,i,j,k"), FLAGS("gsi", "new=b:S", "project", "new=z"),
                 GSI_E_USAGE, "101 attributes");
}

static struct gsi_table *replicated(void)
{
    struct gsi_table *table = table_of(NO_FLAGS);
    json_object_set_new(table->description, "Replicas", json_pack("[{s:s}]", "RegionName", "us-west-2"));
    return table;
}

static void replicas(void **state)
{
    (void)state;
    expect_route(replicated(), FLAGS("gsi", "new=a:S"), GSI_STRATEGY_IN_PLACE, 1, 0);
    expect_error(replicated(), FLAGS("lsi", "new=a:S"), GSI_E_REFUSED, "replicas");
    expect_error(replicated(), FLAGS("derive", "x={a}"), GSI_E_REFUSED, "replicas");
}

static void capacity_of_new_indexes(void **state)
{
    (void)state;
    struct gsi_table *table = table_of(NO_FLAGS);
    table->on_demand = false;
    table->throughput = (struct gsi_throughput){.provisioned = {30, 20}, .warm = {30, 20}};
    const char *const *flags = FLAGS("gsi", "one=a:S", "gsi", "two=b:S", "capacity", "two=3,2");
    struct trial trial = try_on(table, flags);
    assert_int_equal(trial.plan->additions.at[0].throughput.provisioned.write, 20);
    assert_int_equal(trial.plan->additions.at[0].throughput.warm.write, 0);
    assert_int_equal(trial.plan->additions.at[1].throughput.provisioned.write, 2);
    end_trial(&trial);

    table = table_of(NO_FLAGS);
    table->throughput.cap = (struct gsi_units){900, 800};
    trial = try_on(table, flags);
    assert_int_equal(trial.plan->additions.at[1].throughput.provisioned.write, 0);
    assert_int_equal(trial.plan->additions.at[1].throughput.cap.write, 800);
    end_trial(&trial);
}

static void types_come_from_the_table_the_request_and_the_rules(void **state)
{
    (void)state;
    struct trial trial = try_on(indexed("ACTIVE"), FLAGS("gsi", "new=b+c+x+y,open", "gsi", "two=c:B",
                                                         "derive", "x=X#{q}", "derive", "y={sk}"));
    struct gsi_buf text = {0};
    gsi_key_schema_text(&trial.plan->additions.at[0].key, &text);
    assert_string_equal(gsi_buf_text(&text), "b:N+c:B+x:S+y:N,open");
    assert_string_equal(gsi_plan_open_attribute(trial.plan), "open");
    struct gsi_table *other = table_of(FLAGS("gsi", "any=open:N"));
    gsi_plan_adopt_types(trial.plan, other);
    assert_null(gsi_plan_open_attribute(trial.plan));
    gsi_table_free(other);
    gsi_buf_free(&text);
    end_trial(&trial);
}

static bool may_collide(const char *const *flags)
{
    struct trial trial = try_on(table_of(NO_FLAGS), flags);
    assert_true(trial.plan->new_key);
    bool may = gsi_plan_may_collide(trial.plan, trial.table);
    end_trial(&trial);
    return may;
}

static void collisions_are_possible_unless_the_old_key_is_kept(void **state)
{
    (void)state;
    assert_false(may_collide(FLAGS("key", "sk,pk")));
    assert_true(may_collide(FLAGS("key", "pk")));
    assert_true(may_collide(FLAGS("key", "x,sk", "derive", "x=x{pk}")));
}

static void target_names(void **state)
{
    (void)state;
    static const char *const names[][2] = {
        {"orders", "orders_v2"}, {"orders_v2", "orders_v3"},  {"a_v9", "a_v10"},     {"a_v", "a_v_v2"},
        {"a_v02", "a_v02_v2"},   {"a_v2_old", "a_v2_old_v2"}, {"a_v2x", "a_v2x_v2"},
    };
    char name[GSI_NAME_BYTES];
    struct gsi_error error = {0};
    for (size_t i = 0; i < GSI_COUNT(names); i++) {
        assert_true(gsi_target_name(names[i][0], NULL, name, &error));
        assert_string_equal(name, names[i][1]);
    }
    char longest[GSI_NAME_BYTES] = "";
    memset(longest, 'a', 252);
    assert_true(gsi_target_name(longest, NULL, name, &error));
    longest[252] = 'a';
    assert_false(gsi_target_name(longest, NULL, name, &error));
    assert_int_equal(error.code, GSI_E_USAGE);
    error = (struct gsi_error){0};
    assert_false(gsi_target_name("orders", "orders", name, &error));
    assert_int_equal(error.code, GSI_E_REFUSED);
}

static bool has_fingerprint(struct gsi_table *table, const char *const *flags, const char *fingerprint)
{
    struct trial trial = try_on(table, flags);
    bool same = strcmp(trial.plan->fingerprint, fingerprint) == 0;
    end_trial(&trial);
    return same;
}

static void the_fingerprint_is_of_the_result_alone(void **state)
{
    (void)state;
    const char *const *flags = FLAGS("gsi", "one=a:S", "gsi", "two=b:N", "project", "two=x,y");
    const char *released = "73b8106fde7bdbd3664a6fecedad43ba"; /* saved state holds it */
    assert_true(has_fingerprint(table_of(NO_FLAGS), flags, released));
    assert_true(has_fingerprint(table_of(FLAGS("gsi", "one=a:S")), flags, released));
    assert_true(has_fingerprint(table_of(NO_FLAGS),
                                FLAGS("gsi", "two=b:N", "gsi", "one=a:S", "project", "two=y,x", "capacity",
                                      "one=5,5", "strategy", "rebuild"),
                                released));
    assert_false(has_fingerprint(table_of(flags), FLAGS("drop", "one"), released));
    assert_false(has_fingerprint(table_of(flags), FLAGS("derive", "a={c}"), released));
    assert_false(has_fingerprint(table_of(flags), FLAGS("key", "sk,pk"), released));
}

static void expect_basis(struct gsi_table *now, const char *refusal)
{
    struct gsi_table *before = table_of(FLAGS("gsi", "kept=a:S", "gsi", "gone=b:S"));
    struct gsi_wanted wanted = wanted_of(FLAGS("gsi", "new=c:S", "drop", "gone"));
    json_t *basis = gsi_basis_new(before);
    struct gsi_error error = {0};
    assert_int_equal(gsi_basis_check(basis, now, &wanted, &error), !refusal);
    assert_int_equal(error.code, refusal ? GSI_E_REFUSED : GSI_OK);
    assert_mentions(error.message, refusal ? refusal : "");
    json_decref(basis);
    gsi_wanted_free(&wanted);
    gsi_table_free(before);
    gsi_table_free(now);
}

static void a_saved_plan_allows_only_its_own_changes(void **state)
{
    (void)state;
    expect_basis(table_of(FLAGS("gsi", "gone=b:S", "gsi", "kept=a:S")), NULL);
    expect_basis(table_of(FLAGS("gsi", "kept=a:S")), NULL);
    expect_basis(table_of(FLAGS("gsi", "kept=a:S", "gsi", "new=c:S")), NULL);
    expect_basis(table_of(FLAGS("gsi", "gone=b:S")), "kept was dropped");
    expect_basis(table_of(FLAGS("gsi", "kept=a:S", "gsi", "gone=z:S")), "gone was redefined");
    expect_basis(table_of(FLAGS("gsi", "kept=a:S", "gsi", "other=c:S")), "other was added");
    struct gsi_table *recreated = table_of(FLAGS("gsi", "kept=a:S", "gsi", "gone=b:S"));
    json_object_set_new(recreated->description, "TableId", json_string("2"));
    expect_basis(recreated, "another table");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(routes),
        cmocka_unit_test(nothing_to_do),
        cmocka_unit_test(indexes_in_flux),
        cmocka_unit_test(replacing_an_index),
        cmocka_unit_test(illegal_changes),
        cmocka_unit_test(quotas),
        cmocka_unit_test(replicas),
        cmocka_unit_test(capacity_of_new_indexes),
        cmocka_unit_test(types_come_from_the_table_the_request_and_the_rules),
        cmocka_unit_test(collisions_are_possible_unless_the_old_key_is_kept),
        cmocka_unit_test(target_names),
        cmocka_unit_test(the_fingerprint_is_of_the_result_alone),
        cmocka_unit_test(a_saved_plan_allows_only_its_own_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
