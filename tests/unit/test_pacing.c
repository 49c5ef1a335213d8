/* Budgets, the pacer against a model of a table, and the concurrency, all on a simulated clock. */
#include "unit.h"

#include <math.h>

#include "dataio/concurrency.h"
#include "dataio/pacer.h"
#include "load/lane_rate.h"

static struct gsi_table provisioned(int64_t read, int64_t write)
{
    return (struct gsi_table){.name = "orders", .throughput.provisioned = {read, write}};
}

static void a_source_gets_half_and_a_target_most(void **state)
{
    (void)state;
    struct gsi_table table = provisioned(2000, 1000);
    struct gsi_pace pace = {0};
    assert_int_equal(gsi_budget_reads(&table, &pace, GSI_ROLE_SOURCE, 0).units_per_s, 1000);
    assert_int_equal(gsi_budget_reads(&table, &pace, GSI_ROLE_SOURCE, 1200).units_per_s, 400);
    assert_int_equal(gsi_budget_reads(&table, &pace, GSI_ROLE_SOURCE, 9000).units_per_s, 50);
    assert_int_equal(gsi_budget_writes(&table, &pace, GSI_ROLE_TARGET, 0, NULL).units_per_s, 900);
    assert_true(isinf(gsi_budget_writes(&table, &pace, GSI_ROLE_OWN_TARGET, 0, NULL).units_per_s));

    pace = (struct gsi_pace){.max_wcu = 8000, .write_percent = 10, .workers = 4};
    assert_int_equal(gsi_budget_writes(&table, &pace, GSI_ROLE_TARGET, 0, NULL).units_per_s, 2000);
}

static void on_demand_follows_the_lower_of_cap_and_warm_throughput(void **state)
{
    (void)state;
    struct gsi_table table = {.on_demand = true};
    struct gsi_pace pace = {0};
    assert_int_equal(gsi_budget_reads(&table, &pace, GSI_ROLE_SOURCE, 0).units_per_s, 6000);
    table.throughput = (struct gsi_throughput){.cap.read = 9000, .warm.read = 50000};
    assert_int_equal(gsi_budget_reads(&table, &pace, GSI_ROLE_SOURCE, 0).units_per_s, 4500);
    table.throughput = (struct gsi_throughput){.cap.read = 90000, .warm.read = 50000};
    assert_int_equal(gsi_budget_reads(&table, &pace, GSI_ROLE_SOURCE, 0).units_per_s, 25000);
}

static void a_tight_index_sets_the_budget_and_is_named(void **state)
{
    (void)state;
    struct gsi_index index = {.name = "by-status", .throughput.provisioned = {100, 200}};
    struct gsi_table table = provisioned(1000, 1000);
    table.indexes = (struct gsi_index_list){&index, 1};
    struct gsi_pace pace = {0};
    struct gsi_budget budget = gsi_budget_writes(&table, &pace, GSI_ROLE_TARGET, 0, NULL);
    assert_int_equal(budget.units_per_s, 180);
    assert_string_equal(budget.limit, "90% of the write capacity of index by-status");

    double sparse = 0.125;
    assert_int_equal(gsi_budget_writes(&table, &pace, GSI_ROLE_TARGET, 0, &sparse).units_per_s, 900);
}

/* A table with a second of burst, an application that uses some of it, and refusals that nobody causes. */
struct model {
    double capacity;
    double application;
    double random_share;
    double whole_share; /* of requests, refused whole */
    uint32_t seed;

    double ours_per_s;
    double application_refused_share;
};

static bool spend(double *tokens)
{
    bool open = *tokens > 0;
    *tokens -= open;
    return open;
}

static double chance(uint32_t *seed)
{
    *seed = *seed * 1664525 + 1013904223;
    return (*seed + 0.5) / 0x1p32;
}

static void simulate(struct model *model, struct gsi_budget budget, unsigned seconds)
{
    struct gsi_pacer pacer;
    gsi_pacer_init(&pacer, &budget, 1);
    double tokens = 0;
    double due = 0;
    double tried = 0;
    double refused = 0;
    for (uint64_t now_ms = 1; now_ms <= seconds * 1000; now_ms++) {
        tokens = fmin(tokens + model->capacity / 1000, model->capacity);
        for (unsigned batches = 0; batches < 2 && gsi_pacer_ready_at(&pacer, now_ms) == now_ms; batches++) {
            unsigned units = (unsigned)GSI_CLAMP(gsi_pacer_portion(&pacer), 1, 25);
            unsigned accepted = 0;
            bool is_heard = chance(&model->seed) >= model->whole_share;
            for (unsigned i = 0; i < units && is_heard; i++)
                accepted += chance(&model->seed) >= model->random_share && spend(&tokens);
            gsi_pacer_charge(&pacer, units);
            gsi_pacer_settle(&pacer, accepted, units - accepted, now_ms);
        }
        due += model->application / 1000;
        while (due >= 1) {
            due--;
            tried++;
            refused += !spend(&tokens);
        }
    }
    model->ours_per_s = pacer.used / seconds;
    model->application_refused_share = refused / fmax(tried, 1);
}

static struct gsi_budget shared(double units_per_s, double capacity)
{
    return (struct gsi_budget){
        .units_per_s = units_per_s, .capacity = capacity, .shared = true, .workers = 1};
}

static void it_keeps_to_its_budget(void **state)
{
    (void)state;
    static const double budgets[] = {2, 90, 4500};
    for (size_t i = 0; i < GSI_COUNT(budgets); i++) {
        struct model model = {.capacity = 1e6};
        struct gsi_budget budget = shared(budgets[i], 1e6);
        simulate(&model, budget, 100);
        double share = (model.ours_per_s - gsi_budget_first_burst(&budget) / 100) / budgets[i];
        assert_in_range(share * 100, 98, 101);
    }
}

static void it_leaves_an_application_its_share_and_uses_the_rest(void **state)
{
    (void)state;
    static const double used[] = {2000, 3500, 4500};
    for (size_t i = 0; i < GSI_COUNT(used); i++) {
        struct model model = {.capacity = 5000, .application = used[i]};
        simulate(&model, shared(4500, 5000), 120);
        assert_true(model.application_refused_share < 0.01);
        assert_true(model.ours_per_s > (5000 - used[i]) * 0.75);
    }
}

static void refusals_that_slowing_down_does_not_cure_do_not_stop_it(void **state)
{
    (void)state;
    for (uint32_t seed = 1; seed <= 10; seed++) {
        struct model model = {.capacity = 1e6, .random_share = seed % 2 ? 0.06 : 0.15, .seed = seed};
        simulate(&model, shared(3600, 4000), 100);
        assert_true(model.ours_per_s > 3600 * 0.5);
    }
}

/* At the lowest rate, one such request is a fifth of all that an interval sees. */
static void requests_that_are_refused_by_chance_do_not_keep_it_slow(void **state)
{
    (void)state;
    for (uint32_t seed = 1; seed <= 100; seed++) {
        struct model model = {.capacity = 1e6, .random_share = 0.1, .whole_share = 0.05, .seed = seed};
        simulate(&model, shared(3600, 4000), 30);
        assert_true(model.ours_per_s > 3600 * 0.25);
    }
}

static void a_table_of_its_own_is_kept_full(void **state)
{
    (void)state;
    static const double known[] = {4000, INFINITY};
    for (size_t i = 0; i < GSI_COUNT(known); i++) {
        struct model model = {.capacity = 4000};
        simulate(&model, (struct gsi_budget){.units_per_s = INFINITY, .capacity = known[i], .workers = 1},
                 60);
        assert_true(model.ours_per_s > 4000 * 0.95);
    }
}

/* A scan of a table in production, whose application reads at random moments until `busy_s`. */
struct scan_model {
    double capacity;
    double application;
    unsigned busy_s;
    double stray_share; /* of our pages, refused without a reason */
    uint32_t seed;

    double ours_per_s;
    double last_rate;
    double application_refused_share;
};

static void simulate_scan(struct scan_model *model, unsigned seconds)
{
    struct gsi_table table = provisioned((int64_t)model->capacity, 1);
    struct gsi_budget budget = gsi_budget_reads(&table, &(struct gsi_pace){0}, GSI_ROLE_SOURCE, 0);
    struct gsi_pacer pacer;
    gsi_pacer_init(&pacer, &budget, 1);
    double tokens = 0;
    double next_read_ms = 0;
    double tried = 0;
    double refused = 0;
    for (uint64_t now_ms = 1; now_ms <= seconds * 1000; now_ms++) {
        tokens = fmin(tokens + model->capacity / 1000, model->capacity);
        while (next_read_ms < (double)now_ms && now_ms < model->busy_s * 1000) {
            next_read_ms -= log(chance(&model->seed)) * 1000 / model->application;
            tried++;
            refused += !spend(&tokens);
        }
        if (gsi_pacer_ready_at(&pacer, now_ms) > now_ms)
            continue;
        double units = GSI_CLAMP(gsi_pacer_portion(&pacer), 8, 256);
        bool accepted = tokens > 0 && chance(&model->seed) >= model->stray_share;
        if (tokens <= 0)
            gsi_pacer_note_exhausted(&pacer, now_ms);
        tokens -= accepted ? units : 0;
        gsi_pacer_charge(&pacer, units);
        gsi_pacer_settle(&pacer, accepted ? units : 0, accepted ? 0 : units, now_ms);
    }
    model->ours_per_s = pacer.used / seconds;
    model->last_rate = gsi_pacer_rate(&pacer);
    model->application_refused_share = refused / fmax(tried, 1);
}

static void a_saturated_source_is_left_to_its_application_and_the_scan_still_moves(void **state)
{
    (void)state;
    static const double capacities[] = {2000, 10000};
    for (uint32_t seed = 0; seed < 20; seed++) {
        double capacity = capacities[seed % 2];
        struct scan_model model = {capacity, capacity, .busy_s = 600, .seed = seed};
        simulate_scan(&model, seed < 16 ? 60 : 600);
        assert_in_range(model.application_refused_share * 1000, 0, 35);
        assert_true(model.ours_per_s > capacity * 0.008);
    }
}

static void a_source_that_is_overloaded_gets_the_least(void **state)
{
    (void)state;
    struct scan_model model = {2000, 2400, .busy_s = 300};
    simulate_scan(&model, 300);
    assert_in_range(model.ours_per_s, 10, 30);
}

static void throttles_without_a_reason_hold_a_source_well_below_its_budget(void **state)
{
    (void)state;
    for (uint32_t seed = 0; seed < 10; seed++) {
        struct scan_model model = {12000, 1, .stray_share = seed % 2 ? 0.06 : 0.15, .seed = seed};
        simulate_scan(&model, 100);
        assert_in_range(model.ours_per_s, 6000 * 0.08, 6000 * 0.35);
    }
}

static void a_source_that_refuses_most_without_a_reason_gets_the_least(void **state)
{
    (void)state;
    struct scan_model model = {12000, 1, .stray_share = 0.6};
    simulate_scan(&model, 100);
    assert_in_range(model.last_rate, 120, 240);
}

static void the_budget_comes_back_once_a_source_has_eased(void **state)
{
    (void)state;
    struct scan_model model = {2000, 2000, .busy_s = 60};
    simulate_scan(&model, 120);
    assert_int_equal(model.last_rate, 1000);
}

/* Lanes on one partition, whose answers take 10 ms. Each starts by sending a whole page at once. */
static void lanes_keep_a_hot_partition_full(void **state)
{
    (void)state;
    enum { LANES = 8, ROUND_TRIP_MS = 10, SECONDS = 20, PAGE_ITEMS = 600 };
    struct gsi_lane_rate rates[LANES] = {0};
    double tokens = 0;
    unsigned accepted[2] = {0};
    unsigned refused = 0;
    for (uint64_t now_ms = 1000; now_ms < (SECONDS + 1) * 1000; now_ms += ROUND_TRIP_MS) {
        tokens = fmin(tokens + ROUND_TRIP_MS, 1000);
        bool alone = now_ms > (SECONDS / 2 + 1) * 1000;
        for (unsigned turn = 0; turn < (alone ? 1 : LANES); turn++) {
            struct gsi_lane_rate *rate = &rates[alone ? 0 : (turn + now_ms / ROUND_TRIP_MS) % LANES];
            unsigned sent = 0;
            uint16_t sent_at_rate = 0;
            for (; sent < PAGE_ITEMS && gsi_lane_rate_ready_at(rate) <= now_ms; sent++)
                sent_at_rate = gsi_lane_rate_send(rate, 1, now_ms);
            while (sent--) {
                bool taken = spend(&tokens);
                accepted[alone] += taken;
                refused += !taken && now_ms > 3000;
                if (taken)
                    gsi_lane_rate_accepted(rate, 1, now_ms);
                else
                    gsi_lane_rate_refused(rate, sent_at_rate, now_ms);
            }
        }
    }
    assert_true(accepted[0] > SECONDS / 2 * 950);
    assert_true(accepted[1] > SECONDS / 2 * 850);
    assert_true(refused < (accepted[0] + accepted[1]) / 5);
}

/* Requests queue at a server that takes `service_us` for each. */
static unsigned settled_size(double route_us, double service_us)
{
    struct gsi_concurrency concurrency = gsi_concurrency_of(8, 256);
    for (unsigned i = 0; i < 20000; i++) {
        concurrency.filled = true;
        gsi_concurrency_learn(&concurrency,
                              (uint64_t)fmax(route_us + service_us, concurrency.size * service_us),
                              (uint64_t)route_us);
    }
    return concurrency.size;
}

static void concurrency_follows_the_distance(void **state)
{
    (void)state;
    assert_int_equal(settled_size(50, 100), 8);
    assert_in_range(settled_size(8000, 200), 40, 128);
    assert_int_equal(settled_size(70000, 100), 256);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_source_gets_half_and_a_target_most),
        cmocka_unit_test(on_demand_follows_the_lower_of_cap_and_warm_throughput),
        cmocka_unit_test(a_tight_index_sets_the_budget_and_is_named),
        cmocka_unit_test(it_keeps_to_its_budget),
        cmocka_unit_test(it_leaves_an_application_its_share_and_uses_the_rest),
        cmocka_unit_test(refusals_that_slowing_down_does_not_cure_do_not_stop_it),
        cmocka_unit_test(a_saturated_source_is_left_to_its_application_and_the_scan_still_moves),
        cmocka_unit_test(a_source_that_is_overloaded_gets_the_least),
        cmocka_unit_test(throttles_without_a_reason_hold_a_source_well_below_its_budget),
        cmocka_unit_test(a_source_that_refuses_most_without_a_reason_gets_the_least),
        cmocka_unit_test(the_budget_comes_back_once_a_source_has_eased),
        cmocka_unit_test(requests_that_are_refused_by_chance_do_not_keep_it_slow),
        cmocka_unit_test(a_table_of_its_own_is_kept_full),
        cmocka_unit_test(lanes_keep_a_hot_partition_full),
        cmocka_unit_test(concurrency_follows_the_distance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
