/* Keys whose writes got no answer. Such a write may still land, on top of a later one, so each key is kept
 * until that can no longer happen, and is then reconciled again. It starts zeroed. */
#ifndef GSI_REPLICATE_DOUBTS_H
#define GSI_REPLICATE_DOUBTS_H

#include "dataio/mapping.h"

struct gsi_doubts {
    struct gsi_key_set older, newer;
    uint64_t older_due_ms, newer_due_ms;
    struct gsi_key_set ripe; /* handed out, and kept for checkpoints until they have been reconciled */
};

void gsi_doubts_add(struct gsi_doubts *doubts, const struct gsi_item_keys *keys, uint64_t due_ms);
bool gsi_doubts_have(const struct gsi_doubts *doubts, const struct gsi_item_keys *keys);

static inline bool gsi_doubts_remain(const struct gsi_doubts *doubts)
{
    return doubts->older.packed.size || doubts->newer.packed.size;
}

/* The next keys that are due, lent until the next call. If there are none, the task wakes when there are. */
bool gsi_doubts_take(struct gsi_doubts *doubts, struct gsi_task *task, struct gsi_item_keys *keys);

/* A new value: NULL for none, an array of keys, or `true` if they are too many to save. */
json_t *gsi_doubts_save(const struct gsi_doubts *doubts);

/* Calls `visit` with the keys of such an array. */
void gsi_doubts_load(const json_t *saved, struct gsi_mapping *mapping,
                     void (*visit)(void *user, const struct gsi_item_keys *keys), void *user);

void gsi_doubts_free(struct gsi_doubts *doubts);

#endif
