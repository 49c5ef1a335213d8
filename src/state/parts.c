#include "state/parts.h"

#include <inttypes.h>

#include "base/base64.h"
#include "state/envelope.h"
#include "state/row.h"

enum { PART_BYTES = 240 * 1024, MOST_PARTS = GSI_STATE_MAX_BYTES / PART_BYTES + 1, SETS = 2 };

json_t *gsi_manifest_save(struct gsi_manifest manifest)
{
    return json_pack("{s{so so so}}", "M", "set", gsi_row_number(manifest.set), "count",
                     gsi_row_number(manifest.count), "stamp", gsi_row_number(manifest.stamp));
}

struct gsi_manifest gsi_manifest_load(const json_t *value)
{
    return (struct gsi_manifest){gsi_row_number_at(value, "M.set.N") != 0,
                                 GSI_CLAMP(gsi_row_number_at(value, "M.count.N"), 0, MOST_PARTS),
                                 gsi_row_number_at(value, "M.stamp.N")};
}

static void begin(struct gsi_parts *parts, struct gsi_manifest manifest)
{
    gsi_call_free(&parts->call);
    parts->manifest = manifest;
    parts->most_count = GSI_MAX(parts->most_count, manifest.count);
    parts->done = 0;
    parts->outdated = false;
}

void gsi_parts_begin_read(struct gsi_parts *parts, struct gsi_manifest manifest)
{
    parts->action = GSI_PARTS_READ;
    parts->packed.size = 0;
    begin(parts, manifest);
}

void gsi_parts_begin_write(struct gsi_parts *parts, const struct gsi_record *record,
                           struct gsi_manifest in_use)
{
    int64_t now_ms = (int64_t)(gsi_client_time(record->store->client) * 1000);
    parts->action = GSI_PARTS_WRITE;
    begin(parts, (struct gsi_manifest){in_use.count && !in_use.set,
                                       (int64_t)(parts->packed.size + PART_BYTES - 1) / PART_BYTES,
                                       GSI_MAX(now_ms, parts->manifest.stamp + 1)});
}

void gsi_parts_begin_delete(struct gsi_parts *parts)
{
    parts->action = GSI_PARTS_DELETE;
    begin(parts, parts->manifest);
}

static void send_request(struct gsi_parts *parts, const struct gsi_record *record)
{
    static const enum gsi_op ops[] = {GSI_OP_GET_ITEM, GSI_OP_UPDATE_ITEM, GSI_OP_DELETE_ITEM};
    bool deletes = parts->action == GSI_PARTS_DELETE;
    char *id = gsi_format("%s#part%" PRId64 "#%" PRId64, record->id,
                          deletes ? parts->done % SETS : parts->manifest.set,
                          deletes ? parts->done / SETS : parts->done);
    json_t *request = gsi_row_keyed(record->store, id);
    free(id);
    if (parts->action == GSI_PARTS_READ)
        json_object_set_new(request, "ConsistentRead", json_true());
    else
        json_object_update_new(request, json_pack("{ss s{so}}", "ConditionExpression",
                                                  "attribute_not_exists(stamp) OR stamp <= :stamp",
                                                  "ExpressionAttributeValues", ":stamp",
                                                  gsi_row_number(parts->manifest.stamp)));
    if (parts->action == GSI_PARTS_WRITE) {
        size_t at = (size_t)parts->done * PART_BYTES;
        json_t *piece =
            gsi_base64_save(parts->packed.data + at, GSI_MIN(parts->packed.size - at, PART_BYTES));
        json_object_set_new(request, "UpdateExpression", json_string("SET stamp = :stamp, piece = :piece"));
        json_object_set_new(json_object_get(request, "ExpressionAttributeValues"), ":piece",
                            json_pack("{so}", "B", piece));
    }
    gsi_call_start_json(&parts->call, record->store->client, ops[parts->action], GSI_CALL_VITAL, request);
}

static void take_reply(struct gsi_parts *parts)
{
    struct gsi_call *call = &parts->call;
    parts->done++;
    parts->outdated = gsi_error_is(&call->error, "ConditionalCheckFailedException");
    if (parts->action != GSI_PARTS_READ || call->error.code)
        return;
    size_t size = 0;
    void *piece = gsi_base64_load(gsi_json_at(call->json, "Item.piece.B"), &size);
    parts->outdated = !piece || gsi_row_number_at(call->json, "Item.stamp.N") != parts->manifest.stamp;
    if (piece)
        gsi_buf_add(&parts->packed, piece, size);
    free(piece);
}

bool gsi_parts_step(struct gsi_parts *parts, const struct gsi_record *record)
{
    int64_t count = parts->action == GSI_PARTS_DELETE ? SETS * parts->most_count : parts->manifest.count;
    if (gsi_call_poll(&parts->call))
        take_reply(parts);
    if (!parts->call.busy && !parts->call.error.code && !parts->outdated && parts->done < count)
        send_request(parts, record);
    return !parts->call.busy;
}

void gsi_parts_free(struct gsi_parts *parts)
{
    gsi_call_free(&parts->call);
    gsi_buf_free(&parts->packed);
}
