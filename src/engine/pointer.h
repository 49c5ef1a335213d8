/* A small record that leads from a table's name to the record that concerns it. */
#ifndef GSI_ENGINE_POINTER_H
#define GSI_ENGINE_POINTER_H

#include "engine/run.h"

/* A step that returns true once. Makes the record `kind`#`table` hold `members`, which are borrowed, or
 * removes it for NULL. */
bool gsi_pointer_put(struct gsi_run *run, struct gsi_store *store, const char *kind, const char *table,
                     json_t *members);

/* The same in run->store, for a record that leads to `to`. */
bool gsi_pointer_write(struct gsi_run *run, const char *kind, const char *table, const char *to);

/* The record `kind`#`table`, to be read. */
struct gsi_record *gsi_record_of_table(struct gsi_store *store, const char *kind, const char *table);

/* Where a pointer that has been read leads, or NULL. */
const char *gsi_pointer_leads_to(const struct gsi_record *pointer);

#endif
