/* Saved state: JSON documents by id, in a file or in a DynamoDB table, each written under a lease. */
#ifndef GSI_STATE_STORE_H
#define GSI_STATE_STORE_H

#include "aws/client.h"
#include "state/contest.h"
#include "state/envelope.h"

/* Where a rebuild keeps its state unless --state says otherwise. */
#define GSI_DEFAULT_STATE "dynamodb:add-gsi-state"
/* The id of its record is this, "#" and the name of its source. */
#define GSI_REBUILD_RECORD "rebuild"

struct gsi_store;

/* `location` is "dynamodb:TABLE", a file's path, or NULL for files under $XDG_STATE_HOME/add-gsi.
 * Touches nothing yet. NULL with the task failed if the location is not valid. */
struct gsi_store *gsi_store_new(struct gsi_client *client, const char *location);
/* Free its records first. */
void gsi_store_free(struct gsi_store *store);
/* Whether other machines see it. */
bool gsi_store_is_shared(const struct gsi_store *store);
/* For messages. */
const char *gsi_store_name(const struct gsi_store *store);

/* What a location asks of IAM: `ops` on `table`, in the client's account and Region. Reading needs only the
 * first of them. All zero for files. */
struct gsi_store_needs {
    const char *table; /* points into the location */
    const enum gsi_op *ops;
    size_t op_count;
};

struct gsi_store_needs gsi_store_needs(const char *location);

/* One document. The functions that return bool are steps (base/task.h) that stay true once complete. */
struct gsi_record;

struct gsi_record *gsi_record_new(struct gsi_store *store, const char *id);
void gsi_record_free(struct gsi_record *record);
const char *gsi_record_id(const struct gsi_record *record);

/* Reads without the lease, and creates nothing. With `optional`, a permission that IAM denies reads as no
 * document. */
bool gsi_record_read(struct gsi_record *record, bool optional);

/* Whether IAM denied an optional read. */
bool gsi_record_denied(const struct gsi_record *record);

/* Whether the read found a lease that had not run out. For display only. */
bool gsi_record_seems_held(const struct gsi_record *record);

/* Makes the store if need be, takes the lease, and reads the document afresh. A lease that is not renewed is
 * taken over once it has run out. While held, the lease sets a write deadline on the task. */
bool gsi_record_acquire(struct gsi_record *record, enum gsi_contest contest);

/* Whether this run has the lease. */
bool gsi_record_is_held(const struct gsi_record *record);

/* A new string that tells an operator which process this is, and where. */
char *gsi_runner_name(void);

/* An object, borrowed, and empty if nothing was saved. The holder changes it in place. It stays the same
 * object for the record's life, but acquiring replaces its members. Strings may hold NUL; names may not. */
json_t *gsi_record_document(const struct gsi_record *record);

/* Renews the lease and moves saves along; call it on every wake-up. Fails the task with GSI_E_BUSY if the
 * lease was lost. Does nothing for NULL or without the lease. */
void gsi_record_tend(struct gsi_record *record);

/* Starts saving the document as it is now, and returns its revision, which is never 0. Saves that pile up
 * collapse into the newest, and saving an unchanged document costs no write. */
uint64_t gsi_record_save(struct gsi_record *record);

/* The size of the newest save; 0 for NULL. */
size_t gsi_record_bytes(const struct gsi_record *record);

/* How long a save takes at best. 0 for NULL, for a file, and until that is known. */
uint64_t gsi_record_save_ms(const struct gsi_record *record);

/* Whether that revision, or a later one, is durable. */
bool gsi_record_is_durable(struct gsi_record *record, uint64_t revision);

/* Tells contenders that the holder would yield, and returns whether one has asked. */
bool gsi_record_offer_handover(struct gsi_record *record);

/* Finishes any save and gives up the lease; an empty document is deleted. True at once if nothing is held or
 * being taken, and so also on the call after a failure. Works on a failed or halted task. The record may be
 * acquired again. */
bool gsi_record_release(struct gsi_record *record);

/* A step that returns true once: waits for the lease, has `change` alter the document, saves and releases. */
bool gsi_record_edit(struct gsi_record *record, void (*change)(json_t *document, void *with), void *with);

#endif
