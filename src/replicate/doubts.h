/* Keys whose writes got no answer. Such a write may still land, on top of a later one, so each key is kept
 * until that can no longer happen, and is then reconciled again. It starts zeroed. */
#ifndef GSI_REPLICATE_DOUBTS_H
#define GSI_REPLICATE_DOUBTS_H

#include "replicate/unexplained.h"

struct gsi_doubts {
    struct gsi_key_set older, newer; /* two generations, each due at one time; keys join the newer */
    struct gsi_idmap older_targets, newer_targets; /* the target's keys that those writes went to */
    uint64_t older_due_ms, newer_due_ms;
    struct gsi_key_set due; /* handed out, and kept for checkpoints until they have been reconciled */
    struct gsi_buf kept;    /* marks of versions that stay, because the target cannot take newer ones */
    struct gsi_buf marks;   /* of the versions that those writes carried: see unexplained.h */
    struct gsi_idmap all_kept, all_marks; /* the same, including those that are too old to be saved */
};

void gsi_doubts_add(struct gsi_doubts *doubts, const struct gsi_item_keys *keys, struct gsi_digest mark,
                    uint64_t due_ms);

/* Another version that the write which was added last may lead to. */
void gsi_doubts_allow(struct gsi_doubts *doubts, struct gsi_digest mark);

/* For each write under a new primary key. One that got no answer may land on another source item's write, and
 * its own keys would not bring that item back. */
void gsi_doubts_add_successor(struct gsi_doubts *doubts, const struct gsi_item_keys *keys);

/* The target keeps this version, since it cannot take a newer one. Its mark is saved along with the doubts,
 * so that a later run knows it for ours. */
void gsi_doubts_keep(struct gsi_doubts *doubts, struct gsi_digest mark);
/* The target no longer holds this version. */
void gsi_doubts_forget_kept(struct gsi_doubts *doubts, struct gsi_digest mark);

static inline bool gsi_doubts_remain(const struct gsi_doubts *doubts)
{
    return doubts->older.packed.size || doubts->newer.packed.size;
}

/* The next keys that are due, lent until the next call. If there are none, the task wakes when there are. */
bool gsi_doubts_take(struct gsi_doubts *doubts, struct gsi_task *task, struct gsi_item_keys *keys);

/* Once the keys that were handed out have been reconciled. No doubt then explains that their items are
 * missing, unless another is open at the same place. */
void gsi_doubts_forget_due(struct gsi_doubts *doubts);

/* A new value: NULL for none, an object, or `true` if they are too many to save. */
json_t *gsi_doubts_save(const struct gsi_doubts *doubts);

/* Adds those of such an object, as due at once: whoever gives them waits for them to land. */
void gsi_doubts_load(struct gsi_doubts *doubts, const json_t *saved, struct gsi_mapping *mapping);

/* Whether the target holds a version that a doubtful write carried, or one that was kept. */
bool gsi_doubts_explain(const struct gsi_doubts *doubts, const struct gsi_key_difference *found);

void gsi_doubts_free(struct gsi_doubts *doubts);

#endif
