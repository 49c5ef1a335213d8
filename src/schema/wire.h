/* The model in the service's own JSON. Each function returns a new reference. */
#ifndef GSI_SCHEMA_WIRE_H
#define GSI_SCHEMA_WIRE_H

#include "schema/wanted.h"

/* CreateTable's input: name, keys, indexes, billing mode, capacity and caps; from a described table also
 * vector indexes, encryption key and class. It leaves out settings that must wait until after a copy. */
json_t *gsi_wire_create_table(const struct gsi_table *table);

/* UpdateTable's input that adds `index`, with the definitions of every key attribute, old and new.
 * On a provisioned table an index without capacity gets the table's; on demand, capacity is left out. The
 * index's own caps and warm throughput are sent as they are. */
json_t *gsi_wire_create_index(const struct gsi_table *table, const struct gsi_index *index);

/* The change as a migration file, which gsi_file_read reads back. `table` may be NULL. */
json_t *gsi_wanted_to_json(const struct gsi_wanted *wanted, const char *table);

#endif
