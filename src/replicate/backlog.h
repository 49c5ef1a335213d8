/* Changes that have been read, and are still to be reconciled. It starts zeroed. */
#ifndef GSI_REPLICATE_BACKLOG_H
#define GSI_REPLICATE_BACKLOG_H

#include "replicate/images.h"

enum { GSI_BACKLOG_BYTES = 4 * 1024 * 1024 };

struct gsi_backlog {
    struct gsi_images images; /* to write as they are */
    struct gsi_key_set keys;  /* to read */
    struct gsi_idmap marks;   /* of the versions that those changes explain: see unexplained.h */
};

static inline bool gsi_backlog_has_work(const struct gsi_backlog *backlog)
{
    return backlog->keys.packed.size || backlog->images.packed.size;
}

/* Whether it is within its bounds of memory, and below these counts. */
bool gsi_backlog_has_room(const struct gsi_backlog *backlog, double most_images, double most_keys);

/* Leaves it empty and usable. */
void gsi_backlog_free(struct gsi_backlog *backlog);

#endif
