#include "stats/heavy_hitters.h"

struct gsi_candidate *gsi_frequent_add(struct gsi_frequent *frequent, struct gsi_digest id)
{
    size_t slot = GSI_FREQUENT_SLOTS;
    for (size_t i = 0; i < GSI_FREQUENT_SLOTS; i++) {
        if (frequent->ids[i] == id.low) {
            frequent->weights[i]++;
            frequent->candidates[i].hits++;
            return &frequent->candidates[i];
        }
        if (!frequent->weights[i])
            slot = i;
    }
    if (slot == GSI_FREQUENT_SLOTS) {
        for (size_t i = 0; i < GSI_FREQUENT_SLOTS; i++)
            frequent->weights[i]--;
        return NULL;
    }
    frequent->ids[slot] = id.low;
    frequent->weights[slot] = 1;
    frequent->candidates[slot].hits = 1;
    frequent->candidates[slot].label.size = 0;
    return &frequent->candidates[slot];
}

const struct gsi_candidate *gsi_frequent_top(const struct gsi_frequent *frequent)
{
    const struct gsi_candidate *top = frequent->candidates;
    for (size_t i = 1; i < GSI_FREQUENT_SLOTS; i++)
        if (frequent->candidates[i].hits > top->hits)
            top = &frequent->candidates[i];
    return top;
}

void gsi_frequent_free(struct gsi_frequent *frequent)
{
    for (size_t i = 0; i < GSI_FREQUENT_SLOTS; i++)
        gsi_buf_free(&frequent->candidates[i].label);
}
