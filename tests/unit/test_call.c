/* A call's promises about the write deadline and about lost replies, against a scripted socket on 127.0.0.1.
 */
#include "aws_home.h"

#include <arpa/inet.h>
#include <errno.h>

#include "aws/client.h"

#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"
#define THROTTLED "HTTP/1.1 429 Slow\r\nContent-Length: 0\r\n\r\n"

struct scene {
    uv_loop_t loop;
    struct gsi_task task;
    struct gsi_write_deadline deadline;
    struct gsi_client *client;
    struct gsi_call call;
    bool ignores_call; /* as a run does that is stopping */
    int listener, connection;
    unsigned accepted;
    struct gsi_buf received;
};

static void step(void *owner)
{
    struct scene *scene = owner;
    if (!scene->ignores_call)
        gsi_call_poll(&scene->call);
}

static void open_scene(struct scene *scene)
{
    *scene = (struct scene){.listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), .connection = -1};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    assert_false(bind(scene->listener, (struct sockaddr *)&address, size) || listen(scene->listener, 8) ||
                 getsockname(scene->listener, (struct sockaddr *)&address, &size));
    write_config("[default]\nregion = us-east-1\naws_access_key_id = dummy\naws_secret_access_key = dummy\n");
    uv_loop_init(&scene->loop);
    gsi_task_init(&scene->task, &scene->loop, step, scene);
    struct gsi_aws_options options = {.endpoint_url =
                                          gsi_format("http://127.0.0.1:%d", ntohs(address.sin_port))};
    scene->client = gsi_client_new(&scene->task, &options);
    free(options.endpoint_url);
    assert_non_null(scene->client);
}

static void close_scene(struct scene *scene)
{
    gsi_call_free(&scene->call);
    assert_int_equal(scene->task.writes_in_flight, 0);
    gsi_client_free(scene->client);
    gsi_task_close(&scene->task, NULL);
    uv_run(&scene->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&scene->loop), 0);
    close(scene->listener);
    close(scene->connection);
    gsi_buf_free(&scene->received);
}

/* Turns the loop until a whole request has come or the call has ended. False if neither happens in time. */
static bool turn(struct scene *scene, unsigned limit_ms)
{
    scene->received.size = 0;
    for (unsigned waited_ms = 0; waited_ms < limit_ms; waited_ms++, uv_sleep(1)) {
        uv_run(&scene->loop, UV_RUN_NOWAIT);
        int connection = accept4(scene->listener, NULL, NULL, SOCK_NONBLOCK);
        if (connection >= 0) {
            close(scene->connection);
            scene->connection = connection;
            scene->accepted++;
        }
        ssize_t size = read(scene->connection, gsi_buf_reserve(&scene->received, BUFSIZ), BUFSIZ);
        scene->received.size += size > 0 ? (size_t)size : 0;
        if (!scene->call.busy || strstr(gsi_buf_text(&scene->received), "\r\n\r\n{}"))
            return true;
    }
    return false;
}

static void start(struct scene *scene, enum gsi_op op, unsigned flags)
{
    gsi_call_start_json(&scene->call, scene->client, op, flags, json_object());
}

static void expect_request(struct scene *scene)
{
    assert_true(turn(scene, 10000) && scene->call.busy);
}

static void answer(struct scene *scene, const char *reply)
{
    assert_int_equal(write(scene->connection, reply, strlen(reply)), strlen(reply));
}

static void finish(struct scene *scene, const char *reply)
{
    expect_request(scene);
    answer(scene, reply);
    assert_true(turn(scene, 10000) && !scene->call.busy);
}

static void move_deadline(struct scene *scene, uint64_t write_deadline_ms)
{
    gsi_task_set_write_deadline(&scene->task, &scene->deadline, write_deadline_ms);
}

static void the_deadline_holds_back_every_attempt_of_a_write(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene);
    move_deadline(&scene, 0);
    start(&scene, GSI_OP_UPDATE_TABLE, 0);
    assert_false(turn(&scene, 50));
    move_deadline(&scene, UINT64_MAX);
    expect_request(&scene);
    assert_int_equal(scene.task.writes_in_flight, 1);

    move_deadline(&scene, 0);
    answer(&scene, THROTTLED);
    assert_false(turn(&scene, 200));
    assert_int_equal(scene.task.writes_in_flight, 0);
    move_deadline(&scene, UINT64_MAX);
    finish(&scene, OK);
    assert_false(scene.call.error.code || scene.call.unanswered);
    assert_int_equal(scene.accepted, 1);
    close_scene(&scene);
}

static void a_deadline_that_passes_after_the_start_still_holds(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene);
    start(&scene, GSI_OP_SCAN, 0);
    finish(&scene, OK);
    start(&scene, GSI_OP_PUT_ITEM, 0);
    move_deadline(&scene, 0);
    assert_false(turn(&scene, 50));
    assert_int_equal(scene.task.writes_in_flight, 0);
    move_deadline(&scene, UINT64_MAX);
    finish(&scene, OK);
    assert_false(scene.call.error.code || scene.call.unanswered);
    close_scene(&scene);
}

static void the_earliest_of_several_deadlines_counts(void **state)
{
    (void)state;
    struct scene scene;
    struct gsi_write_deadline other = {0};
    open_scene(&scene);
    move_deadline(&scene, 0);
    gsi_task_set_write_deadline(&scene.task, &other, UINT64_MAX - 1);
    assert_false(gsi_task_may_write(&scene.task));
    move_deadline(&scene, UINT64_MAX);
    assert_true(gsi_task_may_write(&scene.task));
    gsi_task_set_write_deadline(&scene.task, &other, 0);
    assert_false(gsi_task_may_write(&scene.task));
    close_scene(&scene);
}

static void reads_and_vital_writes_pass_the_deadline(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene);
    scene.task.halted = true;
    start(&scene, GSI_OP_SCAN, 0);
    finish(&scene, OK);
    start(&scene, GSI_OP_UPDATE_ITEM, GSI_CALL_VITAL);
    expect_request(&scene);
    assert_int_equal(scene.task.writes_in_flight, 0);
    close_scene(&scene);
}

static void a_reply_that_is_lost_anywhere_counts_as_unanswered(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene);
    start(&scene, GSI_OP_SCAN, 0);
    finish(&scene, OK);
    static const char refusal[] = "HTTP/1.1 400 Bad\r\nDate: x\r\nContent-Length: 2\r\n\r\n{}";
    for (size_t cut = 0; cut < strlen(refusal); cut++) { /* at 0, libcurl sends again by itself */
        start(&scene, GSI_OP_PUT_ITEM, 0);
        expect_request(&scene);
        assert_int_equal(write(scene.connection, refusal, cut), cut);
        shutdown(scene.connection, SHUT_RDWR);
        finish(&scene, OK);
        assert_true(scene.call.unanswered && !scene.call.error.code);
    }

    start(&scene, GSI_OP_PUT_ITEM, 0);
    expect_request(&scene); /* and cancelled on the wire */
    close_scene(&scene);
}

/* Waits for the client to end the connection. Returns ECONNRESET for a reset, and 0 for a graceful close. */
static int await_close(struct scene *scene)
{
    for (char byte;; uv_sleep(1)) {
        ssize_t size = read(scene->connection, &byte, 1);
        if (size == 0 || (size < 0 && errno != EAGAIN))
            return size ? errno : 0;
        uv_run(&scene->loop, UV_RUN_NOWAIT);
    }
}

static void a_change_to_a_table_is_unread_until_its_answer_has_been_polled(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene);
    start(&scene, GSI_OP_PUT_RESOURCE_POLICY, 0);
    expect_request(&scene);
    assert_int_equal(scene.task.doubts_unread, 1);
    scene.ignores_call = true;
    answer(&scene, OK);
    while (scene.task.writes_in_flight)
        uv_run(&scene.loop, UV_RUN_ONCE);
    assert_int_equal(scene.task.doubts_unread, 1);
    assert_true(gsi_call_poll(&scene.call));
    assert_int_equal(scene.task.doubts_unread, 0);
    close_scene(&scene);
}

static void a_write_that_ends_unclearly_is_in_doubt_before_it_is_polled(void **state)
{
    (void)state;
    static const char *const answers[] = {OK, "HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n", NULL};
    for (size_t i = 0; i < GSI_COUNT(answers); i++) {
        struct scene scene;
        open_scene(&scene);
        start(&scene, GSI_OP_PUT_ITEM, 0);
        expect_request(&scene);
        scene.ignores_call = true;
        if (answers[i])
            answer(&scene, answers[i]);
        else
            shutdown(scene.connection, SHUT_RDWR);
        while (scene.task.writes_in_flight)
            uv_run(&scene.loop, UV_RUN_ONCE);
        assert_int_equal(scene.task.doubts_unread, i > 0);
        gsi_call_poll(&scene.call);
        assert_int_equal(scene.task.doubts_unread, 0);
        assert_int_equal(scene.task.unanswered_ms != 0, i > 0);
        close_scene(&scene);
    }
}

static void a_request_that_gets_no_answer_has_its_connection_reset(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene);
    start(&scene, GSI_OP_SCAN, 0);
    finish(&scene, OK);
    start(&scene, GSI_OP_PUT_ITEM, 0);
    expect_request(&scene);
    gsi_call_free(&scene.call);
    assert_int_equal(await_close(&scene), ECONNRESET);

    start(&scene, GSI_OP_PUT_ITEM, GSI_CALL_VITAL); /* which stalls soonest */
    expect_request(&scene);
    assert_int_equal(await_close(&scene), ECONNRESET);
    finish(&scene, OK);
    assert_true(scene.call.unanswered);
    assert_int_equal(scene.accepted, 3);

    gsi_call_free(&scene.call);
    gsi_client_free(scene.client);
    scene.client = NULL;
    assert_int_equal(await_close(&scene), 0);
    close_scene(&scene);
}

static void a_paced_call_ends_at_a_throttle_and_any_call_at_its_limit(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene);
    start(&scene, GSI_OP_SCAN, GSI_CALL_PACED);
    finish(&scene, THROTTLED);
    assert_true(scene.call.throttle);
    scene.call.reply_limit = 4;
    start(&scene, GSI_OP_SCAN, 0);
    finish(&scene, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n");
    assert_true(scene.call.too_large && !scene.call.throttle);
    start(&scene, GSI_OP_SCAN, 0);
    finish(&scene, "HTTP/1.1 200 OK\r\n\r\n{    ");
    assert_true(scene.call.too_large);
    close_scene(&scene);
}

static void answers_that_lay_unread_do_not_set_the_clock_back(void **state)
{
    (void)state;
    struct scene scene;
    open_scene(&scene);
    char reply[128];
    struct tm parts;
    start(&scene, GSI_OP_DESCRIBE_TABLE, 0);
    expect_request(&scene);
    scene.ignores_call = true;
    time_t now = time(NULL);
    assert_true(strftime(reply, sizeof reply,
                         "HTTP/1.1 200 OK\r\nDate: %a, %d %b %Y %H:%M:%S GMT\r\nContent-Length: 2\r\n\r\n{}",
                         gmtime_r(&now, &parts)));
    answer(&scene, reply);
    assert_false(turn(&scene, 2500));
    assert_true(gsi_call_poll(&scene.call));
    now = time(NULL);
    assert_true(gsi_client_time(scene.client) >= (double)now);
    close_scene(&scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOME_TEST(the_deadline_holds_back_every_attempt_of_a_write),
        HOME_TEST(a_deadline_that_passes_after_the_start_still_holds),
        HOME_TEST(the_earliest_of_several_deadlines_counts),
        HOME_TEST(reads_and_vital_writes_pass_the_deadline),
        HOME_TEST(a_reply_that_is_lost_anywhere_counts_as_unanswered),
        HOME_TEST(a_change_to_a_table_is_unread_until_its_answer_has_been_polled),
        HOME_TEST(a_write_that_ends_unclearly_is_in_doubt_before_it_is_polled),
        HOME_TEST(a_request_that_gets_no_answer_has_its_connection_reset),
        HOME_TEST(answers_that_lay_unread_do_not_set_the_clock_back),
        HOME_TEST(a_paced_call_ends_at_a_throttle_and_any_call_at_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
