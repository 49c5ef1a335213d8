/* A document too large for one item, spread over items of its own in the state table.
 *
 * | Attribute  | Holds
 * | add_gsi_id | the record's id, "#part", the set (0 or 1), "#" and the part's number
 * | stamp      | when the save began, in milliseconds by the service's clock
 * | piece      | a piece of the gzipped envelope
 *
 * A save writes the set that is not in use. It counts only once the record's own item holds its manifest, and
 * that write needs the lease. A part is replaced only by one with a later stamp, so a write that lands late
 * does no harm. */
#ifndef GSI_STATE_PARTS_H
#define GSI_STATE_PARTS_H

#include "state/backend.h"

/* Which parts make a document. `count` is 0 for none. */
struct gsi_manifest {
    int64_t set, count, stamp;
};

/* A new attribute value. */
json_t *gsi_manifest_save(struct gsi_manifest manifest);

/* A value that is NULL, or of another kind, gives no parts. */
struct gsi_manifest gsi_manifest_load(const json_t *value);

/* It starts zeroed, and does one thing at a time. */
struct gsi_parts {
    struct gsi_call call;
    enum { GSI_PARTS_READ, GSI_PARTS_WRITE, GSI_PARTS_DELETE } action;
    struct gsi_manifest manifest;
    struct gsi_buf packed;
    int64_t done;       /* parts */
    int64_t most_count; /* that either set is known to have had */
    bool outdated;      /* a part has another stamp, or is missing */
};

void gsi_parts_begin_read(struct gsi_parts *parts, struct gsi_manifest manifest);

/* Writes `parts->packed` to the set that `in_use` does not name. The caller must be sure of its lease. */
void gsi_parts_begin_write(struct gsi_parts *parts, const struct gsi_record *record,
                           struct gsi_manifest in_use);

/* Deletes both sets. */
void gsi_parts_begin_delete(struct gsi_parts *parts);

/* A step that stays true. It never fails the task: it ends early with `outdated`, or with `call.error`. */
bool gsi_parts_step(struct gsi_parts *parts, const struct gsi_record *record);

void gsi_parts_free(struct gsi_parts *parts);

#endif
