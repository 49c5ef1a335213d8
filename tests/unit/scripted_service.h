/* A client, and a service on 127.0.0.1 whose answers the test writes. */
#ifndef GSI_TESTS_SCRIPTED_SERVICE_H
#define GSI_TESTS_SCRIPTED_SERVICE_H

#include "aws_home.h"

#include <arpa/inet.h>

#include "aws/client.h"

enum { SERVICE_CONNECTIONS = 64, SERVICE_TURNS = 60000 };

struct service {
    /* Appends a body and returns its HTTP status; or returns 0 to never answer, or -1 to hang up. */
    int (*answer)(const char *op, const json_t *request, struct gsi_buf *body);
    uv_loop_t loop;
    struct gsi_task task;
    struct gsi_client *client;
    int listener;
    int connections[SERVICE_CONNECTIONS];
    struct gsi_buf received[SERVICE_CONNECTIONS];
    size_t count;
};

/* Tests step their subject on every turn. */
static inline void ignore_wake_up(void *owner)
{
    (void)owner;
}

static inline void service_open(struct service *service)
{
    service->listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    assert_false(bind(service->listener, (struct sockaddr *)&address, size) ||
                 listen(service->listener, SERVICE_CONNECTIONS) ||
                 getsockname(service->listener, (struct sockaddr *)&address, &size));
    write_config("[default]\nregion = us-east-1\naws_access_key_id = dummy\naws_secret_access_key = dummy\n");
    uv_loop_init(&service->loop);
    gsi_task_init(&service->task, &service->loop, ignore_wake_up, service);
    struct gsi_aws_options options = {.endpoint_url =
                                          gsi_format("http://127.0.0.1:%d", ntohs(address.sin_port))};
    service->client = gsi_client_new(&service->task, &options);
    free(options.endpoint_url);
    assert_non_null(service->client);
}

static inline void service_serve(struct service *service, int connection, struct gsi_buf *received)
{
    ssize_t size = recv(connection, gsi_buf_reserve(received, BUFSIZ), BUFSIZ, 0);
    received->size += size > 0 ? (size_t)size : 0;
    char *body = strstr(gsi_buf_text(received), "\r\n\r\n");
    json_t *request = body ? gsi_json_parse(gsi_span_of(body)) : NULL;
    if (!request)
        return;
    char *op = strchr(strstr(received->data, "X-Amz-Target:"), '.') + 1;
    op[strcspn(op, "\r")] = '\0';
    struct gsi_buf reply = {0};
    int status = service->answer(op, request, &reply);
    if (status > 0)
        dprintf(connection, "HTTP/1.1 %d X\r\nContent-Length: %zu\r\n\r\n%s", status, reply.size,
                gsi_buf_text(&reply));
    else if (status < 0)
        shutdown(connection, SHUT_RDWR);
    received->size = 0;
    gsi_buf_free(&reply);
    json_decref(request);
}

/* One turn of the loop and of the service. `turns` counts them, so that a test that is stuck fails. */
static inline void service_turn(struct service *service, unsigned *turns)
{
    assert_true(++*turns < SERVICE_TURNS);
    assert_string_equal(service->task.error.message, "");
    uv_sleep(1);
    uv_run(&service->loop, UV_RUN_NOWAIT);
    int connection = accept4(service->listener, NULL, NULL, SOCK_NONBLOCK);
    if (connection >= 0 && service->count < SERVICE_CONNECTIONS)
        service->connections[service->count++] = connection;
    for (size_t i = 0; i < service->count; i++)
        service_serve(service, service->connections[i], &service->received[i]);
}

static inline void service_close(struct service *service)
{
    gsi_client_free(service->client);
    gsi_task_close(&service->task, NULL);
    uv_run(&service->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&service->loop), 0);
    close(service->listener);
    for (size_t i = 0; i < service->count; i++) {
        close(service->connections[i]);
        gsi_buf_free(&service->received[i]);
    }
}

#endif
