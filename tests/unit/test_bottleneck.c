/* Which limit the progress line names, for a model of a copy on a simulated clock. */
#include "unit.h"

#include <math.h>

#include "engine/bottleneck.h"

enum { WRITES, READS, PAGE_UNITS = 2000, BATCH_UNITS = 25, REVIEW_EVERY_MS = 250 };

/* One side of the copy, with one request at a time. A read unit gives one write unit. */
struct side {
    double max_units_per_s;
    int64_t provisioned;
    uint64_t latency_ms;
    double refused_share;
    bool is_hot;
    bool is_held;

    struct gsi_pacer pacer;
    uint64_t began_ms; /* of the request under way, or 0 */
};

struct copy {
    struct side sides[2];
    double cpu_share;
    uint64_t stop_ms; /* when it runs out of work, or 0 */
};

static void begin(struct side *side, bool writes)
{
    struct gsi_table table = {.label = "t", .throughput.provisioned = {side->provisioned, side->provisioned}};
    double most = side->max_units_per_s > 0 ? side->max_units_per_s : INFINITY;
    struct gsi_pace pace = {.max_rcu = most, .max_wcu = most};
    struct gsi_budget budget = writes ? gsi_budget_writes(&table, &pace, GSI_ROLE_OWN_TARGET, 0, NULL)
                                      : gsi_budget_reads(&table, &pace, GSI_ROLE_SOURCE, 0);
    gsi_pacer_init(&side->pacer, &budget, 1);
}

/* Returns the units that were accepted at this moment. */
static double step(struct side *side, bool has_work, double units, uint64_t now_ms)
{
    struct gsi_strain *strain = &side->pacer.strain;
    if (!side->began_ms && gsi_pacer_ready_at(&side->pacer, now_ms) == now_ms && has_work) {
        gsi_pacer_charge(&side->pacer, units);
        side->began_ms = now_ms;
    }
    if (!side->began_ms)
        return 0;
    gsi_strain_await(strain, side->began_ms, now_ms);
    if (now_ms < side->began_ms + side->latency_ms)
        return 0;
    gsi_strain_reply(strain, side->began_ms, now_ms);
    side->began_ms = 0;
    double refused = units * side->refused_share;
    strain->hot_units += side->is_hot ? refused : 0;
    gsi_pacer_settle(&side->pacer, units - refused, refused, now_ms);
    return units - refused;
}

/* Every reading from the tenth second to the twentieth must name this limit. */
static void check(struct copy copy, const char *limit)
{
    struct side *writes = &copy.sides[WRITES];
    struct side *reads = &copy.sides[READS];
    begin(writes, true);
    begin(reads, false);
    struct gsi_paced_traffic traffic[] = {{&writes->pacer, "target", true, writes->is_held},
                                          {&reads->pacer, "source"}};
    struct gsi_buf named = {0};
    double held = 0;
    for (uint64_t now_ms = 1; now_ms <= 20000; now_ms++) {
        bool has_work = !copy.stop_ms || now_ms < copy.stop_ms;
        held += step(reads, has_work && held < PAGE_UNITS, PAGE_UNITS, now_ms);
        held -= step(writes, has_work && held >= BATCH_UNITS, BATCH_UNITS, now_ms);
        if (now_ms % REVIEW_EVERY_MS)
            continue;
        gsi_pacer_review(&writes->pacer, false, now_ms);
        gsi_pacer_review(&reads->pacer, false, now_ms);
        named.size = 0;
        bool has_limit = gsi_bottleneck_name(traffic, 2, copy.cpu_share, &named);
        assert_int_equal(has_limit, named.size > 0);
        if (now_ms >= 10000 && (!*limit || !gsi_after(gsi_buf_text(&named), limit)))
            assert_string_equal(gsi_buf_text(&named), limit);
    }
    gsi_buf_free(&named);
}

static void the_tighter_budget_is_named_though_each_page_meets_the_other(void **state)
{
    (void)state;
    check((struct copy){{{.max_units_per_s = 1500}, {.max_units_per_s = 1000}}}, "--max-rcu 1000");
    check((struct copy){{{.max_units_per_s = 1000}, {.max_units_per_s = 1500}}}, "--max-wcu 1000");
}

static void a_budget_beyond_the_capacity_is_not_the_limit(void **state)
{
    (void)state;
    check((struct copy){{{.max_units_per_s = 9000, .provisioned = 500, .refused_share = 0.01}}},
          "the write capacity of t");
}

static void refusals_are_not_blamed_on_a_budget_that_is_never_reached(void **state)
{
    (void)state;
    struct side writes = {.max_units_per_s = 90000, .latency_ms = 5, .refused_share = 0.12};
    check((struct copy){{writes}}, "target throttles writes");
    writes.is_hot = true;
    check((struct copy){{writes}}, "a hot partition of target throttles writes");
    check((struct copy){{{0}, {.max_units_per_s = 9000, .refused_share = 0.5}}}, "source throttles reads");
}

static void stray_refusals_do_not_hide_the_limit(void **state)
{
    (void)state;
    check((struct copy){{{.refused_share = 0.01}, {.max_units_per_s = 1000}}}, "--max-rcu 1000");
    check((struct copy){{{.latency_ms = 70, .refused_share = 0.01}}},
          "the latency of writes to target, 70 ms");
}

static void without_a_budget_it_is_the_cpu_or_the_slower_side(void **state)
{
    (void)state;
    check((struct copy){{{.latency_ms = 70}}, .cpu_share = 0.95}, "this machine's CPU");
    check((struct copy){{{.latency_ms = 70}, {.latency_ms = 300}}}, "the latency of writes to target, 70 ms");
    check((struct copy){{{.latency_ms = 1}, {.latency_ms = 300}}},
          "the latency of reads from source, 300 ms");
}

static void writes_that_never_end_are_named(void **state)
{
    (void)state;
    check((struct copy){{{.latency_ms = 60000}}}, "the latency of writes to target, ");
    check((struct copy){{{.latency_ms = 60000, .is_held = true}}}, "a hold on writes to target");
}

static void a_run_that_waits_for_something_else_has_no_limit(void **state)
{
    (void)state;
    check((struct copy){{{.max_units_per_s = 1000, .latency_ms = 5}}, .stop_ms = 8000}, "");
    check((struct copy){{{.latency_ms = 5, .refused_share = 0.12}}, .stop_ms = 5000}, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tighter_budget_is_named_though_each_page_meets_the_other),
        cmocka_unit_test(a_budget_beyond_the_capacity_is_not_the_limit),
        cmocka_unit_test(refusals_are_not_blamed_on_a_budget_that_is_never_reached),
        cmocka_unit_test(stray_refusals_do_not_hide_the_limit),
        cmocka_unit_test(without_a_budget_it_is_the_cpu_or_the_slower_side),
        cmocka_unit_test(writes_that_never_end_are_named),
        cmocka_unit_test(a_run_that_waits_for_something_else_has_no_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
