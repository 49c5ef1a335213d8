#include "dataio/lookup.h"

#include <math.h>

#include "dataio/reply.h"

enum { KEPT_BYTES = 256 * 1024 };

/* Places in the lookup's text: the key's until an item comes, and then the item's. */
struct gsi_lookup_entry {
    size_t at;
    size_t size;
    enum { WANTED, ASKED, FOUND, ABSENT } state;
};

struct gsi_lookup gsi_lookup_of(struct gsi_paced_table *paced, struct gsi_skimmer *skimmer,
                                const struct gsi_key *key)
{
    return (struct gsi_lookup){paced, skimmer, key,
                               .entries =
                                   gsi_alloc((size_t)2 * GSI_LOOKUP_KEYS, sizeof(struct gsi_lookup_entry))};
}

void gsi_lookup_add(struct gsi_lookup *lookup, const struct gsi_key_ref *key)
{
    size_t number = lookup->by_id.count;
    if (!key->json.size || !gsi_idmap_add(&lookup->by_id, key->id, number))
        return;
    lookup->entries[number] = (struct gsi_lookup_entry){lookup->text.size, key->json.size, WANTED};
    gsi_buf_add_span(&lookup->text, key->json);
}

static bool any_wanted(const struct gsi_lookup *lookup)
{
    for (size_t i = 0; i < lookup->by_id.count; i++)
        if (lookup->entries[i].state == WANTED)
            return true;
    return false;
}

static void ask(struct gsi_lookup *lookup, size_t most_bytes)
{
    struct gsi_buf *body = &lookup->request.call.body;
    unsigned keys = 0;
    body->size = 0;
    gsi_buf_printf(
        body, "{\"ReturnConsumedCapacity\":\"TOTAL\",\"RequestItems\":{%s:{\"ConsistentRead\":true,\"Keys\":",
        gsi_buf_text(&lookup->paced->address));
    for (size_t i = 0; i < lookup->by_id.count && keys < GSI_LOOKUP_KEYS; i++) {
        struct gsi_lookup_entry *entry = &lookup->entries[i];
        if (entry->state != WANTED)
            continue;
        entry->state = ASKED;
        gsi_buf_add_text(body, keys++ ? "," : "[");
        gsi_buf_add(body, lookup->text.data + entry->at, entry->size);
    }
    gsi_buf_add_text(body, "]}}}");
    lookup->request.call.reply_limit = most_bytes ? most_bytes + body->size : 0;
    gsi_paced_call_start(&lookup->request, lookup->paced, &lookup->paced->reads, GSI_OP_BATCH_GET_ITEM, keys);
}

/* Reads an array of items that were `found`, or else of keys that were not processed. Returns how many. */
static double read_list(struct gsi_lookup *lookup, struct gsi_reader *reader, bool found)
{
    size_t count = 0;
    struct gsi_item item;
    for (gsi_reader_array(reader); gsi_reader_element(reader) && gsi_skim(lookup->skimmer, reader, &item);
         count++) {
        size_t at = gsi_idmap_find(&lookup->by_id, gsi_key_id(lookup->key, &item));
        if (at == GSI_NO_ID || lookup->entries[at].state != ASKED)
            return gsi_reader_fail(reader);
        lookup->entries[at].state = WANTED;
        if (found) {
            lookup->entries[at] = (struct gsi_lookup_entry){lookup->text.size, item.json.size, FOUND};
            lookup->item_bytes += item.json.size;
            gsi_buf_add_span(&lookup->text, item.json);
        }
    }
    return (double)count;
}

static double read_unprocessed(struct gsi_lookup *lookup, struct gsi_reader *reader)
{
    double count = 0;
    struct gsi_span name;
    for (gsi_reader_object(reader); gsi_reader_member(reader, &name);) {
        for (gsi_reader_object(reader); gsi_reader_member(reader, &name);) {
            if (gsi_span_is(name, "Keys"))
                count += read_list(lookup, reader, false);
            else
                gsi_reader_skip(reader);
        }
    }
    return count;
}

static void read_reply(struct gsi_lookup *lookup, size_t most_bytes)
{
    struct gsi_reader reader = gsi_reader_of(gsi_buf_span(&lookup->request.call.reply));
    double units = 0;
    double unprocessed = 0;
    bool has_responses = false;
    struct gsi_span name;
    for (gsi_reader_object(&reader); gsi_reply_member(&reader, &name);) {
        if (gsi_span_is(name, "Responses")) {
            has_responses = true;
            for (gsi_reader_object(&reader); gsi_reader_member(&reader, &name);)
                read_list(lookup, &reader, true);
        } else if (gsi_span_is(name, "UnprocessedKeys")) {
            unprocessed += read_unprocessed(lookup, &reader);
        } else if (gsi_span_is(name, "ConsumedCapacity")) {
            units = gsi_reply_units(&reader);
        } else {
            gsi_reader_skip(&reader);
        }
    }
    /* A key that the reply does not mention counts as absent, which may get the target's item deleted. So
     * some other service's "{}" must not pass for a reply. */
    if (!has_responses)
        gsi_reader_fail(&reader);
    gsi_reply_finish(&reader, lookup->paced->task, GSI_OP_BATCH_GET_ITEM);
    gsi_paced_call_settle(&lookup->request, fmax(units, lookup->request.units - unprocessed), unprocessed);
    lookup->too_large = unprocessed > 0 && most_bytes && lookup->item_bytes > most_bytes;
}

bool gsi_lookup_step(struct gsi_lookup *lookup, size_t most_bytes)
{
    struct gsi_paced_call *request = &lookup->request;
    if (gsi_paced_call_poll(request)) {
        lookup->too_large = request->call.too_large && most_bytes;
        bool answered = !lookup->too_large && gsi_paced_call_ok(request);
        if (answered)
            read_reply(lookup, most_bytes);
        for (size_t i = 0; i < lookup->by_id.count; i++)
            if (lookup->entries[i].state == ASKED)
                lookup->entries[i].state = answered ? ABSENT : WANTED;
    }
    if (request->busy || gsi_task_failed(lookup->paced->task))
        return false;
    if (lookup->too_large || !any_wanted(lookup))
        return true;
    if (gsi_paced_table_may_spend(lookup->paced, &lookup->paced->reads))
        ask(lookup, most_bytes);
    return false;
}

bool gsi_lookup_item(const struct gsi_lookup *lookup, const struct gsi_key_ref *key, struct gsi_item *item)
{
    size_t at = key->json.size ? gsi_idmap_find(&lookup->by_id, key->id) : GSI_NO_ID;
    if (at == GSI_NO_ID || lookup->entries[at].state != FOUND)
        return false;
    struct gsi_span text = {lookup->text.data + lookup->entries[at].at, lookup->entries[at].size};
    return gsi_skim_text(lookup->skimmer, text, item);
}

void gsi_lookup_clear(struct gsi_lookup *lookup)
{
    gsi_idmap_free(&lookup->by_id);
    if (lookup->text.capacity > KEPT_BYTES || lookup->too_large) {
        gsi_buf_free(&lookup->text);
        gsi_buf_free(&lookup->request.call.reply);
    }
    lookup->text.size = lookup->item_bytes = 0;
    lookup->too_large = false;
}

void gsi_lookup_free(struct gsi_lookup *lookup)
{
    gsi_call_free(&lookup->request.call);
    gsi_idmap_free(&lookup->by_id);
    gsi_buf_free(&lookup->text);
    free(lookup->entries);
}
