/* One write request, with one job or several: its body, and what its reply says of each job. */
#ifndef GSI_DATAIO_BATCH_H
#define GSI_DATAIO_BATCH_H

#include "dataio/paced_call.h"
#include "dataio/statement.h"
#include "dataio/write.h"
#include "item/key.h"

enum { GSI_BATCH_JOBS = 25 };

struct gsi_batch {
    struct gsi_paced_call request;
    enum gsi_op op;
    struct gsi_write_job *jobs[GSI_BATCH_JOBS];
    unsigned count;
    size_t bytes;
    double units;
};

/* What the batches of one writer share. */
struct gsi_batch_context {
    struct gsi_paced_table *paced;
    struct gsi_skimmer *skimmer;
    struct gsi_key key;
    struct gsi_buf scratch;
    struct gsi_update update; /* also scratch */
};

static inline bool gsi_batch_has_statements(const struct gsi_batch *batch)
{
    return batch->op == GSI_OP_INSERT_STATEMENTS || batch->op == GSI_OP_UPDATE_STATEMENTS;
}

void gsi_batch_add(struct gsi_batch *batch, struct gsi_write_job *job);

/* Writes the body, but for its closing brace. Jobs that no statement can spell move to `left_out`, which
 * may leave the batch empty. */
void gsi_batch_write_body(struct gsi_batch *batch, struct gsi_batch_context *context,
                          struct gsi_write_queue *left_out);

/* Reads a successful reply, and sets `consumed` to any ConsumedCapacity. Fails the task if it is not one. */
bool gsi_batch_read_reply(const struct gsi_batch *batch, struct gsi_batch_context *context,
                          struct gsi_batch_failures *failures, struct gsi_span *consumed);

#endif
