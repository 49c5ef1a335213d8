#include "compare/suspects.h"

enum { BATCH_BYTES = 2 * 1024 * 1024 };

void gsi_suspects_add(struct gsi_suspects *suspects, const struct gsi_entry *entry, uint64_t now_ms)
{
    if (!suspects->filling.count)
        suspects->filling_since_ms = now_ms;
    gsi_entry_queue_push(&suspects->filling, entry);
}

bool gsi_suspects_are_full(const struct gsi_suspects *suspects, size_t most)
{
    return suspects->filling.count >= most || suspects->filling.packed.size >= BATCH_BYTES;
}

void gsi_suspects_close(struct gsi_suspects *suspects, json_t *checkpoint)
{
    gsi_entry_queue_append(&suspects->judged, &suspects->filling);
    suspects->count = suspects->judged.count;
    suspects->batch = gsi_alloc(suspects->count, sizeof *suspects->batch);
    for (size_t i = 0; i < suspects->count; i++)
        gsi_entry_queue_pop(&suspects->judged, &suspects->batch[i]);
    suspects->checkpoint = checkpoint;
}

json_t *gsi_suspects_settle(struct gsi_suspects *suspects)
{
    json_t *checkpoint = suspects->checkpoint;
    free(suspects->batch);
    suspects->batch = NULL;
    suspects->count = 0;
    suspects->checkpoint = NULL;
    return checkpoint;
}

void gsi_suspects_free(struct gsi_suspects *suspects)
{
    json_decref(gsi_suspects_settle(suspects));
    gsi_entry_queue_free(&suspects->filling);
    gsi_entry_queue_free(&suspects->judged);
}
