#include "stream/shard_list.h"

#include <stdio.h>

enum {
    CALL_EVERY_MS = 100, /* the service allows ten calls a second */
    /* Listings are not consistent, so a child may turn up behind the anchor. It is then asked for by name. */
    CHILDLESS_LISTINGS = 3,
    SAVED_BYTES = 100 * 1024,
};

#define COPY_TEXT(field, text) (void)snprintf(field, sizeof(field), "%s", text)

static struct gsi_stream_shard *find(const struct gsi_shard_list *list, const char *id)
{
    for (size_t i = list->count; i-- > 0;)
        if (strcmp(list->shards[i]->id, id) == 0)
            return list->shards[i];
    return NULL;
}

static struct gsi_stream_shard *add(struct gsi_shard_list *list, const char *id)
{
    struct gsi_stream_shard *shard = gsi_alloc(1, sizeof *shard);
    COPY_TEXT(shard->id, id);
    list->shards = gsi_realloc(list->shards, list->count + 1, sizeof(struct gsi_stream_shard *));
    return list->shards[list->count++] = shard;
}

static void free_shard(struct gsi_stream_shard *shard)
{
    free(shard->iterator);
    free(shard);
}

static void note_shard(struct gsi_shard_list *list, const json_t *listed)
{
    const char *parent_id = gsi_json_text(listed, "ParentShardId");
    /* A service that ignores the filter would bring back shards that were forgotten. */
    if (list->parent && strcmp(parent_id, list->parent->id) != 0)
        return;
    struct gsi_stream_shard *shard = find(list, gsi_json_text(listed, "ShardId"));
    if (!shard) {
        shard = add(list, gsi_json_text(listed, "ShardId"));
        COPY_TEXT(shard->first, gsi_json_text(listed, "SequenceNumberRange.StartingSequenceNumber"));
        shard->active_s = list->listed_s;
        shard->closed = *gsi_json_text(listed, "SequenceNumberRange.EndingSequenceNumber") != '\0';
    }
    if (!list->parent)
        shard->page = list->pages;
    struct gsi_stream_shard *parent = find(list, parent_id);
    if (parent)
        parent->has_child = true;
}

static void ask(struct gsi_shard_list *list, struct gsi_client *client, const char *arn, unsigned flags)
{
    json_t *request = json_pack("{s:s}", "StreamArn", arn);
    if (!list->listing)
        list->listing_s = (int64_t)gsi_client_time(client);
    if (list->parent)
        json_object_set_new(request, "ShardFilter",
                            json_pack("{s:s,s:s}", "Type", "CHILD_SHARDS", "ShardId", list->parent->id));
    else if (*list->anchor)
        json_object_set_new(request, "ExclusiveStartShardId", json_string(list->anchor));
    list->next_call_ms = gsi_task_now_ms(gsi_client_task(client)) + CALL_EVERY_MS;
    gsi_call_start_json(&list->call, client, GSI_OP_DESCRIBE_STREAM, flags, request);
}

/* Returns whether another page follows. */
static bool read_page(struct gsi_shard_list *list)
{
    const json_t *description = json_object_get(list->call.json, "StreamDescription");
    const json_t *shards = json_object_get(description, "Shards");
    if (!list->listing)
        COPY_TEXT(list->status, gsi_json_text(description, "StreamStatus"));
    list->listing = true;
    list->pages++;
    for (size_t i = 0; i < json_array_size(shards); i++)
        note_shard(list, json_array_get(shards, i));
    if (list->parent)
        return false;
    list->last_page = list->pages;
    const char *more_after = gsi_json_text(description, "LastEvaluatedShardId");
    if (!*more_after) {
        for (size_t i = 0; i < list->count; i++)
            list->shards[i]->childless_listings += list->shards[i]->finished && !list->shards[i]->has_child;
        return false;
    }
    COPY_TEXT(list->anchor, more_after);
    return true;
}

static struct gsi_stream_shard *next_childless(struct gsi_shard_list *list)
{
    for (size_t i = 0; i < list->count && strcmp(list->status, "ENABLED") == 0; i++) {
        struct gsi_stream_shard *shard = list->shards[i];
        if (!shard->has_child && shard->childless_listings >= CHILDLESS_LISTINGS) {
            shard->childless_listings = 0;
            return shard;
        }
    }
    return NULL;
}

static void forget_finished(struct gsi_shard_list *list)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct gsi_stream_shard *shard = list->shards[i];
        if (shard->finished && shard->has_child && shard->page != list->last_page)
            free_shard(shard);
        else
            list->shards[kept++] = shard;
    }
    list->count = kept;
}

bool gsi_shard_list_step(struct gsi_shard_list *list, struct gsi_client *client, const char *arn,
                         unsigned flags)
{
    for (;;) {
        if (!list->call.busy && gsi_task_reached(gsi_client_task(client), list->next_call_ms))
            ask(list, client, arn, flags);
        if (!gsi_call_poll(&list->call))
            return false;
        if (list->call.error.code)
            break;
        if (read_page(list))
            continue;
        list->parent = next_childless(list);
        if (!list->parent) {
            forget_finished(list);
            list->listed_s = list->listing_s;
            break;
        }
    }
    list->parent = NULL;
    list->listing = false;
    return true;
}

/* A shard is saved as one short string, since a large table has hundreds: "=N@T" is to be read from record N
 * and ">N@T" after it, T being active_s, and a "+" first says that it has a child. "ended" has been read;
 * "spent" also has a child. */
static json_t *save_shard(const struct gsi_stream_shard *shard)
{
    if (shard->finished)
        return json_string(shard->has_child ? "spent" : "ended");
    return gsi_json_format("%s%c%s@%lld", shard->has_child ? "+" : "", *shard->last ? '>' : '=',
                           *shard->last ? shard->last : shard->first, (long long)shard->active_s);
}

json_t *gsi_shard_list_save(const struct gsi_shard_list *list)
{
    json_t *shards = json_object();
    for (size_t i = 0; i < list->count; i++)
        json_object_set_new(shards, list->shards[i]->id, save_shard(list->shards[i]));
    if (json_dumpb(shards, NULL, 0, JSON_COMPACT) <= SAVED_BYTES)
        return json_pack("{s:s,s:o}", "list_after", list->anchor, "shards", shards);
    json_decref(shards);
    return NULL;
}

static bool load_shard(struct gsi_stream_shard *shard, const char *saved)
{
    shard->finished = strcmp(saved, "spent") == 0 || strcmp(saved, "ended") == 0;
    shard->has_child = strcmp(saved, "spent") == 0 || *saved == '+';
    saved += *saved == '+';
    const char *time = strchr(saved, '@');
    if (!time || (*saved != '=' && *saved != '>'))
        return shard->finished;
    (void)snprintf(*saved == '=' ? shard->first : shard->last, GSI_SEQUENCE_BYTES, "%.*s",
                   (int)(time - saved - 1), saved + 1);
    shard->active_s = strtoll(time + 1, NULL, 10);
    return true;
}

bool gsi_shard_list_load(struct gsi_shard_list *list, const json_t *saved)
{
    json_t *shards = json_object_get(saved, "shards");
    const char *id = NULL;
    json_t *value = NULL;
    COPY_TEXT(list->anchor, gsi_json_text(saved, "list_after"));
    json_object_foreach (shards, id, value)
        if (!json_is_string(value) || !load_shard(add(list, id), json_string_value(value)))
            return false;
    return json_is_object(shards);
}

void gsi_shard_list_free(struct gsi_shard_list *list)
{
    gsi_call_free(&list->call);
    for (size_t i = 0; i < list->count; i++)
        free_shard(list->shards[i]);
    free(list->shards);
}
