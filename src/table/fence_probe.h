/* Finds out whether a fence is being enforced, by deletes that can never succeed. They go without the token,
 * and each on a new connection, since one answer speaks for only one of the service's servers. */
#ifndef GSI_TABLE_FENCE_PROBE_H
#define GSI_TABLE_FENCE_PROBE_H

#include "aws/client.h"
#include "schema/table.h"

enum { GSI_FENCE_PROBES = 4 };

/* Every key value that a probe names matches this IAM pattern: a 9, and 19 more digits. */
#define GSI_FENCE_PROBE_KEYS "9???????????????????"

enum gsi_fence_verdict {
    GSI_PROBED_UNCLEAR, /* the answers differ, or say something else */
    GSI_PROBED_OPEN = 1,
    GSI_PROBED_FENCED = 2,
};

/* What the outcome of one conditional write says. */
enum gsi_fence_verdict gsi_fence_verdict_of(const struct gsi_error *error);

/* It starts zeroed. */
struct gsi_fence_probe {
    struct gsi_call calls[GSI_FENCE_PROBES];
    bool begun;
};

/* A step that returns true once, and is then free for another round. It never fails the task. */
bool gsi_fence_probe_step(struct gsi_fence_probe *probe, struct gsi_client *client,
                          const struct gsi_table *table, enum gsi_fence_verdict *verdict);
void gsi_fence_probe_free(struct gsi_fence_probe *probe);

#endif
