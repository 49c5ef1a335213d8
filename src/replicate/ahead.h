/* What the target has been given ahead of the source's stream.
 *
 * A copy or a repair reads the source itself, so it may put an item before the record of its insert has been
 * read. That record is then no reason for the target to lack the item: someone has deleted it there.
 *
 * Where the keys of such items were not kept, no insert from before the last of them counts as a reason, once
 * the stream seems to have been applied that far. */
#ifndef GSI_REPLICATE_AHEAD_H
#define GSI_REPLICATE_AHEAD_H

#include "aws/client.h"
#include "base/json.h"
#include "item/item.h"
#include "stream/records.h"

/* It starts zeroed. The times are the service's, and stay 0 where its records have no true time. */
struct gsi_ahead {
    int64_t repair_s;   /* when the latest repair began */
    int64_t complete_s; /* no insert from before this explains an absence */
    int64_t unlisted_s; /* complete_s must reach this to cover the items whose keys were not kept */
    struct gsi_buf put; /* 64 bits of gsi_item_keys_id for each item put ahead; the newest last */
};

/* The target has been given an item that no record asked for. */
void gsi_ahead_add(struct gsi_ahead *ahead, struct gsi_digest key_id, const struct gsi_client *source);
/* Until now it may have been given some whose keys are not known. */
void gsi_ahead_add_unlisted(struct gsi_ahead *ahead, const struct gsi_client *source);
/* For when the record of a delete may have been missed. */
void gsi_ahead_forget_all(struct gsi_ahead *ahead);
/* The item has left the source, so its next insert is news. */
void gsi_ahead_forget(struct gsi_ahead *ahead, struct gsi_digest key_id);

/* The latest repair has ended with every item written. */
void gsi_ahead_note_repaired(struct gsi_ahead *ahead);
/* Every change before this time seems to have been applied. */
void gsi_ahead_note_applied(struct gsi_ahead *ahead, double through_s);
/* How far the stream has yet to be applied for the unlisted items to be covered, or 0. */
double gsi_ahead_awaited_s(const struct gsi_ahead *ahead);

/* Whether the target may have had the item that this change brings to the key. */
bool gsi_ahead_covers(const struct gsi_ahead *ahead, const struct gsi_change *change,
                      struct gsi_digest key_id);

/* Whether the change is so old that, if it deletes, replaying it could take away an item whose insert is
 * covered. */
bool gsi_ahead_may_undo(const struct gsi_ahead *ahead, const struct gsi_change *change);

/* A new value, or NULL if there is nothing to save. */
json_t *gsi_ahead_save(const struct gsi_ahead *ahead);
struct gsi_ahead gsi_ahead_load(const json_t *saved);

/* Leaves it zeroed. */
void gsi_ahead_free(struct gsi_ahead *ahead);

#endif
