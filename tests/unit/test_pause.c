/* The forecast of a cutover's pause. */
#include <math.h>

#include "base/buf.h"
#include "plan/pause.h"
#include "unit.h"

static const struct gsi_pause_basis small = {.service = &gsi_aws_traits, .round_trip_s = 0.01, .shards = 4};

static void on_aws_it_allows_for_the_quiet_window_and_for_closing_the_stream(void **unused)
{
    (void)unused;
    struct gsi_pause_basis basis = small;
    assert_in_range(gsi_pause_forecast_s(&basis), 3 + 10, 14);
    basis.service = &gsi_emulator_traits;
    basis.round_trip_s = 0.001;
    assert_in_range(gsi_pause_forecast_s(&basis) * 1000, 500, 1000);
}

static void a_carried_stream_takes_its_time_to_come_on(void **unused)
{
    (void)unused;
    struct gsi_pause_basis basis = small;
    basis.carries_stream = true;
    assert_float_equal(gsi_pause_forecast_s(&basis) - gsi_pause_forecast_s(&small), 10, 1e-3);
}

/* DescribeStream lists a thousand shards a second at best, however near the service is. */
static void shards_and_distance_lengthen_it(void **unused)
{
    (void)unused;
    struct gsi_pause_basis basis = small;
    basis.shards = 10000;
    basis.round_trip_s = 0;
    double near_s = gsi_pause_forecast_s(&basis);
    assert_true(near_s >= gsi_pause_forecast_s(&small) + 10);
    basis.round_trip_s = 0.1;
    assert_true(gsi_pause_forecast_s(&basis) >= near_s + 30);
}

static void a_young_stream_has_fewer_shards_to_list(void **unused)
{
    (void)unused;
    struct gsi_pause_basis basis = small;
    basis.shards = 5000;
    double day_old_s = gsi_pause_forecast_s(&basis);
    basis.listed_shards = 5000;
    assert_float_equal(day_old_s - gsi_pause_forecast_s(&basis), 60, 1e-3);
}

static void a_comparison_takes_the_place_of_closing_the_stream(void **unused)
{
    (void)unused;
    struct gsi_pause_basis basis = small;
    basis.comparison_s = 3600;
    assert_in_range(gsi_pause_forecast_s(&basis), 3603, 3604);
}

static void a_comparison_is_bound_by_read_units_or_else_by_items(void **unused)
{
    (void)unused;
    assert_float_equal(gsi_pause_comparison_s(1e6, 4096e6, 500), 2000, 1e-3);
    assert_float_equal(gsi_pause_comparison_s(1e6, 4096e6, INFINITY), 10, 1e-3);
    assert_true(gsi_pause_comparison_s(0, 0, INFINITY) > 0); /* 0 would mean that nothing is compared */
}

static void shards_are_guessed_from_the_most_that_traffic_or_size_needs(void **unused)
{
    (void)unused;
    struct gsi_table table = {.throughput.provisioned = {5, 5}};
    assert_int_equal(gsi_pause_guess_shards(&table, 0), 1);
    assert_int_equal(gsi_pause_guess_shards(&table, 750e9), 100);
    table.on_demand = true;
    assert_int_equal(gsi_pause_guess_shards(&table, 0), 4);
    table.throughput.warm.write = 50000;
    assert_int_equal(gsi_pause_guess_shards(&table, 75e9), 50);
    table.throughput.warm.read = 600000;
    assert_int_equal(gsi_pause_guess_shards(&table, 75e9), 200);
}

static void durations_are_in_the_unit_that_suits_them(void **unused)
{
    (void)unused;
    static const struct {
        double seconds;
        const char *text;
    } cases[] = {{0.2, "1 s"},
                 {119, "119 s"},
                 {120, "2 minutes"},
                 {661, "12 minutes"},
                 {7200, "2.0 hours"},
                 {39600, "11.0 hours"},
                 {INFINITY, "1000000000.0 hours"}};
    for (size_t i = 0; i < GSI_COUNT(cases); i++)
        assert_string_equal(gsi_duration_text(cases[i].seconds).text, cases[i].text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_aws_it_allows_for_the_quiet_window_and_for_closing_the_stream),
        cmocka_unit_test(a_carried_stream_takes_its_time_to_come_on),
        cmocka_unit_test(shards_and_distance_lengthen_it),
        cmocka_unit_test(a_young_stream_has_fewer_shards_to_list),
        cmocka_unit_test(a_comparison_takes_the_place_of_closing_the_stream),
        cmocka_unit_test(a_comparison_is_bound_by_read_units_or_else_by_items),
        cmocka_unit_test(shards_are_guessed_from_the_most_that_traffic_or_size_needs),
        cmocka_unit_test(durations_are_in_the_unit_that_suits_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
