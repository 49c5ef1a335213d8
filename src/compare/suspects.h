/* Suspects in batches: one is judged while the next fills. Each carries the checkpoint that becomes true when
 * it has been settled. Pure. */
#ifndef GSI_COMPARE_SUSPECTS_H
#define GSI_COMPARE_SUSPECTS_H

#include "base/json.h"
#include "compare/entry.h"

/* It starts zeroed. */
struct gsi_suspects {
    struct gsi_entry_queue filling;
    uint64_t filling_since_ms;

    struct gsi_entry_queue judged; /* holds the keys of `batch` */
    struct gsi_entry *batch;       /* NULL between batches */
    size_t count;
    json_t *checkpoint;
};

void gsi_suspects_add(struct gsi_suspects *suspects, const struct gsi_entry *entry, uint64_t now_ms);
bool gsi_suspects_are_full(const struct gsi_suspects *suspects, size_t most);

static inline bool gsi_suspects_remain(const struct gsi_suspects *suspects)
{
    return suspects->batch || suspects->filling.count;
}

/* Between batches: makes those that have come the batch. Takes the reference to `checkpoint`, which may be
 * NULL. */
void gsi_suspects_close(struct gsi_suspects *suspects, json_t *checkpoint);

/* Ends the batch, and gives back the reference to its checkpoint. */
json_t *gsi_suspects_settle(struct gsi_suspects *suspects);

void gsi_suspects_free(struct gsi_suspects *suspects);

#endif
