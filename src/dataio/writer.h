/* Sends writes to one table: in batches where it can, paced, and with enough in flight to hide the latency.
 * It asks its owner for each job, so the owner decides the order. */
#ifndef GSI_DATAIO_WRITER_H
#define GSI_DATAIO_WRITER_H

#include "dataio/paced_table.h"
#include "dataio/write.h"

struct gsi_writer_spec {
    struct gsi_paced_table *paced;
    /* The next job, or NULL if none is ready. */
    struct gsi_write_job *(*take)(void *user);
    /* Gives a job back, once for each time that it was taken. */
    void (*settle)(void *user, struct gsi_write_job *job, const struct gsi_write_outcome *outcome);
    void *user;
};

struct gsi_writer;

struct gsi_writer *gsi_writer_new(const struct gsi_writer_spec *spec);
void gsi_writer_free(struct gsi_writer *writer);

/* Settles the jobs whose requests have ended. */
void gsi_writer_collect(struct gsi_writer *writer);

/* Takes and sends what it may. With `more_coming`, a batch that is not full waits a moment. */
void gsi_writer_send(struct gsi_writer *writer, bool more_coming);

#endif
