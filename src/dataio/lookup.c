#include "dataio/lookup.h"

#include <math.h>

#include "dataio/reply.h"

enum { THROTTLE_REST_MS = 50, KEPT_BYTES = 256 * 1024 };

enum progress { WANTED, ASKED, ANSWERED };

/* Places in the lookup's text. */
struct gsi_lookup_entry {
    size_t key_at;
    size_t key_size;
    size_t item_at;
    size_t item_size;
    enum progress progress;
};

void gsi_lookup_add(struct gsi_lookup *lookup, const struct gsi_key_ref *key)
{
    if (!key->json.size || !gsi_idmap_add(&lookup->by_id, key->id, lookup->count))
        return;
    if (!lookup->entries)
        lookup->entries = gsi_alloc((size_t)2 * GSI_LOOKUP_KEYS, sizeof *lookup->entries);
    lookup->entries[lookup->count++] =
        (struct gsi_lookup_entry){.key_at = lookup->text.size, .key_size = key->json.size};
    gsi_buf_add_span(&lookup->text, key->json);
}

static bool any_wanted(const struct gsi_lookup *lookup)
{
    for (size_t i = 0; i < lookup->count; i++)
        if (lookup->entries[i].progress == WANTED)
            return true;
    return false;
}

static void ask(struct gsi_lookup *lookup, const struct gsi_lookup_source *source)
{
    struct gsi_buf *body = &lookup->call.body;
    body->size = lookup->asked = 0;
    gsi_buf_printf(
        body, "{\"ReturnConsumedCapacity\":\"TOTAL\",\"RequestItems\":{%s:{\"ConsistentRead\":true,\"Keys\":",
        gsi_buf_text(&source->paced->address));
    for (size_t i = 0; i < lookup->count && lookup->asked < GSI_LOOKUP_KEYS; i++) {
        struct gsi_lookup_entry *entry = &lookup->entries[i];
        if (entry->progress != WANTED)
            continue;
        entry->progress = ASKED;
        gsi_buf_add_text(body, lookup->asked++ ? "," : "[");
        gsi_buf_add(body, lookup->text.data + entry->key_at, entry->key_size);
    }
    gsi_buf_add_text(body, "]}}}");
    lookup->charged_units = (double)lookup->asked;
    gsi_pacer_charge(&source->paced->reads, lookup->charged_units);
    lookup->call.reply_limit = source->most_bytes ? source->most_bytes + body->size : 0;
    gsi_call_start(&lookup->call, source->paced->client, GSI_OP_BATCH_GET_ITEM,
                   GSI_CALL_RAW | GSI_CALL_PACED);
}

/* Reads an array of items, or of keys that were not processed. Returns how many. */
static size_t read_list(struct gsi_lookup *lookup, const struct gsi_lookup_source *source,
                        struct gsi_reader *reader, bool items)
{
    size_t count = 0;
    struct gsi_item item;
    for (gsi_reader_array(reader); gsi_reader_element(reader) && gsi_skim(source->skimmer, reader, &item);
         count++) {
        size_t at = gsi_idmap_find(&lookup->by_id, gsi_key_id(source->key, &item));
        if (at == GSI_NO_ID)
            return gsi_reader_fail(reader);
        struct gsi_lookup_entry *entry = &lookup->entries[at];
        entry->progress = items ? ANSWERED : WANTED;
        if (items) {
            entry->item_at = lookup->text.size;
            entry->item_size = item.json.size;
            lookup->item_bytes += item.json.size;
            gsi_buf_add_span(&lookup->text, item.json);
        }
    }
    return count;
}

static size_t read_unprocessed(struct gsi_lookup *lookup, const struct gsi_lookup_source *source,
                               struct gsi_reader *reader)
{
    size_t count = 0;
    struct gsi_span name;
    for (gsi_reader_object(reader); gsi_reader_member(reader, &name);) {
        for (gsi_reader_object(reader); gsi_reader_member(reader, &name);) {
            if (gsi_span_is(name, "Keys"))
                count += read_list(lookup, source, reader, false);
            else
                gsi_reader_skip(reader);
        }
    }
    return count;
}

static void conclude_asked(struct gsi_lookup *lookup, enum progress progress)
{
    for (size_t i = 0; i < lookup->count; i++)
        if (lookup->entries[i].progress == ASKED)
            lookup->entries[i].progress = progress;
}

/* Returns how many keys were left unprocessed. */
static size_t read_reply(struct gsi_lookup *lookup, const struct gsi_lookup_source *source, double *units)
{
    struct gsi_reader reader = gsi_reader_of(gsi_buf_span(&lookup->call.reply));
    size_t unprocessed = 0;
    bool has_responses = false;
    struct gsi_span name;
    for (gsi_reader_object(&reader); gsi_reader_member(&reader, &name);) {
        if (gsi_reader_null(&reader))
            continue;
        if (gsi_span_is(name, "Responses")) {
            has_responses = true;
            for (gsi_reader_object(&reader); gsi_reader_member(&reader, &name);)
                read_list(lookup, source, &reader, true);
        } else if (gsi_span_is(name, "UnprocessedKeys")) {
            unprocessed += read_unprocessed(lookup, source, &reader);
        } else if (gsi_span_is(name, "ConsumedCapacity")) {
            *units = gsi_reply_units(&reader);
        } else {
            gsi_reader_skip(&reader);
        }
    }
    /* A key that the reply does not mention has no item, which gets one deleted: be sure that it is a reply.
     */
    if (!has_responses)
        gsi_reader_fail(&reader);
    gsi_reply_finish(&reader, source->paced->task, GSI_OP_BATCH_GET_ITEM);
    conclude_asked(lookup, ANSWERED);
    return unprocessed;
}

static void end_request(struct gsi_lookup *lookup, const struct gsi_lookup_source *source)
{
    struct gsi_paced_table *paced = source->paced;
    uint64_t now_ms = gsi_task_now_ms(paced->task);
    if (lookup->call.throttle) {
        conclude_asked(lookup, WANTED);
        lookup->rest_until_ms = now_ms + THROTTLE_REST_MS;
        gsi_pacer_settle(&paced->reads, 0, lookup->charged_units, now_ms);
    } else if (lookup->call.too_large && source->most_bytes) {
        lookup->too_large = true;
    } else if (gsi_call_ok(&lookup->call)) {
        double units = 0;
        size_t listed = read_reply(lookup, source, &units);
        size_t unprocessed = GSI_MIN(listed, lookup->asked);
        units = fmax(units, (double)(lookup->asked - unprocessed));
        gsi_pacer_charge(&paced->reads, units + (double)unprocessed - lookup->charged_units);
        gsi_pacer_settle(&paced->reads, units, (double)unprocessed, now_ms);
        lookup->too_large = unprocessed && source->most_bytes && lookup->item_bytes > source->most_bytes;
    } else {
        gsi_error_wrap(&paced->task->error, "reading %s", paced->table->name);
    }
}

bool gsi_lookup_step(struct gsi_lookup *lookup, const struct gsi_lookup_source *source)
{
    struct gsi_paced_table *paced = source->paced;
    if (gsi_call_poll(&lookup->call))
        end_request(lookup, source);
    if (lookup->call.busy || gsi_task_failed(paced->task))
        return false;
    if (lookup->too_large || !any_wanted(lookup))
        return true;
    if (gsi_task_reached(paced->task, lookup->rest_until_ms) &&
        gsi_paced_table_may_spend(paced, &paced->reads))
        ask(lookup, source);
    return false;
}

struct gsi_span gsi_lookup_item(const struct gsi_lookup *lookup, const struct gsi_key_ref *key)
{
    size_t at = key->json.size ? gsi_idmap_find(&lookup->by_id, key->id) : GSI_NO_ID;
    if (at == GSI_NO_ID)
        return (struct gsi_span){0};
    return (struct gsi_span){lookup->text.data + lookup->entries[at].item_at, lookup->entries[at].item_size};
}

void gsi_lookup_clear(struct gsi_lookup *lookup)
{
    gsi_idmap_free(&lookup->by_id);
    if (lookup->text.capacity > KEPT_BYTES || lookup->too_large) {
        gsi_buf_free(&lookup->text);
        gsi_buf_free(&lookup->call.reply);
    }
    lookup->count = lookup->text.size = lookup->item_bytes = 0;
    lookup->too_large = false;
}

void gsi_lookup_free(struct gsi_lookup *lookup)
{
    gsi_call_free(&lookup->call);
    gsi_idmap_free(&lookup->by_id);
    gsi_buf_free(&lookup->text);
    free(lookup->entries);
}
