/* A record as one item of the state table: the requests that change it, and how to read it. No I/O.
 *
 * | Attribute  | Holds
 * | add_gsi_id | the key
 * | envelope   | the document: a string, or gzip once it is large, since each write pays for the whole item;
 * |            | past that, the manifest of its parts (parts.h)
 * | beat       | the heartbeat: it rises with every write, and carries on from one holder to the next
 * | holder     | a random token, present while the lease is held
 * | runner     | who holds the lease, for display
 * | held_until | until when, by the service's clock
 * | yields     | whether the holder would hand over
 * | asked      | whether another run has asked it to
 *
 * Every request is safe to repeat, and to arrive late: a holder's write succeeds only if the item has its
 * token, and a heartbeat no higher than the write's. Each builder returns a new request. */
#ifndef GSI_STATE_ROW_H
#define GSI_STATE_ROW_H

#include "state/backend.h"

struct gsi_lease {
    char holder[64]; /* empty for none */
    char runner[320];
    int64_t heartbeat;
    int64_t held_until_s;
    bool yields;
    bool asked;
};

/* The start of a request for one item. */
json_t *gsi_row_keyed(const struct gsi_store *store, const char *id);
json_t *gsi_row_number(int64_t value);
int64_t gsi_row_number_at(const json_t *item, const char *path);

/* The record's newest save as a new value for `envelope`: JSON's null if it is empty. NULL if it is too
 * large, and is in `packed` instead. */
json_t *gsi_row_envelope(const struct gsi_record *record, struct gsi_buf *packed);

json_t *gsi_row_create_table(const struct gsi_store *store);
json_t *gsi_row_get(const struct gsi_store *store, const char *id);
json_t *gsi_row_get_lease(const struct gsi_record *record);

/* Takes a lease that is free, is ours already, or has not changed since it was seen as `lapsed` (or NULL). */
json_t *gsi_row_claim(const struct gsi_record *record, const struct gsi_lease *ours,
                      const struct gsi_lease *lapsed);
json_t *gsi_row_ask(const struct gsi_record *record, const struct gsi_lease *theirs);

/* These two carry a save too, unless `envelope` is NULL. */
json_t *gsi_row_renew(const struct gsi_record *record, const struct gsi_lease *ours, json_t *envelope);
json_t *gsi_row_release(const struct gsi_record *record, const struct gsi_lease *ours, json_t *envelope);
json_t *gsi_row_delete(const struct gsi_record *record, const struct gsi_lease *ours);

/* For notices.h. `after` is the last key of the page before, or NULL. The third takes an item, or NULL. */
json_t *gsi_row_put_notice(const struct gsi_store *store, const char *id, const json_t *notice);
json_t *gsi_row_list(const struct gsi_store *store, json_t *after);
void gsi_row_add_notice(const json_t *item, json_t *notices);

/* `item` may be NULL. */
struct gsi_lease gsi_row_lease(const json_t *item);

/* Whether the item, which may be NULL, holds exactly this gsi_row_envelope. */
bool gsi_row_holds(const json_t *item, const json_t *envelope);

/* A new reference to the records in the item's envelope, whose parts, if it has any, are in `packed`. NULL
 * with the task failed if it is damaged. */
json_t *gsi_row_records(const struct gsi_record *record, const json_t *item, struct gsi_span packed);

#endif
