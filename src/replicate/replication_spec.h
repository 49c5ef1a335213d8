#ifndef GSI_REPLICATE_REPLICATION_SPEC_H
#define GSI_REPLICATE_REPLICATION_SPEC_H

#include "dataio/mapping.h"
#include "dataio/problem_list.h"
#include "replicate/ahead.h"

/* What a replication may do to the target. */
enum gsi_replication_mode {
    GSI_REPLICATE_NOTHING,   /* it only lists the differences */
    GSI_REPLICATE_MISSING,   /* it inserts, and lists the rest */
    GSI_REPLICATE_EXPLAINED, /* it also replaces and deletes what the stream explains (unexplained.h) */
    GSI_REPLICATE_ALL,       /* it also writes the stream's images, without reading either table */
};

struct gsi_replication_spec {
    const struct gsi_route *route;
    enum gsi_replication_mode mode;
    struct gsi_unwritten *unwritten;
    const json_t *doubts;    /* a gsi_replication_doubts, or NULL; not kept */
    struct gsi_ahead *ahead; /* borrowed, and kept up to date; NULL if there will be no stream */
    uint64_t patience_ms;    /* for a record that explains a difference */
    double round_s;          /* if not 0, a round takes only about this long's worth of reads */

    /* Whether a round that took its keys at `at_ms` may begin to read and write. May be NULL. */
    bool (*may_begin)(void *user, uint64_t at_ms);
    /* Whether the target has been given every item up to the stream's position. One that it lacks may then
     * have been deleted there, and GSI_REPLICATE_EXPLAINED inserts only what the stream explains. May be
     * NULL. */
    bool (*target_is_complete)(void *user);
    void *user;
};

struct gsi_replication;

#endif
