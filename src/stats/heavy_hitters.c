#include "stats/heavy_hitters.h"

struct gsi_heavy_hitter *gsi_heavy_hitters_add(struct gsi_heavy_hitters *hitters, struct gsi_digest id)
{
    size_t slot = GSI_HEAVY_HITTER_SLOTS;
    for (size_t i = 0; i < GSI_HEAVY_HITTER_SLOTS; i++) {
        if (hitters->ids[i] == id.low) {
            hitters->weights[i]++;
            hitters->candidates[i].hits++;
            return &hitters->candidates[i];
        }
        if (!hitters->weights[i])
            slot = i;
    }
    if (slot == GSI_HEAVY_HITTER_SLOTS) {
        for (size_t i = 0; i < GSI_HEAVY_HITTER_SLOTS; i++)
            hitters->weights[i]--;
        return NULL;
    }
    hitters->ids[slot] = id.low;
    hitters->weights[slot] = 1;
    hitters->candidates[slot].hits = 1;
    hitters->candidates[slot].label.size = 0;
    return &hitters->candidates[slot];
}

const struct gsi_heavy_hitter *gsi_heavy_hitters_top(const struct gsi_heavy_hitters *hitters)
{
    const struct gsi_heavy_hitter *top = hitters->candidates;
    for (size_t i = 1; i < GSI_HEAVY_HITTER_SLOTS; i++)
        if (hitters->candidates[i].hits > top->hits)
            top = &hitters->candidates[i];
    return top;
}

void gsi_heavy_hitters_free(struct gsi_heavy_hitters *hitters)
{
    for (size_t i = 0; i < GSI_HEAVY_HITTER_SLOTS; i++)
        gsi_buf_free(&hitters->candidates[i].label);
}
