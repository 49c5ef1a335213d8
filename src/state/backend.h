/* What the two stores share, and what each must supply. */
#ifndef GSI_STATE_BACKEND_H
#define GSI_STATE_BACKEND_H

#include "aws/client.h"
#include "state/contest.h"

struct gsi_record;

/* The steps of store.h. `read` and `acquire` are not called again once complete, nor `tend` and `offer`
 * without the lease. */
struct gsi_backend {
    bool (*read)(struct gsi_record *record, bool optional);
    bool (*acquire)(struct gsi_record *record, enum gsi_contest contest);
    void (*tend)(struct gsi_record *record);
    bool (*offer)(struct gsi_record *record);
    bool (*release)(struct gsi_record *record);
    void (*cancel)(struct gsi_record *record); /* frees record->data */
};

extern const struct gsi_backend gsi_file_backend;
extern const struct gsi_backend gsi_dynamo_backend;

struct gsi_store {
    const struct gsi_backend *backend;
    struct gsi_client *client;
    struct gsi_task *task;
    char *name;
    const char *table; /* within `name`; NULL for files */
    bool is_folder;    /* `name` is a folder with a file for each id */
};

struct gsi_record {
    struct gsi_store *store;
    struct gsi_task *task;
    char *id;
    json_t *document;
    bool loaded;
    bool seems_held;
    bool denied;
    bool held;   /* from a successful acquire until the lease is lost or the release begins */
    bool edited; /* by gsi_record_edit, which has yet to release it */

    struct gsi_buf sealed; /* the envelope of the newest save; empty for an empty document */
    uint64_t revision;     /* counts the changes to `sealed` */
    uint64_t durable_revision;
    uint64_t save_ms; /* the least time that a renewal of the lease has taken, or 0 */

    void *data; /* the backend's own, or NULL */
};

/* As gsi_store_new, with the failure in `error`. */
struct gsi_store *gsi_store_locate(struct gsi_client *client, const char *location, struct gsi_error *error);

/* Takes the record's document from an envelope's records, which may be NULL. */
void gsi_record_load(struct gsi_record *record, const json_t *records);

static inline bool gsi_record_is_dirty(const struct gsi_record *record)
{
    return record->revision != record->durable_revision;
}

#endif
