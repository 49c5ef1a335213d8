/* Conditional writes in batches: BatchExecuteStatement with a PartiQL INSERT or UPDATE for each item. Pure.
 */
#ifndef GSI_DATAIO_STATEMENT_H
#define GSI_DATAIO_STATEMENT_H

#include <stdint.h>

#include "item/update.h"

/* Whether a statement can name the table that requests call `address`. It cannot take an ARN, and the name
 * in one would mean the caller's own table of that name. */
bool gsi_statement_can_name(const char *address);

/* Appends an element of Statements whose parameters are the item's values, byte for byte.
 * False, appending nothing, if no statement can safely spell its attribute names. */
bool gsi_statement_add_insert(struct gsi_buf *body, const char *table, struct gsi_span item,
                              const uint32_t *layout, struct gsi_buf *scratch);

/* The same for an update. Also false if a condition is on a value other than a string, number, binary or
 * Boolean, since PartiQL has its own rules for comparing nulls and collections. */
bool gsi_statement_add_update(struct gsi_buf *body, const char *table, const struct gsi_update *update,
                              struct gsi_buf *scratch);

/* The writes of a batch that were not simply applied, a bit for each. */
struct gsi_batch_failures {
    uint32_t refused;          /* for now: no capacity, or a transaction had the item */
    uint32_t condition_failed; /* an insert's key is taken, or an update's item has changed */
    uint32_t unexplained;      /* any other error, which may or may not be the item's fault */
    uint32_t doubtful;         /* besides one of those, it may have been applied or may be yet */
    uint32_t denied;           /* unexplained, and for lack of permission */
};

/* Reads the value of Responses. Fails the reader unless it has `count` of them. */
void gsi_statement_read_responses(struct gsi_reader *reader, unsigned count,
                                  struct gsi_batch_failures *failures);

#endif
