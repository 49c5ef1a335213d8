#include "replicate/target_watch.h"

#include "base/base64.h"

enum {
    JOURNAL_ENTRIES = 10000,
    /* Long past any delay of a stream. An entry lasts this long only if its write never landed. */
    UNSEEN_LIFE_S = 900,
    SHORTEST_LIFE_S = 30,
};

static const uint64_t DELETION = 0x9E3779B97F4A7C15;

struct entry {
    uint64_t id;  /* see write_id_of */
    unsigned due; /* records that are still expected */
    bool doubtful;
    int64_t entered_s;
};

struct gsi_target_watch {
    struct gsi_client *client;
    struct gsi_mapping mapping;
    struct gsi_stream *stream;
    bool has_images;
    bool checking;
    bool closing;
    int64_t expired_s;
    int64_t since_s; /* records from before then are history; 0 if there is none, or no telling */
    bool (*save_journal)(void *user);
    void *user;
    struct gsi_problem_list foreign;
    struct gsi_key_set doubts;

    struct entry *entries;
    size_t count;
    struct gsi_idmap by_id;
    size_t load; /* counts against JOURNAL_ENTRIES: the records that are due, and at least one an entry */
};

static struct entry *find(const struct gsi_target_watch *watch, uint64_t id)
{
    size_t at = gsi_idmap_find(&watch->by_id, (struct gsi_digest){id, 0});
    return at == GSI_NO_ID ? NULL : &watch->entries[at];
}

static struct entry *enter(struct gsi_target_watch *watch, uint64_t id, int64_t now_s)
{
    if (gsi_idmap_add(&watch->by_id, (struct gsi_digest){id, 0}, watch->count)) {
        watch->entries =
            gsi_realloc(watch->entries, (watch->count / 1024 + 1) * 1024, sizeof *watch->entries);
        watch->entries[watch->count++] = (struct entry){.id = id};
    }
    struct entry *entry = find(watch, id);
    entry->due++;
    entry->entered_s = now_s;
    watch->load++;
    return entry;
}

static void drop_spent_entries(struct gsi_target_watch *watch)
{
    int64_t now_s = (int64_t)gsi_client_time(watch->client);
    const struct gsi_service_traits *service = gsi_client_service(watch->client);
    int64_t doubt_life_s =
        SHORTEST_LIFE_S + (int64_t)(service->late_write_ms + service->late_record_ms) / 1000;
    bool crowded = watch->load > JOURNAL_ENTRIES / 2;
    size_t kept = 0;
    gsi_idmap_free(&watch->by_id);
    watch->load = 0;
    for (size_t i = 0; i < watch->count; i++) {
        struct entry entry = watch->entries[i];
        int64_t life_s = entry.due && !crowded ? UNSEEN_LIFE_S : doubt_life_s;
        if ((!entry.due && !entry.doubtful) || now_s - entry.entered_s > life_s)
            continue;
        gsi_idmap_add(&watch->by_id, (struct gsi_digest){entry.id, 0}, kept);
        watch->entries[kept++] = entry;
        watch->load += GSI_MAX(entry.due, 1);
    }
    watch->count = kept;
}

/* Without new images, a write is known only by its key. */
static uint64_t write_id_of(const struct gsi_target_watch *watch, const struct gsi_key_ref *key,
                            const struct gsi_item *item)
{
    if (!item)
        return key->id.low ^ DELETION;
    return watch->has_images ? key->id.low ^ item->digest.high : key->id.low;
}

static void on_change(void *user, const struct gsi_change *change)
{
    struct gsi_target_watch *watch = user;
    if (change->written_s + 1 <= (double)watch->since_s)
        return;
    if (change->expired) {
        int64_t at_s = (int64_t)GSI_CLAMP(change->written_s, 1, gsi_client_time(watch->client));
        if (watch->mapping.route->target_lacks_ttl)
            watch->expired_s = GSI_MAX(watch->expired_s, at_s);
        return;
    }
    struct gsi_item item;
    struct gsi_span text = change->new_image.size && !change->removed ? change->new_image : change->keys;
    if (!gsi_skim_text(watch->mapping.skimmer, text, &item)) {
        gsi_problem_list_add(&watch->foreign, gsi_client_task(watch->client)->spool, change->keys, NULL);
        return;
    }
    struct gsi_item_keys keys = gsi_mapping_keys(&watch->mapping, &item);
    struct entry *entry = find(watch, write_id_of(watch, &keys.target, change->removed ? NULL : &item));
    if (!entry || (!entry->due && !entry->doubtful)) {
        gsi_problem_list_add(&watch->foreign, gsi_client_task(watch->client)->spool, change->keys, NULL);
        return;
    }
    entry->due -= entry->due > 0;
    if (entry->doubtful && keys.source.json.size)
        gsi_key_set_add(&watch->doubts, &keys);
}

static void load_journal(struct gsi_target_watch *watch, const json_t *saved)
{
    size_t count = 0;
    uint64_t *ids = gsi_u64_base64_load(json_object_get(saved, "journal"), &count);
    for (size_t i = 0; i < count; i++)
        enter(watch, ids[i], gsi_json_integer(saved, "journalled_at"));
    free(ids);
}

struct gsi_target_watch *gsi_target_watch_new(const struct gsi_target_watch_spec *spec)
{
    struct gsi_target_watch *watch = gsi_alloc(1, sizeof *watch);
    watch->client = spec->route->target->client;
    watch->has_images = gsi_view_has_new_images(spec->view);
    watch->save_journal = spec->save_journal;
    watch->user = spec->user;
    gsi_mapping_init(&watch->mapping, spec->route, true);
    load_journal(watch, spec->resume);
    watch->since_s = gsi_json_integer(spec->resume, "watched_since");
    if (spec->has_history && !spec->resume && gsi_client_service(watch->client)->stamps_records_truly)
        watch->since_s = (int64_t)gsi_client_time(watch->client) - 1;
    /* A run that was killed cannot say how its last writes went. */
    for (size_t i = 0; i < watch->count; i++)
        watch->entries[i].doubtful = true;
    watch->stream = gsi_stream_new(
        &(struct gsi_stream_spec){.client = watch->client,
                                  .arn = spec->arn,
                                  .resume = spec->resume,
                                  .start = spec->has_history ? GSI_START_PAST_HISTORY : GSI_START_AT_FIRST,
                                  .is_at_rest = true,
                                  .on_change = on_change,
                                  .user = watch});
    return watch;
}

void gsi_target_watch_free(struct gsi_target_watch *watch)
{
    if (!watch)
        return;
    gsi_stream_free(watch->stream);
    gsi_mapping_free(&watch->mapping);
    gsi_problem_list_free(&watch->foreign);
    gsi_key_set_free(&watch->doubts);
    gsi_idmap_free(&watch->by_id);
    free(watch->entries);
    free(watch);
}

bool gsi_target_watch_check(struct gsi_target_watch *watch)
{
    if (!watch->checking)
        gsi_stream_sweep(watch->stream, watch->closing ? GSI_SWEEP_TO_THE_END : GSI_SWEEP_UNTIL_QUIET);
    watch->checking = !gsi_stream_step(watch->stream, true) || watch->foreign.count;
    if (!watch->checking)
        drop_spent_entries(watch);
    else if (watch->foreign.count || gsi_stream_gap(watch->stream))
        gsi_task_wake(gsi_client_task(watch->client)); /* for whoever tends the run to see */
    return !watch->checking;
}

bool gsi_target_watch_read_to_end(struct gsi_target_watch *watch, bool *proved)
{
    watch->closing = true;
    *proved = gsi_target_watch_check(watch);
    return *proved || (gsi_stream_gap(watch->stream) && !watch->foreign.count);
}

bool gsi_target_watch_save_journal(struct gsi_target_watch *watch)
{
    return watch->save_journal(watch->user);
}

const struct gsi_problem_list *gsi_target_watch_foreign(const struct gsi_target_watch *watch)
{
    return &watch->foreign;
}

int64_t gsi_target_watch_expired_s(const struct gsi_target_watch *watch)
{
    return watch->expired_s;
}

const char *gsi_target_watch_gap(const struct gsi_target_watch *watch)
{
    return watch->closing ? NULL : gsi_stream_gap(watch->stream);
}

size_t gsi_target_watch_room(const struct gsi_target_watch *watch)
{
    return watch->load < JOURNAL_ENTRIES ? JOURNAL_ENTRIES - watch->load : 0;
}

uint64_t gsi_target_watch_expect(struct gsi_target_watch *watch, const struct gsi_key_ref *key,
                                 const struct gsi_item *item)
{
    return enter(watch, write_id_of(watch, key, item), (int64_t)gsi_client_time(watch->client))->id;
}

void gsi_target_watch_doubt(struct gsi_target_watch *watch, uint64_t id)
{
    struct entry *entry = find(watch, id);
    if (entry) {
        entry->doubtful = true;
        entry->entered_s = (int64_t)gsi_client_time(watch->client);
    }
}

void gsi_target_watch_withdraw(struct gsi_target_watch *watch, uint64_t id)
{
    struct entry *entry = find(watch, id);
    if (entry && entry->due)
        entry->due--;
}

void gsi_target_watch_take_doubts(struct gsi_target_watch *watch, struct gsi_key_set *into)
{
    struct gsi_item_keys keys;
    while (gsi_key_set_take(&watch->doubts, &keys))
        gsi_key_set_add(into, &keys);
    gsi_key_set_free(&watch->doubts);
}

json_t *gsi_target_watch_checkpoint(const struct gsi_target_watch *watch)
{
    json_t *saved = gsi_stream_position(watch->stream);
    if (!saved)
        return NULL;
    uint64_t *ids = gsi_alloc(watch->count, sizeof *ids);
    size_t count = 0;
    int64_t newest_s = 0;
    for (const struct entry *entry = watch->entries; entry != watch->entries + watch->count; entry++) {
        if (entry->due || entry->doubtful) {
            ids[count++] = entry->id;
            newest_s = GSI_MAX(newest_s, entry->entered_s);
        }
    }
    if (watch->since_s)
        json_object_set_new(saved, "watched_since", json_integer(watch->since_s));
    json_object_set_new(saved, "journal", gsi_u64_base64_save(ids, count));
    json_object_set_new(saved, "journalled_at", json_integer(newest_s));
    free(ids);
    return saved;
}
