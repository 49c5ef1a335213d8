/* A migration file's Derive, Remove, Where and Groups. */
#ifndef GSI_SCHEMA_READ_DERIVATION_H
#define GSI_SCHEMA_READ_DERIVATION_H

#include "schema/read/reading.h"

void gsi_read_derivation(struct gsi_reading *reading, const struct gsi_node *top);

#endif
