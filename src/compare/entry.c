#include "compare/entry.h"

/* A packed entry is the struct up to its keys, and then the keys. In a queue, its size comes before it. */
enum { HEAD_BYTES = offsetof(struct gsi_entry, keys) };

void gsi_entry_pack(const struct gsi_entry *entry, struct gsi_buf *out)
{
    gsi_buf_add(out, entry, HEAD_BYTES);
    gsi_item_keys_pack(&entry->keys, out);
}

struct gsi_entry gsi_entry_unpack(const char *packed)
{
    struct gsi_entry entry = {.keys = gsi_item_keys_unpack(packed + HEAD_BYTES)};
    memcpy(&entry, packed, HEAD_BYTES);
    return entry;
}

void gsi_entry_queue_push(struct gsi_entry_queue *queue, const struct gsi_entry *entry)
{
    size_t start = queue->packed.size;
    uint32_t size = 0;
    gsi_buf_add(&queue->packed, &size, sizeof size);
    gsi_entry_pack(entry, &queue->packed);
    size = (uint32_t)(queue->packed.size - start);
    memcpy(queue->packed.data + start, &size, sizeof size);
    queue->count++;
}

size_t gsi_entry_queue_after(const struct gsi_entry_queue *queue, size_t at)
{
    uint32_t size = 0;
    memcpy(&size, queue->packed.data + at, sizeof size);
    return at + size;
}

struct gsi_digest gsi_entry_queue_id_at(const struct gsi_entry_queue *queue, size_t at)
{
    struct gsi_digest id;
    memcpy(&id, queue->packed.data + at + sizeof(uint32_t) + offsetof(struct gsi_entry, id), sizeof id);
    return id;
}

bool gsi_entry_queue_pop(struct gsi_entry_queue *queue, struct gsi_entry *entry)
{
    if (!queue->count)
        return false;
    *entry = gsi_entry_unpack(queue->packed.data + queue->at + sizeof(uint32_t));
    queue->at = gsi_entry_queue_after(queue, queue->at);
    queue->count--;
    return true;
}

void gsi_entry_queue_append(struct gsi_entry_queue *queue, struct gsi_entry_queue *from)
{
    if (!queue->count && !from->at) {
        GSI_SWAP(*queue, *from);
    } else {
        size_t kept = gsi_entry_queue_bytes(queue);
        if (kept)
            memmove(queue->packed.data, queue->packed.data + queue->at, kept);
        queue->packed.size = kept;
        queue->at = 0;
        if (from->count)
            gsi_buf_add(&queue->packed, from->packed.data + from->at, gsi_entry_queue_bytes(from));
        queue->count += from->count;
    }
    from->packed.size = from->at = from->count = 0;
}

void gsi_entry_queue_free(struct gsi_entry_queue *queue)
{
    gsi_buf_free(&queue->packed);
    queue->at = queue->count = 0;
}
