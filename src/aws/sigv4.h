/* AWS Signature Version 4, for POST requests without a query. Does no I/O and reads no clock. */
#ifndef GSI_AWS_SIGV4_H
#define GSI_AWS_SIGV4_H

#include "base/buf.h"

enum { GSI_SHA256_HEX_SIZE = 64 };

struct gsi_signer;

struct gsi_signable {
    const char *path; /* as it is signed: percent-encoded once more than it is sent */
    /* "Name: value", sorted by name, Host and X-Amz-Date among them. Values hold no run of spaces. */
    const char *const *headers;
    size_t header_count;
    const char *timestamp; /* X-Amz-Date's value, such as "20150830T123600Z" */
    const char *body_hash; /* from gsi_signer_hash */
};

/* Copies its arguments. */
struct gsi_signer *gsi_signer_new(const char *key_id, const char *secret, const char *region,
                                  const char *service);

/* Accepts NULL. */
void gsi_signer_free(struct gsi_signer *signer);

/* SHA-256 in hex, with no NUL after it. */
void gsi_signer_hash(struct gsi_signer *signer, struct gsi_span data, char hex[GSI_SHA256_HEX_SIZE]);

/* Appends the whole Authorization header. `out` must not hold the request's own headers. */
void gsi_signer_sign(struct gsi_signer *signer, const struct gsi_signable *request, struct gsi_buf *out);

#endif
