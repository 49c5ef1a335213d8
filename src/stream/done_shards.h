/* The shards of a stream that need no more reading, in eight bytes each. A listed shard that is neither here
 * nor being read is new, however late it comes. It starts zeroed. */
#ifndef GSI_STREAM_DONE_SHARDS_H
#define GSI_STREAM_DONE_SHARDS_H

#include "base/json.h"
#include "dataio/idmap.h"

enum { GSI_STREAM_KEEPS_HOURS = 24 }; /* how long a stream keeps a record, at least */

struct gsi_done_shards {
    /* Each is a hash of the id, and the last hour in which the shard was listed or is sure to be kept. */
    uint64_t *words;
    struct gsi_idmap by_hash;
};

/* The shard is kept until `until_s`, even if listings leave it out. */
void gsi_done_shards_add(struct gsi_done_shards *done, const char *id, int64_t until_s);

/* Whether it has the shard. If so, notes that the service still knows of it. */
bool gsi_done_shards_touch(struct gsi_done_shards *done, const char *id, int64_t now_s);

/* Forgets the shards that the service has trimmed, given a listing of the whole stream that began then. */
void gsi_done_shards_prune(struct gsi_done_shards *done, int64_t listing_began_s);

/* A new value. */
json_t *gsi_done_shards_save(const struct gsi_done_shards *done);

/* False if `saved` is not such a value. */
bool gsi_done_shards_load(struct gsi_done_shards *done, const json_t *saved);

void gsi_done_shards_free(struct gsi_done_shards *done);

#endif
