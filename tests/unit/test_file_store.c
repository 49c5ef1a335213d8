/* Two records of one id stand for two runs: the locks exclude each other within a process too. */
#include "unit.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "state/store.h"

static struct {
    char folder[PATH_MAX];
    uv_loop_t loop;
    struct gsi_task task;
    struct gsi_client *client;
    struct gsi_store *store;
    struct gsi_record *records[16];
    size_t record_count;
} world;

/* Steps until `done` holds or the task fails. */
#define AWAIT(done)                                  \
    while (!(done) && !gsi_task_failed(&world.task)) \
    turn()

static void on_step(void *owner)
{
    (void)owner;
    uv_stop(&world.loop);
}

static void turn(void)
{
    assert_true(uv_loop_alive(&world.loop)); /* or a step has forgotten its wake-up */
    uv_run(&world.loop, UV_RUN_DEFAULT);
}

static void free_records(void)
{
    while (world.record_count)
        gsi_record_free(world.records[--world.record_count]);
}

static void use_store(const char *location)
{
    free_records();
    gsi_store_free(world.store);
    world.store = gsi_store_new(world.client, location);
}

static int set_up(void **state)
{
    (void)state;
    memset(&world, 0, sizeof world);
    strcpy(world.folder, "/tmp/add-gsi-test-XXXXXX");
    assert_non_null(mkdtemp(world.folder));
    assert_int_equal(chdir(world.folder), 0);
    clearenv();
    setenv("HOME", world.folder, 1);
    setenv("AWS_ACCESS_KEY_ID", "dummy", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "dummy", 1);
    setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
    uv_loop_init(&world.loop);
    gsi_task_init(&world.task, &world.loop, on_step, NULL);
    world.client = gsi_client_new(
        &world.task, &(struct gsi_aws_options){.region = "us-east-1", .endpoint_url = "http://127.0.0.1:1"});
    use_store("state.json");
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    free_records();
    gsi_store_free(world.store);
    gsi_client_free(world.client);
    gsi_task_close(&world.task, NULL);
    uv_run(&world.loop, UV_RUN_DEFAULT);
    return uv_loop_close(&world.loop) | nftw(world.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void expect_failure(enum gsi_code code, const char *words)
{
    assert_int_equal(world.task.error.code, code);
    assert_non_null(strstr(world.task.error.message, words));
    world.task.error.code = GSI_OK;
}

static void expect_success(void)
{
    if (gsi_task_failed(&world.task))
        fail_msg("%s", world.task.error.message);
}

static struct gsi_record *new_record(const char *id)
{
    return world.records[world.record_count++] = gsi_record_new(world.store, id);
}

static struct gsi_record *acquire(const char *id, enum gsi_contest contest)
{
    struct gsi_record *record = new_record(id);
    AWAIT(gsi_record_acquire(record, contest));
    return record;
}

static struct gsi_record *read_record(const char *id)
{
    struct gsi_record *record = new_record(id);
    AWAIT(gsi_record_read(record, false));
    return record;
}

static void release(struct gsi_record *record)
{
    while (!gsi_record_release(record))
        turn();
}

static bool is_saved(struct gsi_record *record)
{
    return gsi_record_is_durable(record, gsi_record_save(record));
}

static void save(struct gsi_record *record, json_t *value)
{
    json_object_set_new(gsi_record_document(record), "value", value);
    gsi_record_save(record);
}

static void store_value(const char *id, int value)
{
    struct gsi_record *record = acquire(id, GSI_CONTEST_REFUSE);
    save(record, json_integer(value));
    release(record);
    expect_success();
}

static int64_t value_of(const struct gsi_record *record)
{
    expect_success();
    return gsi_json_integer(gsi_record_document(record), "value");
}

static struct stat status_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status;
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void reading_creates_nothing(void **state)
{
    (void)state;
    use_store(NULL);
    assert_int_equal(json_object_size(gsi_record_document(read_record("a"))), 0);
    expect_success();
    assert_int_equal(access(".local", F_OK), -1);
}

static void state_is_private_and_follows_xdg(void **state)
{
    (void)state;
    store_value("a", 1);
    assert_int_equal(status_of("state.json").st_mode & 0777, 0600);
    setenv("XDG_STATE_HOME", "relative", 1);
    use_store(NULL);
    store_value("../a/b", 2);
    assert_int_equal(status_of(".local/state/add-gsi").st_mode & 0777, 0700);
    setenv("XDG_STATE_HOME", world.folder, 1);
    use_store(NULL);
    assert_int_equal(value_of(read_record("../a/b")), 0);
    store_value("../a/b", 3);
    assert_int_equal(access("add-gsi", F_OK), 0);
}

static void ids_share_a_file_and_the_newest_save_wins(void **state)
{
    (void)state;
    struct gsi_record *a = acquire("a", GSI_CONTEST_REFUSE);
    struct gsi_record *b = acquire("b", GSI_CONTEST_REFUSE);
    for (int i = 1; i <= 50; i++) {
        save(a, json_integer(i));
        save(b, json_integer(-i));
        assert_false(is_saved(a));
        assert_false(is_saved(b));
    }
    AWAIT(is_saved(a) && is_saved(b));
    assert_int_equal(value_of(read_record("a")), 50);
    assert_int_equal(value_of(read_record("b")), -50);

    gsi_record_save(a);
    assert_true(is_saved(a));

    json_object_clear(gsi_record_document(a));
    release(a);
    assert_int_equal(value_of(read_record("a")), 0);
    assert_int_equal(value_of(read_record("b")), -50);
    json_object_clear(gsi_record_document(b));
    release(b);
    assert_int_equal(access("state.json", F_OK), -1);
}

static void a_second_run_is_turned_away_even_through_a_link(void **state)
{
    (void)state;
    store_value("a", 1);
    struct gsi_record *holder = acquire("a", GSI_CONTEST_REFUSE);
    assert_true(gsi_record_seems_held(read_record("a")));
    acquire("a", GSI_CONTEST_HANDOVER);
    expect_failure(GSI_E_BUSY, "another run");

    assert_int_equal(symlink("state.json", "link.json"), 0);
    struct gsi_store *linked = gsi_store_new(world.client, "link.json");
    struct gsi_record *second = gsi_record_new(linked, "a");
    AWAIT(gsi_record_acquire(second, GSI_CONTEST_REFUSE));
    expect_failure(GSI_E_BUSY, "another run");
    gsi_record_free(second);
    gsi_store_free(linked);

    release(holder);
    assert_false(gsi_record_seems_held(read_record("a")));
    AWAIT(gsi_record_acquire(holder, GSI_CONTEST_REFUSE));
    assert_int_equal(value_of(holder), 1);
}

static void a_follower_hands_over(void **state)
{
    (void)state;
    struct gsi_record *follower = acquire("a", GSI_CONTEST_REFUSE);
    assert_false(gsi_record_offer_handover(follower));
    acquire("a", GSI_CONTEST_REFUSE);
    expect_failure(GSI_E_BUSY, "another run");

    struct gsi_record *next = new_record("a");
    AWAIT(gsi_record_acquire(next, GSI_CONTEST_HANDOVER) || gsi_record_offer_handover(follower));
    assert_true(gsi_record_offer_handover(follower));
    save(follower, json_integer(7));
    release(follower);
    AWAIT(gsi_record_acquire(next, GSI_CONTEST_HANDOVER));
    assert_int_equal(value_of(next), 7);
    assert_false(gsi_record_offer_handover(next));
}

static void a_record_freed_in_mid_save_keeps_the_lock_until_it_lands(void **state)
{
    (void)state;
    struct gsi_record *record = acquire("a", GSI_CONTEST_REFUSE);
    save(record, json_integer(5));
    gsi_record_tend(record);
    free_records();
    assert_int_equal(value_of(acquire("a", GSI_CONTEST_WAIT)), 5);
}

static void release_copes_with_an_acquire_in_flight(void **state)
{
    (void)state;
    struct gsi_record *record = new_record("a");
    assert_false(gsi_record_acquire(record, GSI_CONTEST_REFUSE));
    world.task.halted = true;
    release(record);
    store_value("a", 1);
}

static void a_foreign_file_is_left_alone(void **state)
{
    (void)state;
    write_file("state.json", "notes");
    release(acquire("a", GSI_CONTEST_REFUSE));
    expect_failure(GSI_E_STATE, "is not add-gsi's");
    assert_int_equal(status_of("state.json").st_size, 5);
    assert_int_equal(access("state.json.lock", F_OK), -1);

    write_file("state.json", ""); /* as mktemp leaves it */
    struct gsi_record *record = acquire("a", GSI_CONTEST_REFUSE);
    expect_success();
    write_file("state.json", "notes");
    save(record, json_integer(1));
    release(record);
    expect_failure(GSI_E_STATE, "is not add-gsi's");
    assert_int_equal(status_of("state.json").st_size, 5);

    assert_int_equal(mkfifo("pipe", 0600), 0);
    use_store("pipe");
    acquire("a", GSI_CONTEST_REFUSE);
    expect_failure(GSI_E_STATE, "not a regular file");
}

static void a_file_never_grows_past_what_can_be_read(void **state)
{
    (void)state;
    use_store("state.json");
    char *large = gsi_format("%0*d", GSI_STATE_MAX_BYTES / 2, 0);
    for (char id[] = "a"; *id <= 'b'; ++*id) {
        expect_success();
        struct gsi_record *record = acquire(id, GSI_CONTEST_REFUSE);
        save(record, json_string(large));
        release(record);
    }
    free(large);
    expect_failure(GSI_E_STATE, "would grow past the limit of 32 MB");
    release(acquire("a", GSI_CONTEST_REFUSE));
    expect_success();
}

static void a_full_disk_loses_nothing(void **state)
{
    (void)state;
    store_value("a", 1);
    struct gsi_record *record = acquire("a", GSI_CONTEST_REFUSE);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){20, usual.rlim_max});
    save(record, json_integer(2));
    AWAIT(is_saved(record));
    release(record);
    setrlimit(RLIMIT_FSIZE, &usual);
    expect_failure(GSI_E_STATE, "Make room");
    assert_int_equal(access("state.json.saving", F_OK), -1);
    assert_int_equal(value_of(read_record("a")), 1);
}

static void a_removed_lock_file_stops_the_saves(void **state)
{
    (void)state;
    struct gsi_record *record = acquire("a", GSI_CONTEST_REFUSE);
    unlink("state.json.lock");
    save(record, json_integer(1));
    AWAIT(is_saved(record));
    expect_failure(GSI_E_STATE, "was removed");
}

static void a_document_past_the_limit_is_refused(void **state)
{
    (void)state;
    store_value("a", 1);
    struct gsi_record *record = acquire("a", GSI_CONTEST_REFUSE);
    save(record, json_sprintf("%*s", GSI_STATE_MAX_BYTES, ""));
    assert_false(is_saved(record));
    release(record);
    expect_failure(GSI_E_STATE, "past the limit");
    assert_int_equal(value_of(read_record("a")), 1);
}

static void locations_are_checked(void **state)
{
    (void)state;
    static const char *const wrong[] = {"",        "folder/", "dynamodb:", "dynamodb:a b", "dynamodb://jobs",
                                        "s3://b/k"};
    for (size_t i = 0; i < GSI_COUNT(wrong); i++) {
        assert_null(gsi_store_new(world.client, wrong[i]));
        expect_failure(GSI_E_USAGE, "dynamodb:TABLE");
    }
    assert_false(gsi_store_is_shared(world.store));
    use_store("DynamoDB:jobs");
    assert_true(gsi_store_is_shared(world.store));
    assert_string_equal(gsi_store_needs("dynamodb:jobs").table, "jobs");
    assert_int_equal(gsi_store_needs("jobs").op_count, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(reading_creates_nothing),
        TEST(state_is_private_and_follows_xdg),
        TEST(ids_share_a_file_and_the_newest_save_wins),
        TEST(a_second_run_is_turned_away_even_through_a_link),
        TEST(a_follower_hands_over),
        TEST(a_record_freed_in_mid_save_keeps_the_lock_until_it_lands),
        TEST(release_copes_with_an_acquire_in_flight),
        TEST(a_foreign_file_is_left_alone),
        TEST(a_file_never_grows_past_what_can_be_read),
        TEST(a_full_disk_loses_nothing),
        TEST(a_removed_lock_file_stops_the_saves),
        TEST(a_document_past_the_limit_is_refused),
        TEST(locations_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
