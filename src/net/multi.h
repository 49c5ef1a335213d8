/* libcurl's multi_socket interface on a libuv loop: one pool of connections and the transfers that use it. */
#ifndef GSI_NET_MULTI_H
#define GSI_NET_MULTI_H

#include <stdbool.h>

#include <curl/curl.h>
#include <uv.h>

enum { GSI_MULTI_TICK_MS = 250 };

struct gsi_multi;

/* Both callbacks run from the loop, and may remove their own transfer but no other. */
struct gsi_multi_transfer {
    CURL *easy;
    void (*done)(struct gsi_multi_transfer *transfer, CURLcode code); /* it is already removed */
    void (*tick)(struct gsi_multi_transfer *transfer);                /* while it is under way */
    struct gsi_multi_transfer *next, **link;
};

/* Certificates are verified against `ca_bundle`, or against the system's if it is NULL. */
struct gsi_multi *gsi_multi_new(uv_loop_t *loop, const char *ca_bundle);

/* Clean up its easy handles first. The memory is freed once the loop has run again. Accepts NULL. */
void gsi_multi_free(struct gsi_multi *multi);

/* Gives `transfer` an easy handle for this pool, which is the caller's to clean up. */
void gsi_multi_equip(struct gsi_multi *multi, struct gsi_multi_transfer *transfer);

/* The transfer begins before the loop next waits. */
void gsi_multi_add(struct gsi_multi *multi, struct gsi_multi_transfer *transfer, size_t body_bytes);

/* Cancels without calling `done`. Harmless on a transfer that is not under way. */
void gsi_multi_remove(struct gsi_multi *multi, struct gsi_multi_transfer *transfer);

#endif
