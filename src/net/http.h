/* One HTTP/1.1 exchange at a time, on a handle that can be used again and again. No retry, no redirect.
 * This is the library's one transport: the simulator links its own in place of http.c and multi.c. */
#ifndef GSI_NET_HTTP_H
#define GSI_NET_HTTP_H

#include <stdint.h>

#include "base/buf.h"

enum { GSI_HTTP_MAX_HEADERS = 8 };

struct gsi_multi;
struct gsi_http;

enum gsi_http_method { GSI_HTTP_POST, GSI_HTTP_GET, GSI_HTTP_PUT };

/* The headers' text, the body and the reply are borrowed until the exchange ends. */
struct gsi_http_request {
    enum gsi_http_method method;
    const char *url;
    bool direct;                               /* bypass any proxy */
    bool fresh;                                /* use a new connection */
    const char *headers[GSI_HTTP_MAX_HEADERS]; /* "Name: value"; the unused ones are NULL */
    struct gsi_span body;
    struct gsi_buf *reply; /* emptied first; a NUL follows its content */
    size_t reply_limit;
    uint64_t stall_ms; /* give up after this long without a byte moving */
};

enum gsi_http_outcome {
    GSI_HTTP_ANSWERED,
    GSI_HTTP_FAILED,
    GSI_HTTP_STALLED,
    GSI_HTTP_UNTRUSTED, /* the certificate, or the bundle to check it with */
    GSI_HTTP_TOO_LARGE,
    GSI_HTTP_WITHHELD, /* by may_send */
};

struct gsi_http_result {
    enum gsi_http_outcome outcome;
    const char *failure; /* in words, unless answered */
    int status;          /* 0 if none arrived */
    unsigned sends;      /* libcurl sends again, unasked, when a reused connection closes without a reply */
    bool has_crc32;
    uint32_t crc32;      /* x-amz-crc32 */
    char date[40];       /* the Date header, or empty */
    uint64_t latency_us; /* from the last send */
};

struct gsi_http_owner {
    void *user;
    /* Runs from the loop, once for each start that is not cancelled. It only records and wakes. */
    void (*done)(void *user);
    /* Asked after connecting, just before each send. May be NULL. */
    bool (*may_send)(void *user);
};

struct gsi_http *gsi_http_new(struct gsi_multi *multi, struct gsi_http_owner owner);

void gsi_http_start(struct gsi_http *http, const struct gsi_http_request *request);

/* The last exchange's result, or NULL while it is under way. */
const struct gsi_http_result *gsi_http_result(const struct gsi_http *http);

/* Cancels. Accepts NULL. */
void gsi_http_free(struct gsi_http *http);

#endif
