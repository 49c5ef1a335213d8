/* An HTTP/1.1 server over TLS on 127.0.0.1, for well-behaved clients: one POST at a time on each connection.
 */
#ifndef BENCH_HTTPS_H
#define BENCH_HTTPS_H

#include <openssl/ssl.h>
#include <uv.h>

#include "base/buf.h"

struct https_server {
    /* Appends the reply's body and returns its status. `operation` is X-Amz-Target after its dot. */
    int (*answer)(void *user, struct gsi_span operation, struct gsi_span body, struct gsi_buf *reply);
    void *user;
    uint64_t latency_ms;    /* before each reply */
    int64_t clock_offset_s; /* of its Date header, which it sends only if this is not 0 */

    SSL_CTX *tls;
    int socket;
    uv_poll_t poll;
};

/* Serves on the default loop until the process ends. Returns the port, or 0. */
int https_listen(struct https_server *server, const char *certificate_path, const char *key_path);

#endif
