/* What a comparison keeps of an item of a table or an index, and a queue of those. Pure. */
#ifndef GSI_COMPARE_ENTRY_H
#define GSI_COMPARE_ENTRY_H

#include "dataio/item_keys.h"

/* What the scans have shown about a suspect. */
enum gsi_standing {
    GSI_UNSURE,  /* nothing: the other side may hold the same */
    GSI_ALONE,   /* the other side has no entry with its id */
    GSI_DIFFERS, /* the other side has one, with another digest */
};

struct gsi_entry {
    struct gsi_digest id; /* what pairs it with an entry of the other side */
    struct gsi_digest digest;
    uint64_t twin_digest;  /* half of the other side's, for GSI_DIFFERS */
    uint32_t expiry_s;     /* from when its table may delete it, if it is a table's item */
    uint32_t partition;    /* a hash of its partition key, while that matters */
    uint16_t position;     /* of the index, if it is an index's entry */
    uint8_t tally;         /* which of its owner's counts it goes into */
    uint8_t standing;      /* an enum gsi_standing */
    bool expected;         /* it comes from the source, or from the index's table */
    bool ignored;          /* it is only counted */
    bool breaks_signature; /* see gsi_mapping */
    struct gsi_item_keys keys;
};

/* Appends the entry in a form that only gsi_entry_unpack reads, whose result points into `packed`. */
void gsi_entry_pack(const struct gsi_entry *entry, struct gsi_buf *out);
struct gsi_entry gsi_entry_unpack(const char *packed);

/* First in, first out. It starts zeroed. */
struct gsi_entry_queue {
    struct gsi_buf packed;
    size_t at; /* the offset of the first entry */
    size_t count;
};

void gsi_entry_queue_push(struct gsi_entry_queue *queue, const struct gsi_entry *entry);

/* The first entry, lent until the queue grows or is freed. */
bool gsi_entry_queue_pop(struct gsi_entry_queue *queue, struct gsi_entry *entry);

/* The id of the entry at this offset, and the offset of the next one. */
struct gsi_digest gsi_entry_queue_id_at(const struct gsi_entry_queue *queue, size_t at);
size_t gsi_entry_queue_after(const struct gsi_entry_queue *queue, size_t at);

/* Moves all of `from` to the end of `queue`, whose offsets start again at 0. */
void gsi_entry_queue_append(struct gsi_entry_queue *queue, struct gsi_entry_queue *from);

static inline size_t gsi_entry_queue_bytes(const struct gsi_entry_queue *queue)
{
    return queue->packed.size - queue->at;
}

/* Leaves it empty and usable. */
void gsi_entry_queue_free(struct gsi_entry_queue *queue);

#endif
