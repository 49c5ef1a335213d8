#include "aws/pools.h"

#include "base/text.h"
#include "net/multi.h"

struct gsi_pool {
    char *ca_bundle;
    struct gsi_multi *multi;
    struct gsi_pool *next;
};

struct gsi_multi *gsi_pool_for(struct gsi_pool **pools, uv_loop_t *loop, const char *ca_bundle)
{
    while (*pools && !gsi_text_equal((*pools)->ca_bundle, ca_bundle))
        pools = &(*pools)->next;
    if (!*pools) {
        *pools = gsi_alloc(1, sizeof **pools);
        **pools = (struct gsi_pool){gsi_strdup(ca_bundle), gsi_multi_new(loop, ca_bundle), NULL};
    }
    return (*pools)->multi;
}

void gsi_pools_free(struct gsi_pool *pools)
{
    while (pools) {
        struct gsi_pool *next = pools->next;
        gsi_multi_free(pools->multi);
        free(pools->ca_bundle);
        free(pools);
        pools = next;
    }
}
