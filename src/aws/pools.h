/* Pools of connections that several clients share. With its own, each of many runs in one process would keep
 * the connections of its last burst, and a copy of the trusted certificates. */
#ifndef GSI_AWS_POOLS_H
#define GSI_AWS_POOLS_H

#include <uv.h>

/* A list, with a pool for each bundle of certificates. It starts as NULL. */
struct gsi_pool;

/* Lent until the list is freed. `ca_bundle` is NULL for the system's. */
struct gsi_multi *gsi_pool_for(struct gsi_pool **pools, uv_loop_t *loop, const char *ca_bundle);

/* Free their clients first. */
void gsi_pools_free(struct gsi_pool *pools);

#endif
