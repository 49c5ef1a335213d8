/* What the two stores share, and what each must supply. */
#ifndef GSI_STATE_BACKEND_H
#define GSI_STATE_BACKEND_H

#include "state/store.h"

/* The steps of store.h. `read` and `acquire` are not called again once complete, nor `tend` and `offer`
 * without the lease. */
struct gsi_backend {
    size_t data_size; /* of record->data, which starts zeroed */
    bool (*read)(struct gsi_record *record, bool optional);
    bool (*acquire)(struct gsi_record *record, enum gsi_contest contest);
    void (*tend)(struct gsi_record *record);
    bool (*offer)(struct gsi_record *record);
    bool (*release)(struct gsi_record *record);
    void (*cancel)(struct gsi_record *record); /* frees what record->data holds */
};

extern const struct gsi_backend gsi_file_backend;
extern const struct gsi_backend gsi_dynamo_backend;

struct gsi_store {
    const struct gsi_backend *backend;
    struct gsi_client *client;
    struct gsi_task *task;
    char *name;
    const char *table;         /* within `name`; NULL for files */
    bool is_folder;            /* `name` is a folder with a file for each id */
    struct gsi_record *leased; /* the records whose leases can run out */
};

struct gsi_record {
    struct gsi_store *store;
    struct gsi_task *task;
    char *id;
    json_t *document;
    bool loaded;
    bool seems_held;
    bool denied;
    bool held; /* from a successful acquire until the lease is lost or the release begins */

    struct gsi_buf sealed; /* the envelope of the newest save; empty for an empty document */
    uint64_t revision;     /* counts the changes to `sealed` */
    uint64_t durable_revision;
    bool rejected; /* the last save could not even start */

    uint64_t write_deadline_ms;
    struct gsi_record *next_leased;
    void *data;
};

/* Takes the record's document from an envelope's records, which may be NULL. */
void gsi_record_load(struct gsi_record *record, const json_t *records);

/* Moves the record's fence, and with it the task's. UINT64_MAX lifts it. */
void gsi_record_set_write_deadline(struct gsi_record *record, uint64_t write_deadline_ms);

static inline bool gsi_record_is_dirty(const struct gsi_record *record)
{
    return record->revision != record->durable_revision;
}

#endif
