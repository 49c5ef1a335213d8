/* What the target has been given ahead of the source's stream.
 *
 * A copy or a repair reads the source itself, so it may put an item before the record of its insert has been
 * read. That record is then no reason for the target to lack the item: someone has deleted it there. */
#ifndef GSI_REPLICATE_AHEAD_H
#define GSI_REPLICATE_AHEAD_H

#include "base/json.h"
#include "item/item.h"
#include "stream/records.h"

/* It starts zeroed. The times are the service's, and stay 0 where its records have no true time. */
struct gsi_ahead {
    int64_t repair_s;   /* when the latest repair began */
    int64_t complete_s; /* the same, of the latest that ended with every item written */
    struct gsi_buf put; /* 64 bits of each key that has been put ahead; the newest last */
};

/* The target has been given an item that no record asked for. */
void gsi_ahead_add(struct gsi_ahead *ahead, struct gsi_digest key_id);
/* For when the record of a delete may have been missed. */
void gsi_ahead_forget_all(struct gsi_ahead *ahead);
/* The item has left the source, so its next insert is news. */
void gsi_ahead_forget(struct gsi_ahead *ahead, struct gsi_digest key_id);

/* Whether the target has had the effect of this insert or delete already. */
bool gsi_ahead_covers(const struct gsi_ahead *ahead, const struct gsi_change *change,
                      struct gsi_digest key_id);

/* Whether this is a delete from before the latest repair. Replaying it could take away an item that the
 * repair found in place, and whose insert is covered. */
bool gsi_ahead_is_old_delete(const struct gsi_ahead *ahead, const struct gsi_change *change);

/* A new value, or NULL if there is nothing to save. */
json_t *gsi_ahead_save(const struct gsi_ahead *ahead);
struct gsi_ahead gsi_ahead_load(const json_t *saved);

/* Leaves it zeroed. */
void gsi_ahead_free(struct gsi_ahead *ahead);

#endif
