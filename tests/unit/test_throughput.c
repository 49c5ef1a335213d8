/* The capacity that a new table should have, and the requests that give it that. */
#include "plans.h"
#include "table/throughput.h"

/* A provisioned table with these GSIs, each with the table's units. */
static struct gsi_table *provisioned(int64_t read, int64_t write, const char *const *flags)
{
    struct gsi_table *table = table_of(flags);
    table->on_demand = false;
    for (struct gsi_table_part part = {0}; gsi_table_next_part(table, &part);)
        part.throughput->provisioned = (struct gsi_units){read, write};
    return table;
}

static struct gsi_throughput *index_of(struct gsi_table *table, const char *name)
{
    return &gsi_index_find(&table->indexes, name)->throughput;
}

/* `expected` is JSON with ' for ", or NULL for no request. */
static void expect_request(enum gsi_capacity_change change, const struct gsi_table *source,
                           const struct gsi_table *target, const char *expected)
{
    struct gsi_table *wanted = gsi_throughput_matching(source, target);
    json_t *request = gsi_throughput_request(change, target, wanted);
    struct gsi_buf text = {0};
    if (request)
        gsi_buf_add_json(&text, request);
    for (char *quote = gsi_buf_text(&text); (quote = strchr(quote, '"'));)
        *quote = '\'';
    assert_string_equal(gsi_buf_text(&text), expected ? expected : "");
    gsi_buf_free(&text);
    json_decref(request);
    gsi_table_free(wanted);
}

#define UNITS(read, write) \
    "'ProvisionedThroughput':{'ReadCapacityUnits':" #read ",'WriteCapacityUnits':" #write "}"
#define CAPS(read, write) \
    "'OnDemandThroughput':{'MaxReadRequestUnits':" #read ",'MaxWriteRequestUnits':" #write "}"
#define INDEX(name, units) "{'Update':{'IndexName':'" name "'," units "}}"
#define INDEXES(updates) "'GlobalSecondaryIndexUpdates':[" updates "]"

static void equal_tables_need_no_request(void **state)
{
    (void)state;
    struct gsi_table *source = provisioned(5, 7, FLAGS("gsi", "old=a:S"));
    struct gsi_table *target =
        provisioned(5, 7, FLAGS("gsi", "old=a:S", "gsi", "new=b:S", "lsi", "local=c:S"));
    for (enum gsi_capacity_change change = 0; change <= GSI_CAPACITY_LOAD; change++)
        expect_request(change, source, target, NULL);
    gsi_table_free(source);
    gsi_table_free(target);
}

static void increases_go_apart_from_decreases(void **state)
{
    (void)state;
    struct gsi_table *source = provisioned(90, 10, FLAGS("gsi", "old=a:S"));
    struct gsi_table *target = provisioned(50, 50, FLAGS("gsi", "old=a:S"));
    index_of(source, "old")->provisioned = (struct gsi_units){50, 60};
    expect_request(GSI_CAPACITY_RAISE, source, target,
                   "{" UNITS(90, 50) "," INDEXES(INDEX("old", UNITS(50, 60))) "}");
    expect_request(GSI_CAPACITY_LOWER, source, target, "{" UNITS(50, 10) "}");
    gsi_table_free(source);
    gsi_table_free(target);
}

static void a_new_index_follows_the_table_unless_its_units_were_chosen(void **state)
{
    (void)state;
    struct gsi_table *source = provisioned(300, 200, FLAGS("gsi", "redefined=a:S"));
    struct gsi_table *target =
        provisioned(50, 50, FLAGS("gsi", "new=b:S", "gsi", "chosen=c:S", "gsi", "redefined=d:S"));
    index_of(source, "redefined")->provisioned = (struct gsi_units){900, 5};
    index_of(target, "chosen")->provisioned = (struct gsi_units){7, 9};
    expect_request(GSI_CAPACITY_RAISE, source, target,
                   "{" UNITS(300, 200) "," INDEXES(
                       INDEX("new", UNITS(300, 200)) "," INDEX("redefined", UNITS(900, 200))) "}");
    gsi_table_free(source);
    gsi_table_free(target);
}

static void the_billing_mode_changes_first_and_alone(void **state)
{
    (void)state;
    struct gsi_table *fixed = provisioned(30, 20, NO_FLAGS);
    struct gsi_table *on_demand = table_of(FLAGS("gsi", "new=b:S"));
    on_demand->throughput.cap.read = 99;
    expect_request(
        GSI_CAPACITY_MODE, fixed, on_demand,
        "{'BillingMode':'PROVISIONED'," UNITS(30, 20) "," INDEXES(INDEX("new", UNITS(30, 20))) "}");
    expect_request(GSI_CAPACITY_MODE, on_demand, fixed, "{'BillingMode':'PAY_PER_REQUEST'}");
    expect_request(GSI_CAPACITY_RAISE, on_demand, fixed, NULL);
    gsi_table_free(fixed);
    gsi_table_free(on_demand);
}

static void no_cap_is_more_than_any_cap(void **state)
{
    (void)state;
    struct gsi_table *source = table_of(NO_FLAGS), *target = table_of(NO_FLAGS);
    source->throughput.cap = (struct gsi_units){.write = 40};
    target->throughput.cap = (struct gsi_units){.read = 70};
    expect_request(GSI_CAPACITY_RAISE, source, target, "{" CAPS(-1, -1) "}");
    expect_request(GSI_CAPACITY_LOWER, source, target, "{" CAPS(70, 40) "}");
    struct gsi_buf shortfall = {0};
    assert_true(gsi_throughput_shortfall(target, source, &shortfall));
    assert_string_equal(gsi_buf_text(&shortfall), "the table is limited to 70 read units and needs no limit");
    target->throughput.cap.read = 0;
    assert_false(gsi_throughput_shortfall(target, source, &shortfall));
    gsi_buf_free(&shortfall);
    gsi_table_free(source);
    gsi_table_free(target);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_tables_need_no_request),
        cmocka_unit_test(increases_go_apart_from_decreases),
        cmocka_unit_test(a_new_index_follows_the_table_unless_its_units_were_chosen),
        cmocka_unit_test(the_billing_mode_changes_first_and_alone),
        cmocka_unit_test(no_cap_is_more_than_any_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
