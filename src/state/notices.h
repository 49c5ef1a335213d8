/* Notices: small JSON objects by id, kept beside a store's records. They have no lease, so the last writer
 * wins; except that in a table, one with a `serial` is refused unless that is higher than the last. Runs and
 * operators talk through them, and nothing that is proved rests on one.
 *
 * One operation is under way at a time. None creates a state table or fails the task. */
#ifndef GSI_STATE_NOTICES_H
#define GSI_STATE_NOTICES_H

#include "state/store.h"

struct gsi_notices;

/* Borrows only the store's client. */
struct gsi_notices *gsi_notices_new(const struct gsi_store *store);
/* The same for a location of gsi_store_new. NULL if that is not valid. */
struct gsi_notices *gsi_notices_at(struct gsi_client *client, const char *location);
void gsi_notices_free(struct gsi_notices *notices);

/* As gsi_store_name. */
const char *gsi_notices_place(const struct gsi_notices *notices);

/* Each starts an operation. `notice` is borrowed; NULL removes it. */
void gsi_notices_put(struct gsi_notices *notices, const char *id, const json_t *notice);
void gsi_notices_get(struct gsi_notices *notices, const char *id);
void gsi_notices_list(struct gsi_notices *notices);

/* A step that stays true: no operation is under way. */
bool gsi_notices_step(struct gsi_notices *notices);

/* Of the last operation. A place that does not exist reads as empty, without an error. */
const struct gsi_error *gsi_notices_error(const struct gsi_notices *notices);

/* What the last get or list found, by id. A list also has the id of each record, with JSON's null. Lent until
 * the next get or list. */
json_t *gsi_notices_found(const struct gsi_notices *notices);

#endif
