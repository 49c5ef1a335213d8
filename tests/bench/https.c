#include "https.h"

#include <libdeflate.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdio.h>
#include <unistd.h>

enum { HEAD_ROOM = 256, READ_BYTES = 64 * 1024, SOCKET_BUFFER_BYTES = 256 * 1024 };

struct connection {
    struct https_server *server;
    SSL *tls;
    uv_poll_t poll;
    uv_timer_t delay;
    int events;
    struct gsi_buf request;
    struct gsi_buf reply; /* the body starts at HEAD_ROOM, with the head right before it */
    size_t sent;          /* where in `reply` sending goes on */
};

static void on_poll(uv_poll_t *poll, int status, int events);

static void free_connection(uv_handle_t *delay)
{
    struct connection *connection = delay->data;
    SSL_free(connection->tls);
    ERR_clear_error(); /* or another connection would take this one's error for its own */
    gsi_buf_free(&connection->request);
    gsi_buf_free(&connection->reply);
    free(connection);
}

static void close_delay(uv_handle_t *poll)
{
    struct connection *connection = poll->data;
    uv_close((uv_handle_t *)&connection->delay, free_connection);
}

static void drop(struct connection *connection)
{
    uv_timer_stop(&connection->delay);
    uv_close((uv_handle_t *)&connection->poll, close_delay);
}

static void await(struct connection *connection, int events)
{
    if (connection->events != events)
        uv_poll_start(&connection->poll, events, on_poll);
    connection->events = events;
}

static void send_reply(struct connection *connection)
{
    struct gsi_buf *reply = &connection->reply;
    BIO *socket = SSL_get_wbio(connection->tls);
    if (connection->sent < reply->size &&
        SSL_write(connection->tls, reply->data + connection->sent, (int)(reply->size - connection->sent)) > 0)
        connection->sent = reply->size;
    if (connection->sent == reply->size && BIO_flush(socket) > 0)
        await(connection, UV_READABLE);
    else if (BIO_should_retry(socket))
        await(connection, UV_WRITABLE);
    else
        drop(connection);
}

static void on_delay(uv_timer_t *delay)
{
    send_reply(delay->data);
}

static struct gsi_span header(const char *head, const char *start)
{
    const char *line = strcasestr(head, start);
    const char *value = line ? line + strlen(start) : "";
    return (struct gsi_span){value, strcspn(value, "\r")};
}

static void answer(struct connection *connection, struct gsi_span target, struct gsi_span body)
{
    const struct https_server *server = connection->server;
    struct gsi_buf *reply = &connection->reply;
    const char *dot = memchr(target.data, '.', target.size);
    size_t skipped = dot ? (size_t)(dot + 1 - target.data) : 0;
    reply->size = 0;
    gsi_buf_reserve(reply, HEAD_ROOM);
    reply->size = HEAD_ROOM;
    int status = server->answer(server->user, (struct gsi_span){target.data + skipped, target.size - skipped},
                                body, reply);

    char head[HEAD_ROOM], date[64] = "";
    if (server->clock_offset_s)
        strftime(date, sizeof date, "Date: %a, %d %b %Y %H:%M:%S GMT\r\n",
                 gmtime(&(time_t){time(NULL) + server->clock_offset_s}));
    size_t size = reply->size - HEAD_ROOM;
    int length = snprintf(head, sizeof head,
                          "HTTP/1.1 %d %s\r\nContent-Type: application/x-amz-json-1.0\r\n"
                          "Content-Length: %zu\r\nx-amz-crc32: %u\r\n%s\r\n",
                          status, status == 200 ? "OK" : "Bad Request", size,
                          libdeflate_crc32(0, reply->data + HEAD_ROOM, size), date);
    connection->sent = HEAD_ROOM - (size_t)length;
    memcpy(reply->data + connection->sent, head, (size_t)length);
    if (server->latency_ms) {
        uv_update_time(connection->delay.loop);
        uv_timer_start(&connection->delay, on_delay, server->latency_ms, 0);
    } else {
        send_reply(connection);
    }
}

/* False while more of the request is to come. */
static bool answer_if_complete(struct connection *connection)
{
    struct gsi_buf *request = &connection->request;
    char *blank = memmem(request->data, request->size, "\r\n\r\n", 4);
    if (!blank)
        return false;
    *blank = '\0';
    struct gsi_span target = header(request->data, "\nx-amz-target:");
    struct gsi_span body = {blank + 4, strtoul(header(request->data, "\ncontent-length:").data, NULL, 10)};
    *blank = '\r';
    if (request->size - (size_t)(body.data - request->data) < body.size)
        return false;
    request->size = 0;
    answer(connection, target, body);
    return true;
}

static void receive(struct connection *connection)
{
    struct gsi_buf *request = &connection->request;
    int size;
    while ((size = SSL_read(connection->tls, gsi_buf_reserve(request, READ_BYTES), READ_BYTES)) > 0) {
        request->size += (size_t)size;
        if (!SSL_has_pending(connection->tls) && answer_if_complete(connection))
            return;
    }
    if (SSL_get_error(connection->tls, size) != SSL_ERROR_WANT_READ)
        drop(connection);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    if (status < 0)
        drop(poll->data);
    else if (events & UV_WRITABLE)
        send_reply(poll->data);
    else
        receive(poll->data);
}

static void on_client(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct https_server *server = poll->data;
    int socket = accept(server->socket, NULL, NULL);
    if (socket < 0)
        return;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct connection *connection = gsi_alloc(1, sizeof *connection);
    connection->server = server;
    connection->poll.data = connection->delay.data = connection;
    uv_poll_init_socket(poll->loop, &connection->poll, socket);
    uv_timer_init(poll->loop, &connection->delay);

    /* Buffers on both sides make one system call do for many records. */
    BIO *out = BIO_push(BIO_new(BIO_f_buffer()), BIO_new_socket(socket, BIO_NOCLOSE));
    BIO_set_write_buffer_size(out, SOCKET_BUFFER_BYTES);
    connection->tls = SSL_new(server->tls);
    SSL_set_bio(connection->tls, BIO_new_socket(socket, BIO_CLOSE), out);
    SSL_set_read_ahead(connection->tls, 1);
    SSL_set_default_read_buffer_len(connection->tls, READ_BYTES);
    SSL_set_accept_state(connection->tls);
    await(connection, UV_READABLE);
}

int https_listen(struct https_server *server, const char *certificate_path, const char *key_path)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    server->tls = SSL_CTX_new(TLS_server_method());
    server->socket = socket(AF_INET, SOCK_STREAM, 0);
    /* One cipher for all clients, whatever each would prefer. */
    if (SSL_CTX_set_ciphersuites(server->tls, "TLS_AES_128_GCM_SHA256") != 1 ||
        SSL_CTX_use_certificate_chain_file(server->tls, certificate_path) != 1 ||
        SSL_CTX_use_PrivateKey_file(server->tls, key_path, SSL_FILETYPE_PEM) != 1 || server->socket < 0 ||
        bind(server->socket, (struct sockaddr *)&address, size) != 0 ||
        listen(server->socket, SOMAXCONN) != 0 ||
        getsockname(server->socket, (struct sockaddr *)&address, &size) != 0)
        return 0;
    server->poll.data = server;
    uv_poll_init_socket(uv_default_loop(), &server->poll, server->socket);
    uv_poll_start(&server->poll, UV_READABLE, on_client);
    return ntohs(address.sin_port);
}
