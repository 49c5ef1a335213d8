#include "state/row.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>

#include "base/base64.h"
#include "state/envelope.h"

#define KEY "add_gsi_id"
#define IS_OURS "holder = :holder AND beat <= :beat"

enum { COMPRESS_FROM_BYTES = 2048, SPREAD_FROM_BYTES = 48 * 1024, COMPRESSION_LEVEL = 1 };

static json_t *string(const char *text)
{
    return json_pack("{so}", "S", gsi_json_format("%s", text));
}

json_t *gsi_row_number(int64_t value)
{
    return json_pack("{so}", "N", gsi_json_format("%" PRId64, value));
}

static void compress(struct gsi_span text, struct gsi_buf *packed)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    if (!compressor)
        abort();
    size_t room = libdeflate_gzip_compress_bound(compressor, text.size);
    packed->size = 0;
    packed->size =
        libdeflate_gzip_compress(compressor, text.data, text.size, gsi_buf_reserve(packed, room), room);
    libdeflate_free_compressor(compressor);
}

/* Leaves `text` empty if `packed` is not gzip. */
static void decompress(struct gsi_span packed, struct gsi_buf *text)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        abort();
    char *room = gsi_buf_reserve(text, GSI_STATE_MAX_BYTES);
    if (libdeflate_gzip_decompress(decompressor, packed.data, packed.size, room, GSI_STATE_MAX_BYTES,
                                   &text->size) != LIBDEFLATE_SUCCESS)
        text->size = 0;
    libdeflate_free_decompressor(decompressor);
}

json_t *gsi_row_envelope(const struct gsi_record *record, struct gsi_buf *packed)
{
    struct gsi_span sealed = gsi_buf_span(&record->sealed);
    if (sealed.size < COMPRESS_FROM_BYTES)
        return sealed.size ? json_pack("{ss%}", "S", sealed.data, sealed.size) : json_null();
    compress(sealed, packed);
    return packed->size < SPREAD_FROM_BYTES
               ? json_pack("{so}", "B", gsi_base64_save(packed->data, packed->size))
               : NULL;
}

static void put_text(json_t *request, const char *name, const char *text)
{
    json_object_set_new(request, name, json_string(text));
}

static void put_value(json_t *request, const char *name, json_t *value)
{
    json_object_set_new(gsi_json_object_in(request, "ExpressionAttributeValues"), name, value);
}

json_t *gsi_row_keyed(const struct gsi_store *store, const char *id)
{
    return json_pack("{ss s{so}}", "TableName", store->table, "Key", KEY, string(id));
}

static json_t *conditional(const struct gsi_record *record, const char *condition,
                           const struct gsi_lease *lease)
{
    json_t *request = gsi_row_keyed(record->store, record->id);
    put_text(request, "ConditionExpression", condition);
    put_value(request, ":holder", string(lease->holder));
    put_value(request, ":beat", gsi_row_number(lease->heartbeat));
    return request;
}

json_t *gsi_row_create_table(const struct gsi_store *store)
{
    return json_pack("{ss ss s[{ss ss}] s[{ss ss}]}", "TableName", store->table, "BillingMode",
                     "PAY_PER_REQUEST", "AttributeDefinitions", "AttributeName", KEY, "AttributeType", "S",
                     "KeySchema", "AttributeName", KEY, "KeyType", "HASH");
}

json_t *gsi_row_get(const struct gsi_store *store, const char *id)
{
    json_t *request = gsi_row_keyed(store, id);
    json_object_set_new(request, "ConsistentRead", json_true());
    return request;
}

json_t *gsi_row_get_lease(const struct gsi_record *record)
{
    json_t *request = gsi_row_get(record->store, record->id);
    put_text(request, "ProjectionExpression", "holder, runner, beat, held_until, yields, asked");
    return request;
}

json_t *gsi_row_claim(const struct gsi_record *record, const struct gsi_lease *ours,
                      const struct gsi_lease *lapsed)
{
    json_t *request = conditional(
        record, "attribute_not_exists(holder) OR holder = :us OR (holder = :holder AND beat = :beat)",
        lapsed ? lapsed : ours);
    put_text(request, "UpdateExpression",
             "SET holder = :us, runner = :runner, held_until = :until, beat = if_not_exists(beat, :zero) "
             "REMOVE yields, asked");
    put_text(request, "ReturnValues", "ALL_NEW");
    put_value(request, ":us", string(ours->holder));
    put_value(request, ":runner", string(ours->runner));
    put_value(request, ":until", gsi_row_number(ours->held_until_s));
    put_value(request, ":zero", gsi_row_number(0));
    return request;
}

json_t *gsi_row_ask(const struct gsi_record *record, const struct gsi_lease *theirs)
{
    json_t *request = conditional(record, "holder = :holder AND beat >= :beat", theirs);
    put_text(request, "UpdateExpression", "SET asked = :one");
    put_value(request, ":one", gsi_row_number(1));
    return request;
}

/* `set` and `removed` are the rest of those two clauses. */
static json_t *holder_update(const struct gsi_record *record, const struct gsi_lease *ours, json_t *envelope,
                             const char *set, const char *removed)
{
    json_t *request = conditional(record, IS_OURS, ours);
    struct gsi_buf expression = {0};
    gsi_buf_printf(&expression, "SET beat = :beat%s", set);
    if (json_is_object(envelope)) {
        gsi_buf_add_text(&expression, ", envelope = :envelope");
        put_value(request, ":envelope", json_incref(envelope));
    }
    if (json_is_null(envelope))
        gsi_buf_printf(&expression, " REMOVE envelope%s%s", *removed ? ", " : "", removed);
    else if (*removed)
        gsi_buf_printf(&expression, " REMOVE %s", removed);
    put_text(request, "UpdateExpression", gsi_buf_text(&expression));
    gsi_buf_free(&expression);
    return request;
}

json_t *gsi_row_renew(const struct gsi_record *record, const struct gsi_lease *ours, json_t *envelope)
{
    json_t *request = holder_update(record, ours, envelope, ", held_until = :until, yields = :yields", "");
    put_value(request, ":until", gsi_row_number(ours->held_until_s));
    put_value(request, ":yields", gsi_row_number(ours->yields));
    if (ours->yields) /* the reply then tells whether anyone has asked, at no charge */
        put_text(request, "ReturnValues", "ALL_NEW");
    return request;
}

json_t *gsi_row_release(const struct gsi_record *record, const struct gsi_lease *ours, json_t *envelope)
{
    return holder_update(record, ours, envelope, "", "holder, runner, held_until, yields, asked");
}

json_t *gsi_row_delete(const struct gsi_record *record, const struct gsi_lease *ours)
{
    return conditional(record, IS_OURS, ours);
}

json_t *gsi_row_put_notice(const struct gsi_store *store, const char *id, const json_t *notice)
{
    struct gsi_buf text = {0};
    gsi_buf_add_json(&text, notice);
    json_t *request = gsi_row_keyed(store, id);
    int64_t serial = gsi_json_integer(notice, "serial");
    put_text(request, "UpdateExpression",
             serial ? "SET notice = :notice, beat = :beat" : "SET notice = :notice");
    if (serial) {
        put_text(request, "ConditionExpression", "attribute_not_exists(beat) OR beat < :beat");
        put_value(request, ":beat", gsi_row_number(serial));
    }
    put_value(request, ":notice", string(gsi_buf_text(&text)));
    gsi_buf_free(&text);
    return request;
}

json_t *gsi_row_list(const struct gsi_store *store, json_t *after)
{
    return json_pack("{ss sb ss sO*}", "TableName", store->table, "ConsistentRead", true,
                     "ProjectionExpression", KEY ", notice", "ExclusiveStartKey", after);
}

void gsi_row_add_notice(const json_t *item, json_t *notices)
{
    const char *id = gsi_json_text(item, KEY ".S");
    json_t *notice = *id ? gsi_json_parse(gsi_span_of(gsi_json_text(item, "notice.S"))) : NULL;
    if (*id)
        json_object_set(notices, id, json_is_object(notice) ? notice : json_null());
    json_decref(notice);
}

int64_t gsi_row_number_at(const json_t *item, const char *path)
{
    return strtoll(gsi_json_text(item, path), NULL, 10);
}

struct gsi_lease gsi_row_lease(const json_t *item)
{
    struct gsi_lease lease = {.heartbeat = gsi_row_number_at(item, "beat.N"),
                              .held_until_s = gsi_row_number_at(item, "held_until.N"),
                              .yields = gsi_row_number_at(item, "yields.N") != 0,
                              .asked = gsi_row_number_at(item, "asked.N") != 0};
    (void)snprintf(lease.holder, sizeof lease.holder, "%s", gsi_json_text(item, "holder.S"));
    (void)snprintf(lease.runner, sizeof lease.runner, "%s", gsi_json_text(item, "runner.S"));
    return lease;
}

bool gsi_row_holds(const json_t *item, const json_t *envelope)
{
    const json_t *stored = json_object_get(item, "envelope");
    return json_is_null(envelope) ? !stored : json_equal(stored, envelope);
}

json_t *gsi_row_records(const struct gsi_record *record, const json_t *item, struct gsi_span packed)
{
    if (!json_object_get(item, "envelope"))
        return json_object();
    struct gsi_buf text = {0};
    size_t size = 0;
    char *inline_packed = gsi_base64_load(gsi_json_at(item, "envelope.B"), &size);
    if (inline_packed || packed.size)
        decompress(inline_packed ? (struct gsi_span){inline_packed, size} : packed, &text);
    else
        gsi_buf_add_text(&text, gsi_json_text(item, "envelope.S"));
    free(inline_packed);
    char *what = gsi_format("the item '%s' in the state table %s", record->id, record->store->table);
    json_t *records = gsi_envelope_open(gsi_buf_span(&text), what, &record->task->error);
    if (records && !json_object_get(records, record->id)) {
        gsi_envelope_fail_damaged(&record->task->error, what, "it holds the state of another migration");
        json_decref(records);
        records = NULL;
    }
    free(what);
    gsi_buf_free(&text);
    return records;
}
