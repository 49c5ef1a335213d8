/* The spill brings every record back exactly once, in memory, on disk, and when one partition overflows. */
#include "unit.h"

#include "base/buf.h"
#include "dataio/spill.h"

struct fixture {
    uv_loop_t loop;
    struct gsi_task task;
    struct gsi_spill *spill;
    unsigned waits;
};

static void no_step(void *owner)
{
    (void)owner;
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = gsi_alloc(1, sizeof *fixture);
    uv_loop_init(&fixture->loop);
    gsi_task_init(&fixture->task, &fixture->loop, no_step, NULL);
    fixture->spill = gsi_spill_new(&fixture->task);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    gsi_spill_free(fixture->spill);
    gsi_task_close(&fixture->task, NULL);
    uv_run(&fixture->loop, UV_RUN_DEFAULT);
    int busy = uv_loop_close(&fixture->loop);
    free(fixture);
    return busy;
}

static void add(struct fixture *fixture, struct gsi_digest id, const char *payload, size_t size)
{
    while (!gsi_spill_is_ready(fixture->spill) && !gsi_task_failed(&fixture->task))
        uv_run(&fixture->loop, UV_RUN_ONCE);
    gsi_spill_add(fixture->spill, id, (struct gsi_span){payload, size});
}

static bool next_group(struct fixture *fixture, struct gsi_spill_group *group)
{
    enum gsi_spill_status status = GSI_SPILL_WAIT;
    while (!gsi_task_failed(&fixture->task) &&
           (status = gsi_spill_next(fixture->spill, group)) == GSI_SPILL_WAIT) {
        fixture->waits++;
        uv_run(&fixture->loop, UV_RUN_ONCE);
    }
    return status == GSI_SPILL_GROUP;
}

/* Id n occurs n % 3 + 1 times, far apart. `high_mask` decides how the ids fall into partitions. */
static void round_trip(struct fixture *fixture, uint32_t ids, size_t payload_bytes, uint64_t high_mask)
{
    char *payload = gsi_alloc(payload_bytes, 1);
    for (uint32_t copy = 0; copy < 3; copy++) {
        for (uint32_t n = 0; n < ids; n++) {
            memcpy(payload, &n, sizeof n);
            struct gsi_digest id = {n, n * UINT64_C(0x9E3779B97F4A7C15) & high_mask};
            if (copy <= n % 3)
                add(fixture, id, payload, payload_bytes);
        }
    }
    bool *seen = gsi_alloc(ids, sizeof *seen);
    uint32_t groups = 0;
    for (struct gsi_spill_group group; next_group(fixture, &group); groups++) {
        uint32_t n = 0;
        memcpy(&n, group.payloads[0].data, sizeof n);
        assert_true(n < ids && !seen[n]);
        seen[n] = true;
        assert_int_equal(group.count, n % 3 + 1);
        assert_int_equal(group.payloads[n % 3].size, payload_bytes);
        assert_memory_equal(group.payloads[n % 3].data, &n, sizeof n);
    }
    assert_int_equal(groups, ids);
    free(seen);
    free(payload);
}

static void nothing(void **state)
{
    round_trip(*state, 0, 4, UINT64_MAX);
}

static void a_small_one_never_waits(void **state)
{
    struct fixture *fixture = *state;
    round_trip(fixture, 5000, 7, UINT64_MAX);
    assert_int_equal(fixture->waits, 0);
}

static void a_large_one_is_sorted_off_the_loop(void **state)
{
    struct fixture *fixture = *state;
    round_trip(fixture, 40000, 7, UINT64_MAX);
    assert_int_not_equal(fixture->waits, 0);
}

static void it_holds_its_caller_back_while_writing_and_can_be_freed_then(void **state)
{
    struct fixture *fixture = *state;
    static const char payload[1000];
    for (uint64_t i = 0; gsi_spill_is_ready(fixture->spill); i++) {
        assert_in_range(i, 0, 17000);
        add(fixture, (struct gsi_digest){i, i}, payload, sizeof payload);
    }
    assert_false(gsi_task_failed(&fixture->task));
}

static void on_disk(void **state)
{
    round_trip(*state, 20000, 1001, UINT64_MAX);
}

static void a_partition_too_large_to_load(void **state)
{
    round_trip(*state, 20000, 1001, UINT64_MAX >> 16);
}

static void one_id_over_and_over(void **state)
{
    struct fixture *fixture = *state;
    static const char payload[1000];
    for (unsigned i = 0; i < 50000; i++)
        add(fixture, (struct gsi_digest){1, 2}, payload, sizeof payload);
    struct gsi_spill_group group = {0};
    assert_true(next_group(fixture, &group));
    assert_int_equal(group.count, 50000);
    assert_false(next_group(fixture, &group));
}

static void all_of_one_id_can_be_kept(void **state)
{
    enum { RECORDS = 20001 };
    struct fixture *fixture = *state;
    char payload[1000] = "";
    gsi_spill_keep_all(fixture->spill);
    for (uint32_t n = 0; n < RECORDS; n++)
        add(fixture, (struct gsi_digest){1, 2}, memcpy(payload, &n, sizeof n), sizeof payload);
    bool *seen = gsi_alloc(RECORDS, sizeof *seen);
    size_t total = 0;
    for (struct gsi_spill_group group; next_group(fixture, &group); total += group.kept) {
        assert_in_range(group.kept, 2, RECORDS - 2); /* not all in memory at once */
        for (size_t i = 0; i < group.kept; i++) {
            uint32_t n = 0;
            memcpy(&n, gsi_spill_payload(&group, i).data, sizeof n);
            assert_true(n < RECORDS && !seen[n]);
            seen[n] = true;
        }
    }
    assert_int_equal(total, RECORDS);
    free(seen);
}

static void a_missing_folder_is_named(void **state)
{
    struct fixture *fixture = *state;
    static const char payload[60000];
    setenv("TMPDIR", "/no/such/folder", 1);
    for (uint64_t i = 0; i < 400; i++)
        add(fixture, (struct gsi_digest){i, i}, payload, sizeof payload);
    assert_int_equal(fixture->task.error.code, GSI_E_SYSTEM);
    assert_non_null(strstr(fixture->task.error.message, "/no/such/folder"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_small_one_never_waits, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_large_one_is_sorted_off_the_loop, set_up, tear_down),
        cmocka_unit_test_setup_teardown(it_holds_its_caller_back_while_writing_and_can_be_freed_then, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(on_disk, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_partition_too_large_to_load, set_up, tear_down),
        cmocka_unit_test_setup_teardown(one_id_over_and_over, set_up, tear_down),
        cmocka_unit_test_setup_teardown(all_of_one_id_can_be_kept, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_missing_folder_is_named, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
