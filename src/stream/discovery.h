/* Decides when a stream's shards are listed, and knows when no shard is left to be found. */
#ifndef GSI_STREAM_DISCOVERY_H
#define GSI_STREAM_DISCOVERY_H

#include "stream/shard_list.h"

/* Closing a stream is given up when nothing has moved for this long. */
enum { GSI_CLOSING_PATIENCE_MS = 20000 };

/* Set up `list`, and zero the rest. Any gap that it finds is the list's. */
struct gsi_discovery {
    struct gsi_shard_list list;
    bool listed;         /* in this run or an earlier one */
    bool needs_listing;  /* the sweep under way waits for a recent one */
    uint64_t listed_ms;  /* when the last recent listing ended; 0 before this run's first */
    uint64_t list_at_ms; /* when the next one begins */
    uint64_t list_in_full_at_ms;
    uint64_t full_listing_began_ms;

    /* While a stream that is being turned off is read to its end. */
    bool closing;
    bool is_off;
    bool all_listed;
    uint64_t discoveries; /* the list's, before the full listing that is under way */
    uint64_t closing_began_ms;
    uint64_t progress_ms; /* when anything last moved; the reader sets it too */
};

/* Comes at the start of each sweep. */
void gsi_discovery_begin(struct gsi_discovery *discovery, bool closing);

/* Brings the next listing forward, since a shard has ended whose children are not known. */
void gsi_discovery_seek_children(struct gsi_discovery *discovery, bool urgently);

/* Call on each step. Returns the call that has failed, if any. */
struct gsi_call *gsi_discovery_tend(struct gsi_discovery *discovery);

/* Whether the sweep may end as far as listings go. */
bool gsi_discovery_is_complete(const struct gsi_discovery *discovery);

#endif
