#include "stream/shard_list.h"

#include <math.h>
#include <stdio.h>

#include "item/hash.h"

enum {
    CALL_EVERY_MS = 100, /* the service allows ten calls a second */
    BURST_MS = 4 * CALL_EVERY_MS,
    /* A child that is this late may turn up behind the recent page, so it is asked for by its parent. */
    CHILDLESS_LISTINGS = 3,
    GROWTH = 256,
};

#define COPY_TEXT(field, text) (void)snprintf(field, sizeof(field), "%s", text)

static struct gsi_digest hash_of(const char *id)
{
    return gsi_hash(gsi_span_of(id), GSI_SEED_STRING);
}

static struct gsi_stream_shard *find(const struct gsi_shard_list *list, const char *id)
{
    size_t at = gsi_idmap_find(&list->by_id, hash_of(id));
    return at == GSI_NO_ID ? NULL : list->shards[at];
}

static void append(struct gsi_shard_list *list, struct gsi_stream_shard *shard)
{
    gsi_idmap_add(&list->by_id, hash_of(shard->id), list->count);
    list->shards[list->count++] = shard;
}

static struct gsi_stream_shard *add(struct gsi_shard_list *list, const char *id)
{
    struct gsi_stream_shard *shard = gsi_alloc(1, sizeof *shard);
    COPY_TEXT(shard->id, id);
    if (list->count % GROWTH == 0)
        list->shards = gsi_realloc(list->shards, list->count + GROWTH, sizeof(struct gsi_stream_shard *));
    append(list, shard);
    return shard;
}

static void free_shard(struct gsi_stream_shard *shard)
{
    free(shard->iterator);
    free(shard);
}

static int64_t now_s(const struct gsi_shard_list *list)
{
    return (int64_t)gsi_client_time(list->client);
}

/* Returns the parent, or NULL if it is done. */
static struct gsi_stream_shard *note_parent(struct gsi_shard_list *list, const char *id, bool child_is_new)
{
    struct gsi_stream_shard *parent = find(list, id);
    if (!parent && child_is_new && !gsi_done_shards_touch(&list->done, id, now_s(list))) {
        if (list->in_history) {
            gsi_done_shards_add(&list->done, id, now_s(list));
        } else {
            parent = add(list, id);
            parent->unlisted = true;
            parent->active_s = now_s(list);
        }
    }
    if (parent) {
        parent->has_child = true;
        parent->finished |= list->in_history; /* a listing may show it as open still */
    }
    return parent;
}

static void note_shard(struct gsi_shard_list *list, const struct gsi_listing *listing, const json_t *listed,
                       int64_t opened_s)
{
    const char *id = gsi_json_text(listed, "ShardId");
    bool is_done = gsi_done_shards_touch(&list->done, id, now_s(list));
    struct gsi_stream_shard *shard = is_done ? NULL : find(list, id);
    bool is_new = !is_done && (!shard || shard->unlisted);
    if (is_new) {
        shard = shard ? shard : add(list, id);
        COPY_TEXT(shard->first, gsi_json_text(listed, "SequenceNumberRange.StartingSequenceNumber"));
        shard->replaying = listing == &list->full || shard->unlisted;
        shard->unlisted = false;
        shard->active_s = opened_s;
        shard->from_history = list->in_history;
        shard->finished =
            list->in_history && *gsi_json_text(listed, "SequenceNumberRange.EndingSequenceNumber");
        list->discoveries++;
        if (strcmp(id, list->unknown_through) <= 0)
            list->gap = "the saved position does not say whether its older shards were read";
    }
    const char *parent_id = gsi_json_text(listed, "ParentShardId");
    struct gsi_stream_shard *parent = *parent_id ? note_parent(list, parent_id, is_new) : NULL;
    if (is_new && parent && parent != shard) {
        shard->parent = parent;
        shard->swept = parent->swept;
    }
}

static void ask(struct gsi_shard_list *list, struct gsi_listing *listing)
{
    if (!listing->began_s) {
        listing->began_s = now_s(list);
        listing->is_full = !*listing->after;
        *listing->status = '\0';
    }
    json_t *request = json_pack("{s:s}", "StreamArn", list->arn);
    if (*listing->children_of)
        json_object_set_new(request, "ShardFilter",
                            json_pack("{s:s,s:s}", "Type", "CHILD_SHARDS", "ShardId", listing->children_of));
    else if (*listing->after)
        json_object_set_new(request, "ExclusiveStartShardId", json_string(listing->after));
    uint64_t now_ms = gsi_task_now_ms(gsi_client_task(list->client));
    list->next_call_ms = GSI_MAX(list->next_call_ms, now_ms - GSI_MIN(now_ms, BURST_MS)) + CALL_EVERY_MS;
    gsi_call_start_json(&listing->call, list->client, GSI_OP_DESCRIBE_STREAM, list->call_flags, request);
}

/* Returns whether another page follows. */
static bool read_page(struct gsi_shard_list *list, struct gsi_listing *listing)
{
    const json_t *description = json_object_get(listing->call.json, "StreamDescription");
    const json_t *shards = json_object_get(description, "Shards");
    if (!*listing->status)
        COPY_TEXT(listing->status, gsi_json_text(description, "StreamStatus"));
    /* Unless it has only just opened, a new shard may be as old as the stream, or as any shard gets. */
    int64_t created_s = (int64_t)gsi_json_number(description, "CreationRequestDateTime");
    bool may_be_old = created_s && (list->in_history || listing == &list->full);
    int64_t opened_s = may_be_old ? GSI_MAX(created_s, now_s(list) - GSI_SHARD_LIFE_S) : list->listed_s;
    for (size_t i = 0; i < json_array_size(shards); i++)
        note_shard(list, listing, json_array_get(shards, i), opened_s);
    const char *more_after = gsi_json_text(description, "LastEvaluatedShardId");
    if (*listing->children_of || !*more_after)
        return false;
    COPY_TEXT(listing->after, more_after);
    return true;
}

/* Turns the recent listing to the next finished shard whose children are overdue. False if there is none. */
static bool seek_children(struct gsi_shard_list *list)
{
    struct gsi_listing *listing = &list->recent;
    for (size_t i = 0; i < list->count && !*listing->children_of; i++)
        list->shards[i]->childless_listings += list->shards[i]->finished && !list->shards[i]->has_child;
    for (size_t i = 0; i < list->count && strcmp(listing->status, "ENABLED") == 0; i++) {
        struct gsi_stream_shard *shard = list->shards[i];
        if (!shard->has_child && shard->childless_listings >= CHILDLESS_LISTINGS) {
            shard->childless_listings = 0;
            COPY_TEXT(listing->children_of, shard->id);
            return true;
        }
    }
    return false;
}

static bool is_done(const struct gsi_stream_shard *shard)
{
    return shard->finished && shard->has_child;
}

static void drop_done_shards(struct gsi_shard_list *list)
{
    size_t count = list->count;
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        struct gsi_stream_shard *shard = list->shards[i];
        any = any || is_done(shard);
        if (shard->parent && is_done(shard->parent)) {
            shard->read_through_s = fmax(shard->read_through_s, shard->parent->read_through_s);
            shard->parent = NULL;
        }
    }
    if (!any)
        return;
    list->count = 0;
    gsi_idmap_free(&list->by_id);
    for (size_t i = 0; i < count; i++) {
        struct gsi_stream_shard *shard = list->shards[i];
        if (is_done(shard)) {
            /* If it were read again, its images would replace the newer ones of its children. */
            int64_t kept_s = shard->from_history ? 0 : GSI_STREAM_KEEPS_HOURS * 3600;
            gsi_done_shards_add(&list->done, shard->id, now_s(list) + kept_s);
            free_shard(shard);
        } else {
            append(list, shard);
        }
    }
}

static void end_listing(struct gsi_shard_list *list, const struct gsi_listing *listing)
{
    int64_t overdue_s =
        listing->began_s - (int64_t)(gsi_client_service(list->client)->unlisted_shard_ms / 1000);
    for (size_t i = 0; i < list->count && listing->is_full; i++)
        if (list->shards[i]->unlisted && list->shards[i]->active_s < overdue_s)
            list->gap = "a shard that was never read is missing from its listing";
    drop_done_shards(list);
    if (listing == &list->recent)
        list->listed_s = listing->began_s;
    if (listing->is_full) {
        gsi_done_shards_prune(&list->done, listing->began_s);
        *list->unknown_through = '\0';
    }
}

bool gsi_shard_list_step(struct gsi_shard_list *list, struct gsi_listing *listing)
{
    do {
        if (!listing->call.busy && gsi_task_reached(gsi_client_task(list->client), list->next_call_ms))
            ask(list, listing);
        if (!gsi_call_poll(&listing->call))
            return false;
        list->pages++;
    } while (!listing->call.error.code &&
             (read_page(list, listing) || (listing == &list->recent && seek_children(list))));
    if (!listing->call.error.code)
        end_listing(list, listing);
    if (listing == &list->full)
        *listing->after = '\0';
    *listing->children_of = '\0';
    listing->began_s = 0;
    return true;
}

void gsi_shard_list_rewind(struct gsi_shard_list *list)
{
    gsi_call_free(&list->full.call);
    list->full = (struct gsi_listing){0};
}

bool gsi_shard_list_has_hole(const struct gsi_shard_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->shards[i]->unlisted)
            return true;
    return *list->unknown_through;
}

/* A shard is saved as one short string, since a large table has thousands: "=N@T" is to be read from record N
 * and ">N@T" after it, T being active_s. A "+" first says that it has a child, and "<ID" last that it waits
 * for that parent. "ended" has been read, "spent" also has a child, and "unlisted@T" is awaited. */
static json_t *save_shard(const struct gsi_stream_shard *shard)
{
    if (shard->unlisted)
        return gsi_json_format("unlisted@%lld", (long long)shard->active_s);
    if (shard->finished)
        return json_string(shard->has_child ? "spent" : "ended");
    bool waits = gsi_shard_awaits_parent(shard);
    return gsi_json_format("%s%c%s@%lld%s%s", shard->has_child ? "+" : "", *shard->last ? '>' : '=',
                           *shard->last ? shard->last : shard->first, (long long)shard->active_s,
                           waits ? "<" : "", waits ? shard->parent->id : "");
}

json_t *gsi_shard_list_save(const struct gsi_shard_list *list)
{
    json_t *shards = json_object();
    for (size_t i = 0; i < list->count; i++)
        json_object_set_new(shards, list->shards[i]->id, save_shard(list->shards[i]));
    const struct gsi_listing *full = &list->full;
    /* Short runs take a long listing on from each other. */
    json_t *under_way =
        *full->after ? json_pack("{s:s,s:I}", "after", full->after, "began_at", (json_int_t)full->began_s)
                     : NULL;
    return json_pack("{s:s,s:o,s:o,s:s*,s:o*}", "list_after", list->recent.after, "shards", shards, "done",
                     gsi_done_shards_save(&list->done), "unknown_through",
                     *list->unknown_through ? list->unknown_through : NULL, "full_listing", under_way);
}

static bool load_shard(struct gsi_stream_shard *shard, const char *saved)
{
    shard->finished = strcmp(saved, "spent") == 0 || strcmp(saved, "ended") == 0;
    shard->unlisted = gsi_after(saved, "unlisted@") != NULL;
    shard->has_child = strcmp(saved, "spent") == 0 || *saved == '+' || shard->unlisted;
    saved += *saved == '+';
    const char *time = strchr(saved, '@');
    shard->active_s = time ? strtoll(time + 1, NULL, 10) : 0;
    if (!time || (*saved != '=' && *saved != '>'))
        return shard->finished || shard->unlisted;
    (void)snprintf(*saved == '=' ? shard->first : shard->last, GSI_SEQUENCE_BYTES, "%.*s",
                   (int)(time - saved - 1), saved + 1);
    return true;
}

bool gsi_shard_list_load(struct gsi_shard_list *list, const json_t *saved)
{
    json_t *shards = json_object_get(saved, "shards");
    const char *id = NULL;
    json_t *value = NULL;
    COPY_TEXT(list->recent.after, gsi_json_text(saved, "list_after"));
    COPY_TEXT(list->full.after, gsi_json_text(saved, "full_listing.after"));
    list->full.began_s = gsi_json_integer(saved, "full_listing.began_at");
    list->full.is_full = true;
    /* 0.1.0 saved no done shards. It forgot only those that lay before its last page. */
    bool knows_done = gsi_done_shards_load(&list->done, json_object_get(saved, "done"));
    COPY_TEXT(list->unknown_through, gsi_json_text(saved, knows_done ? "unknown_through" : "list_after"));
    json_object_foreach (shards, id, value)
        if (!json_is_string(value) || !load_shard(add(list, id), json_string_value(value)))
            return false;
    json_object_foreach (shards, id, value) {
        const char *parent = strchr(json_string_value(value), '<');
        struct gsi_stream_shard *shard = find(list, id);
        if (parent && shard)
            shard->parent = find(list, parent + 1);
    }
    return json_is_object(shards);
}

void gsi_shard_list_free(struct gsi_shard_list *list)
{
    gsi_call_free(&list->recent.call);
    gsi_call_free(&list->full.call);
    gsi_done_shards_free(&list->done);
    gsi_idmap_free(&list->by_id);
    for (size_t i = 0; i < list->count; i++)
        free_shard(list->shards[i]);
    free(list->shards);
}
