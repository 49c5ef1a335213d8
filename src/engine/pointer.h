/* A small record that leads from a table's name to the record that concerns it. */
#ifndef GSI_ENGINE_POINTER_H
#define GSI_ENGINE_POINTER_H

#include "engine/run.h"

/* It starts zeroed. */
struct gsi_pointer {
    struct gsi_record *record;
    bool written;
};

/* A step that returns true once. Makes the record `kind`#`table` of run->store lead to `to`, or removes it
 * for NULL. */
bool gsi_pointer_write(struct gsi_pointer *pointer, struct gsi_run *run, const char *kind, const char *table,
                       const char *to);

/* A step that stays true. */
bool gsi_pointer_read(struct gsi_pointer *pointer, struct gsi_store *store, const char *kind,
                      const char *table);

/* After reading: where it leads, or NULL. */
const char *gsi_pointer_target(const struct gsi_pointer *pointer);

/* Leaves it zeroed. */
void gsi_pointer_free(struct gsi_pointer *pointer);

#endif
