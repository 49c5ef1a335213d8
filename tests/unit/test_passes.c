/* The count of a phase that reads its table more than once. */
#include "unit.h"

#include "engine/passes.h"

static void check(struct gsi_passes *passes, struct gsi_progress given, struct gsi_progress shown)
{
    gsi_passes_add_up(passes, &given);
    assert_int_equal(given.pass, shown.pass);
    assert_true(given.items == shown.items && given.total_items == shown.total_items);
}

#define AT(pass_, items_, total) \
    ((struct gsi_progress){.pass = (pass_), .items = (items_), .total_items = (total)})

static void a_second_pass_goes_on_from_the_first(void **state)
{
    (void)state;
    struct gsi_passes passes = {0};
    check(&passes, AT(0, 0, 100), AT(1, 0, 100));
    check(&passes, AT(1, 90, 100), AT(1, 90, 100));
    check(&passes, AT(2, 5, 100), AT(2, 105, 200));
    check(&passes, AT(2, 60, 100), AT(2, 160, 200));
    check(&passes, AT(3, 70, 100), AT(3, 270, 300));
}

static void a_resumed_run_counts_the_passes_of_earlier_ones(void **state)
{
    (void)state;
    check(&(struct gsi_passes){0}, AT(3, 10, 100), AT(3, 210, 300));
}

static void a_job_that_starts_again_is_another_pass(void **state)
{
    (void)state;
    struct gsi_passes passes = {0};
    check(&passes, AT(1, 40, 100), AT(1, 40, 100));
    check(&passes, AT(1, 39, 100), AT(1, 39, 100)); /* only a corrected estimate */
    check(&passes, AT(1, 0, 100), AT(2, 39, 139));
}

static void changes_between_two_jobs_are_left_as_they_are(void **state)
{
    (void)state;
    struct gsi_passes passes = {0};
    check(&passes, AT(1, 100, 100), AT(1, 100, 100));
    check(&passes, AT(0, 3, -1), AT(1, 3, -1));
    check(&passes, AT(0, -1, -1), AT(1, -1, -1));
    check(&passes, AT(1, 10, 100), AT(2, 110, 200));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_pass_goes_on_from_the_first),
        cmocka_unit_test(a_resumed_run_counts_the_passes_of_earlier_ones),
        cmocka_unit_test(a_job_that_starts_again_is_another_pass),
        cmocka_unit_test(changes_between_two_jobs_are_left_as_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
