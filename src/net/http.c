#include "net/http.h"

#include <stdio.h>
#include <strings.h>

#include "net/multi.h"

/* A body that the kernel has accepted may not have left yet. Allow for a link this slow. */
enum { SLOW_LINK_BYTES_PER_MS = 64 };

struct gsi_http {
    struct gsi_multi_transfer transfer; /* first, so that its callbacks can find the rest */
    struct gsi_multi *multi;
    struct gsi_http_owner owner;

    /* What the easy handle is set to. */
    char *url;
    enum gsi_http_method method;
    bool direct;
    struct curl_slist headers[GSI_HTTP_MAX_HEADERS + 2];

    struct gsi_buf *reply;
    size_t reply_limit;
    size_t body_size;
    uint64_t stall_ms;
    uint64_t quiet_ms; /* counted in ticks, so that a pause of this process is not blamed on the peer */
    curl_off_t uploaded;
    uint64_t sent_ns;
    bool has_whole_head;
    struct gsi_http_result result;
    char failure[CURL_ERROR_SIZE];
};

static int on_connected(void *user, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    struct gsi_http *http = user;
    if (http->owner.may_send && !http->owner.may_send(http->owner.user)) {
        http->result.outcome = GSI_HTTP_WITHHELD;
        return CURL_PREREQFUNC_ABORT;
    }
    http->result.sends++;
    http->quiet_ms = 0;
    http->sent_ns = uv_hrtime();
    return CURL_PREREQFUNC_OK;
}

/* Copies the value if `line` is that header, and its value is as short as it ought to be. */
static bool read_header(struct gsi_span line, const char *name, char *value, size_t room)
{
    size_t length = strlen(name);
    if (line.size < length || line.size - length >= room || strncasecmp(line.data, name, length) != 0)
        return false;
    memcpy(value, line.data + length, line.size - length);
    value[line.size - length] = '\0';
    return true;
}

static bool expect_reply(struct gsi_http *http, unsigned long long size)
{
    if (size > http->reply_limit) {
        http->result.outcome = GSI_HTTP_TOO_LARGE;
        return false;
    }
    if (http->reply->capacity <= size) { /* growing would copy the old bytes, and double the size */
        gsi_buf_free(http->reply);
        gsi_buf_reserve(http->reply, (size_t)size + 1);
    }
    return true;
}

static size_t on_header(char *data, size_t one, size_t size, void *user)
{
    (void)one;
    struct gsi_http *http = user;
    struct gsi_span line = {data, size};
    char number[32];
    http->has_whole_head = data[0] == '\r' || data[0] == '\n';
    http->quiet_ms = 0;
    if (read_header(line, "content-length:", number, sizeof number))
        return http->reply->size || expect_reply(http, strtoull(number, NULL, 10)) ? size : 0;
    if (read_header(line, "x-amz-crc32:", number, sizeof number)) {
        http->result.has_crc32 = true;
        http->result.crc32 = (uint32_t)strtoull(number, NULL, 10);
    } else {
        read_header(line, "date:", http->result.date, sizeof http->result.date);
    }
    return size;
}

static size_t on_data(char *data, size_t one, size_t size, void *user)
{
    (void)one;
    struct gsi_http *http = user;
    if (size > http->reply_limit - http->reply->size) {
        http->result.outcome = GSI_HTTP_TOO_LARGE;
        return 0;
    }
    http->quiet_ms = 0;
    gsi_buf_add(http->reply, data, size);
    return size;
}

static void on_done(struct gsi_multi_transfer *transfer, CURLcode code)
{
    struct gsi_http *http = (struct gsi_http *)transfer;
    struct gsi_http_result *result = &http->result;
    long status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    result->status = (int)status;
    result->latency_us = result->sends ? (uv_hrtime() - http->sent_ns) / 1000 : 0;
    gsi_buf_text(http->reply);

    /* libcurl takes a connection that closes among the headers for a reply with no body. */
    if (code == CURLE_OK && !http->has_whole_head && !http->reply->size)
        code = CURLE_PARTIAL_FILE;
    if (code != CURLE_OK && result->outcome == GSI_HTTP_ANSWERED) {
        bool untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
        result->outcome = untrusted ? GSI_HTTP_UNTRUSTED : GSI_HTTP_FAILED;
    }
    if (result->outcome == GSI_HTTP_TOO_LARGE)
        (void)snprintf(http->failure, sizeof http->failure, "the reply is longer than %zu bytes",
                       http->reply_limit);
    /* libcurl quotes a proxy's URL whole, password included. */
    bool usable = http->failure[0] && !strchr(http->failure, '@');
    result->failure = usable ? http->failure : curl_easy_strerror(code);
    http->owner.done(http->owner.user);
}

static void on_tick(struct gsi_multi_transfer *transfer)
{
    struct gsi_http *http = (struct gsi_http *)transfer;
    curl_off_t uploaded = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_SIZE_UPLOAD_T, &uploaded);
    if (uploaded != http->uploaded)
        http->quiet_ms = 0;
    http->uploaded = uploaded;
    uint64_t draining_ms = http->result.sends ? http->body_size / SLOW_LINK_BYTES_PER_MS : 0;
    if (http->quiet_ms < http->stall_ms + draining_ms) {
        http->quiet_ms += GSI_MULTI_TICK_MS;
        return;
    }
    gsi_multi_remove(http->multi, transfer);
    http->result.outcome = GSI_HTTP_STALLED;
    (void)snprintf(http->failure, sizeof http->failure, "no %s for %.0f s",
                   http->result.sends ? "answer" : "connection", (double)http->quiet_ms / 1000);
    on_done(transfer, CURLE_OPERATION_TIMEDOUT);
}

struct gsi_http *gsi_http_new(struct gsi_multi *multi, struct gsi_http_owner owner)
{
    struct gsi_http *http = gsi_alloc(1, sizeof *http);
    http->transfer.done = on_done;
    http->transfer.tick = on_tick;
    http->multi = multi;
    http->owner = owner;
    gsi_multi_equip(multi, &http->transfer);

    CURL *easy = http->transfer.easy;
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "add-gsi/" GSI_VERSION);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, http->headers);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, http->failure);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, http);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, http);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, http);
    return http;
}

static void set_target(struct gsi_http *http, const struct gsi_http_request *request)
{
    if (http->url && strcmp(http->url, request->url) == 0 && http->method == request->method &&
        http->direct == request->direct)
        return;
    free(http->url);
    http->url = gsi_strdup(request->url);
    http->method = request->method;
    http->direct = request->direct;
    CURL *easy = http->transfer.easy;
    curl_easy_setopt(easy, CURLOPT_URL, http->url);
    curl_easy_setopt(easy, CURLOPT_PROXY, http->direct ? "" : NULL);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, http->method == GSI_HTTP_PUT ? "PUT" : NULL);
    curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L); /* until a body is set */
}

/* libcurl only reads the list, so it needs no copies. A bare name removes one of libcurl's own headers. */
static void set_headers(struct gsi_http *http, const struct gsi_http_request *request)
{
    struct curl_slist *node = http->headers;
    for (size_t i = 0; i < GSI_HTTP_MAX_HEADERS && request->headers[i]; i++, node++)
        *node = (struct curl_slist){(char *)request->headers[i], node + 1};
    node[0] = (struct curl_slist){"Accept:", node + 1};
    node[1] = (struct curl_slist){"Expect:", NULL};
}

void gsi_http_start(struct gsi_http *http, const struct gsi_http_request *request)
{
    set_target(http, request);
    set_headers(http, request);
    curl_easy_setopt(http->transfer.easy, CURLOPT_FRESH_CONNECT, (long)request->fresh);
    curl_easy_setopt(http->transfer.easy, CURLOPT_FORBID_REUSE, (long)request->fresh);
    if (request->method != GSI_HTTP_GET) {
        curl_easy_setopt(http->transfer.easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(http->transfer.easy, CURLOPT_POSTFIELDS,
                         request->body.size ? request->body.data : "");
    }
    http->reply = request->reply;
    http->reply->size = 0;
    http->reply_limit = request->reply_limit;
    http->body_size = request->body.size;
    http->stall_ms = request->stall_ms;
    http->quiet_ms = 0;
    http->uploaded = 0;
    http->has_whole_head = false;
    http->result = (struct gsi_http_result){0};
    http->failure[0] = '\0';
    gsi_multi_add(http->multi, &http->transfer, request->body.size);
}

const struct gsi_http_result *gsi_http_result(const struct gsi_http *http)
{
    return http->transfer.link ? NULL : &http->result;
}

void gsi_http_free(struct gsi_http *http)
{
    if (!http)
        return;
    gsi_multi_remove(http->multi, &http->transfer);
    curl_easy_cleanup(http->transfer.easy);
    free(http->url);
    free(http);
}
