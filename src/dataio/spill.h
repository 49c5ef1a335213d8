/* Brings together records with the same id, in bounded memory: past that they go to temporary files. */
#ifndef GSI_DATAIO_SPILL_H
#define GSI_DATAIO_SPILL_H

#include "base/task.h"
#include "item/item.h"

struct gsi_spill;

struct gsi_spill *gsi_spill_new(struct gsi_task *task);
void gsi_spill_free(struct gsi_spill *spill);

/* A step: false while the spill is writing to disk, which may fail the task. Records that are added meanwhile
 * pile up in memory, so ask this before each step that adds any. True for NULL. */
bool gsi_spill_is_ready(struct gsi_spill *spill);

/* Copies `payload`, of less than 64 KB. */
void gsi_spill_add(struct gsi_spill *spill, struct gsi_digest id, struct gsi_span payload);

/* The bound that users of a spill keep to: half of what is free in the temporary folder now, up to
 * GSI_SPILL_BYTES_MAX. */
#define GSI_SPILL_BYTES_MAX (UINT64_C(64) << 30)
uint64_t gsi_spill_most_bytes(void);

/* Whether the next few records would keep it within `most_bytes`, or else within memory. */
bool gsi_spill_has_room(const struct gsi_spill *spill, uint64_t most_bytes);

enum { GSI_SPILL_GROUP_MAX = 16 };

/* Before the first add: groups keep every payload, and not only GSI_SPILL_GROUP_MAX. One that is too large
 * for memory then comes as several, each of more than one record. */
void gsi_spill_keep_all(struct gsi_spill *spill);

/* The payloads are lent until the next call. */
struct gsi_spill_group {
    uint64_t count; /* all records with this id, of which the first GSI_SPILL_GROUP_MAX are given here */
    struct gsi_span payloads[GSI_SPILL_GROUP_MAX];
    size_t kept; /* those that gsi_spill_payload can give */
    const char *const *records;
};

struct gsi_span gsi_spill_payload(const struct gsi_spill_group *group, size_t index);

enum gsi_spill_status {
    GSI_SPILL_GROUP,
    GSI_SPILL_WAIT, /* return to the loop: the task will be woken, or has failed */
    GSI_SPILL_END,
};

/* After the last add, gives each group once. */
enum gsi_spill_status gsi_spill_next(struct gsi_spill *spill, struct gsi_spill_group *group);

#endif
