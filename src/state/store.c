/* Locations, and the part of a record that is the same in both stores. */
#include "state/store.h"

#include <strings.h>

#include "schema/rules.h"
#include "state/backend.h"

static const char table_prefix[] = "dynamodb:";

static const char *table_in(const char *location)
{
    size_t length = sizeof table_prefix - 1;
    return location && strncasecmp(location, table_prefix, length) == 0 ? location + length : NULL;
}

static bool check_location(const char *location, struct gsi_error *error)
{
    const char *table = table_in(location);
    if (table && !gsi_name_is_valid(table))
        return gsi_fail(
            error, GSI_E_USAGE,
            "--state %s: give dynamodb:TABLE, with a name of 3 to 255 letters, digits, '_', '-' or '.'",
            location);
    if (!*location || location[strlen(location) - 1] == '/' || strstr(location, "://"))
        return gsi_fail(error, GSI_E_USAGE, "--state '%s': give a file's path or dynamodb:TABLE", location);
    return true;
}

/* The XDG Base Directory Specification says to ignore a relative path. */
static char *default_folder(struct gsi_error *error)
{
    const char *base = getenv("XDG_STATE_HOME");
    if (base && base[0] == '/')
        return gsi_format("%s/add-gsi", base);
    char home[PATH_MAX];
    size_t size = sizeof home;
    if (uv_os_homedir(home, &size) == 0 && size)
        return gsi_format("%s/.local/state/add-gsi", home);
    gsi_fail(error, GSI_E_STATE,
             "there is no home folder to keep state in. Set XDG_STATE_HOME, or give --state");
    return NULL;
}

struct gsi_store *gsi_store_locate(struct gsi_client *client, const char *location, struct gsi_error *error)
{
    struct gsi_task *task = gsi_client_task(client);
    if (location && !check_location(location, error))
        return NULL;
    char *name = location ? gsi_strdup(location) : default_folder(error);
    if (!name)
        return NULL;
    struct gsi_store *store = gsi_alloc(1, sizeof *store);
    *store = (struct gsi_store){
        .client = client, .task = task, .name = name, .table = table_in(name), .is_folder = !location};
    store->backend = store->table ? &gsi_dynamo_backend : &gsi_file_backend;
    return store;
}

struct gsi_store *gsi_store_new(struct gsi_client *client, const char *location)
{
    return gsi_store_locate(client, location, &gsi_client_task(client)->error);
}

void gsi_store_free(struct gsi_store *store)
{
    if (store)
        free(store->name);
    free(store);
}

bool gsi_store_is_shared(const struct gsi_store *store)
{
    return store->table != NULL;
}

const char *gsi_store_name(const struct gsi_store *store)
{
    return store->name;
}

struct gsi_store_needs gsi_store_needs(const char *location)
{
    static const enum gsi_op ops[] = {GSI_OP_GET_ITEM, GSI_OP_UPDATE_ITEM, GSI_OP_DELETE_ITEM, GSI_OP_SCAN,
                                      GSI_OP_CREATE_TABLE};
    const char *table = table_in(location);
    return table ? (struct gsi_store_needs){table, ops, GSI_COUNT(ops)} : (struct gsi_store_needs){0};
}

struct gsi_record *gsi_record_new(struct gsi_store *store, const char *id)
{
    struct gsi_record *record = gsi_alloc(1, sizeof *record);
    *record = (struct gsi_record){.store = store,
                                  .task = store->task,
                                  .id = gsi_strdup(id),
                                  .document = json_object(),
                                  .revision = 1,
                                  .durable_revision = 1};
    gsi_text_make_valid(record->id);
    return record;
}

void gsi_record_free(struct gsi_record *record)
{
    if (!record)
        return;
    record->store->backend->cancel(record);
    json_decref(record->document);
    gsi_buf_free(&record->sealed);
    free(record->id);
    free(record);
}

static struct gsi_buf seal(const struct gsi_record *record)
{
    struct gsi_buf text = {0};
    if (json_object_size(record->document)) {
        json_t *records = json_pack("{sO}", record->id, record->document);
        gsi_envelope_seal(&text, records);
        json_decref(records);
    }
    return text;
}

void gsi_record_load(struct gsi_record *record, const json_t *records)
{
    json_object_clear(record->document);
    json_object_update(record->document, json_object_get(records, record->id));
    record->loaded = true;
    record->durable_revision = record->revision;
    gsi_buf_free(&record->sealed);
    if (record->held)
        record->sealed = seal(record);
}

bool gsi_record_read(struct gsi_record *record, bool optional)
{
    return record->loaded || record->store->backend->read(record, optional);
}

const char *gsi_record_id(const struct gsi_record *record)
{
    return record->id;
}

bool gsi_record_denied(const struct gsi_record *record)
{
    return record->denied;
}

bool gsi_record_seems_held(const struct gsi_record *record)
{
    return record->seems_held;
}

bool gsi_record_is_held(const struct gsi_record *record)
{
    return record->held;
}

char *gsi_runner_name(void)
{
    char host[UV_MAXHOSTNAMESIZE] = "an unknown host";
    size_t size = sizeof host;
    uv_os_gethostname(host, &size);
    return gsi_format("pid %d on %s", (int)uv_os_getpid(), host);
}

bool gsi_record_acquire(struct gsi_record *record, enum gsi_contest contest)
{
    return record->held ||
           (!gsi_task_failed(record->task) && record->store->backend->acquire(record, contest));
}

json_t *gsi_record_document(const struct gsi_record *record)
{
    return record->document;
}

void gsi_record_tend(struct gsi_record *record)
{
    if (record && record->held)
        record->store->backend->tend(record);
}

static bool check_size(struct gsi_record *record, struct gsi_span text)
{
    if (json_object_size(record->document) && !text.size)
        return gsi_fail(&record->task->error, GSI_E_STATE, "the state of %s cannot be written as JSON",
                        record->id);
    return gsi_envelope_fits(text) ||
           gsi_fail(
               &record->task->error, GSI_E_STATE,
               "the state of %s has grown past the limit of %d MB or %d values. The last checkpoint stands; "
               "split the work with --shard",
               record->id, GSI_STATE_MAX_MB, GSI_STATE_MAX_VALUES);
}

/* The write starts on the next wake-up, so that a release in this one can carry it. */
uint64_t gsi_record_save(struct gsi_record *record)
{
    struct gsi_buf text = record->held ? seal(record) : (struct gsi_buf){0};
    bool fits = record->held && check_size(record, gsi_buf_span(&text));
    if (fits && !gsi_span_equal(gsi_buf_span(&text), gsi_buf_span(&record->sealed))) {
        gsi_buf_free(&record->sealed);
        record->sealed = text;
        record->revision++;
        gsi_task_wake(record->task);
    } else {
        gsi_buf_free(&text);
    }
    return fits ? record->revision : UINT64_MAX; /* which never becomes durable */
}

size_t gsi_record_bytes(const struct gsi_record *record)
{
    return record ? record->sealed.size : 0;
}

uint64_t gsi_record_save_ms(const struct gsi_record *record)
{
    return record ? record->save_ms : 0;
}

bool gsi_record_is_durable(struct gsi_record *record, uint64_t revision)
{
    gsi_record_tend(record);
    return record->durable_revision >= revision;
}

bool gsi_record_offer_handover(struct gsi_record *record)
{
    return record->held && record->store->backend->offer(record);
}

bool gsi_record_release(struct gsi_record *record)
{
    if (!record)
        return true;
    if (record->held && !json_object_size(record->document))
        gsi_record_save(record);
    record->held = false;
    return record->store->backend->release(record);
}

bool gsi_record_edit(struct gsi_record *record, void (*change)(json_t *document, void *with), void *with)
{
    if (!record->edited) {
        if (!gsi_record_acquire(record, GSI_CONTEST_WAIT))
            return false;
        change(record->document, with);
        gsi_record_save(record);
    }
    record->edited = !gsi_record_release(record) || gsi_task_failed(record->task);
    return !record->edited;
}
