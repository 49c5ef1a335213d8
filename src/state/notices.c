/* In a table, a notice is an item with JSON text in `notice`. Otherwise all are the records of one more state
 * file, which shares the store's lock file. */
#include "state/notices.h"

#include "base/job.h"
#include "state/disk.h"
#include "state/row.h"

enum operation { NONE, PUT, GET, LIST };

struct gsi_notices {
    struct gsi_store store;
    enum operation operation;
    char *id;
    json_t *found;
    struct gsi_call call;
    struct gsi_job job; /* its error is the operation's, in either kind of store */
    struct gsi_buf sealed;
};

struct gsi_notices *gsi_notices_new(const struct gsi_store *store)
{
    struct gsi_notices *notices = gsi_alloc(1, sizeof *notices);
    notices->store = *store;
    notices->store.name = gsi_strdup(store->name);
    notices->store.table = store->table ? notices->store.name + (store->table - store->name) : NULL;
    notices->found = json_object();
    return notices;
}

struct gsi_notices *gsi_notices_at(struct gsi_client *client, const char *location)
{
    struct gsi_error ignored = {0};
    struct gsi_store *store = gsi_store_locate(client, location, &ignored);
    struct gsi_notices *notices = store ? gsi_notices_new(store) : NULL;
    gsi_store_free(store);
    return notices;
}

static void free_notices(void *owner)
{
    struct gsi_notices *notices = owner;
    gsi_buf_free(&notices->sealed);
    json_decref(notices->found);
    free(notices->store.name);
    free(notices->id);
    free(notices);
}

void gsi_notices_free(struct gsi_notices *notices)
{
    if (!notices)
        return;
    gsi_call_free(&notices->call);
    gsi_job_abandon(&notices->job, free_notices, notices);
}

const char *gsi_notices_place(const struct gsi_notices *notices)
{
    return notices->store.name;
}

static void list_records(struct gsi_notices *notices, struct gsi_disk *disk)
{
    json_t *records = gsi_disk_read(disk), *record;
    const char *id;
    json_object_foreach (records, id, record)
        json_object_set_new(notices->found, id, json_null());
    json_decref(records);
}

static void file_job(void *owner)
{
    struct gsi_notices *notices = owner;
    struct gsi_disk disk;
    gsi_disk_init(&disk, notices->store.name, notices->store.is_folder, notices->id, &notices->job.error);
    if (notices->operation == LIST && !notices->store.is_folder)
        list_records(notices, &disk);
    gsi_disk_turn_to_notices(&disk);
    if (notices->operation != PUT)
        json_object_update_new(notices->found, gsi_disk_read(&disk));
    else if (gsi_disk_open_locks(&disk))
        gsi_disk_write(&disk, gsi_buf_span(&notices->sealed));
    gsi_disk_free(&disk);
}

static void send_request(struct gsi_notices *notices, enum gsi_op op, json_t *request)
{
    gsi_call_start_json(&notices->call, notices->store.client, op, GSI_CALL_VITAL, request);
}

/* Returns whether the rest is for the caller, as it is with a table. */
static bool begin(struct gsi_notices *notices, enum operation operation, const char *id)
{
    notices->operation = operation;
    notices->job.error.code = GSI_OK;
    free(notices->id);
    notices->id = gsi_strdup(id);
    if (operation != PUT)
        json_object_clear(notices->found);
    if (!notices->store.table)
        gsi_job_start(&notices->job, notices->store.task, file_job, notices);
    return notices->store.table != NULL;
}

void gsi_notices_put(struct gsi_notices *notices, const char *id, const json_t *notice)
{
    notices->sealed.size = 0;
    if (notice && !notices->store.table) {
        json_t *records = json_pack("{sO}", id, notice);
        gsi_envelope_seal(&notices->sealed, records);
        json_decref(records);
    }
    if (!begin(notices, PUT, id))
        return;
    if (notice)
        send_request(notices, GSI_OP_UPDATE_ITEM, gsi_row_put_notice(&notices->store, id, notice));
    else
        send_request(notices, GSI_OP_DELETE_ITEM, gsi_row_keyed(&notices->store, id));
}

void gsi_notices_get(struct gsi_notices *notices, const char *id)
{
    if (begin(notices, GET, id))
        send_request(notices, GSI_OP_GET_ITEM, gsi_row_get(&notices->store, id));
}

void gsi_notices_list(struct gsi_notices *notices)
{
    if (begin(notices, LIST, ""))
        send_request(notices, GSI_OP_SCAN, gsi_row_list(&notices->store, NULL));
}

static void on_reply(struct gsi_notices *notices)
{
    struct gsi_call *call = &notices->call;
    if (call->error.code &&
        (notices->operation == PUT || !gsi_error_is(&call->error, "ResourceNotFoundException"))) {
        notices->job.error = call->error;
        gsi_error_wrap(&notices->job.error, "state table %s", notices->store.table);
    }
    if (call->error.code)
        return;
    const json_t *items = json_object_get(call->json, "Items");
    gsi_row_add_notice(json_object_get(call->json, "Item"), notices->found);
    for (size_t i = 0; i < json_array_size(items); i++)
        gsi_row_add_notice(json_array_get(items, i), notices->found);
    json_t *last_key = json_object_get(call->json, "LastEvaluatedKey");
    if (last_key)
        send_request(notices, GSI_OP_SCAN, gsi_row_list(&notices->store, last_key));
}

bool gsi_notices_step(struct gsi_notices *notices)
{
    if (gsi_call_poll(&notices->call))
        on_reply(notices);
    return !notices->call.busy && !notices->job.running;
}

const struct gsi_error *gsi_notices_error(const struct gsi_notices *notices)
{
    return &notices->job.error;
}

json_t *gsi_notices_found(const struct gsi_notices *notices)
{
    return notices->found;
}
