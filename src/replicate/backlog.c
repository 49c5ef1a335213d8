#include "replicate/backlog.h"

enum { MOST_MARKS = 200000 };

bool gsi_backlog_has_room(const struct gsi_backlog *backlog, double most_images, double most_keys)
{
    return backlog->keys.packed.size < GSI_BACKLOG_BYTES && backlog->images.packed.size < GSI_BACKLOG_BYTES &&
           backlog->marks.count < MOST_MARKS && (double)backlog->keys.seen.count < most_keys &&
           (double)gsi_images_left(&backlog->images) < most_images;
}

void gsi_backlog_free(struct gsi_backlog *backlog)
{
    gsi_images_free(&backlog->images);
    gsi_key_set_free(&backlog->keys);
    gsi_idmap_free(&backlog->marks);
}
