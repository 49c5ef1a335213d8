#include "replicate/target_watch.h"

#include "base/u64_base64.h"

enum {
    JOURNAL_ENTRIES = 10000,
    /* Long past any delay of a stream. An entry lasts this long only if its write never landed. */
    UNSEEN_LIFE_S = 900,
    /* Longer than a request that got no answer can take to land. */
    DOUBT_LIFE_S = 30,
};

static const uint64_t DELETION = 0x9E3779B97F4A7C15;

struct entry {
    uint64_t mark;
    unsigned due; /* records that it still stands for */
    bool doubtful;
    int64_t entered_s;
};

struct gsi_guard {
    struct gsi_client *client;
    struct gsi_mapping mapping;
    struct gsi_stream *stream;
    bool has_images;
    bool checking;
    struct gsi_tally foreign;
    struct gsi_subjects doubts;

    struct entry *entries;
    size_t count;
    struct gsi_idmap by_mark;
    size_t load; /* what the entries take in a checkpoint */
};

static struct entry *find(const struct gsi_guard *guard, uint64_t mark)
{
    size_t at = gsi_idmap_find(&guard->by_mark, (struct gsi_digest){mark, 0});
    return at == GSI_NO_ID ? NULL : &guard->entries[at];
}

static struct entry *enter(struct gsi_guard *guard, uint64_t mark, int64_t now_s)
{
    if (gsi_idmap_add(&guard->by_mark, (struct gsi_digest){mark, 0}, guard->count)) {
        guard->entries =
            gsi_realloc(guard->entries, (guard->count / 1024 + 1) * 1024, sizeof *guard->entries);
        guard->entries[guard->count++] = (struct entry){.mark = mark};
    }
    struct entry *entry = find(guard, mark);
    entry->due++;
    entry->entered_s = now_s;
    guard->load++;
    return entry;
}

static void drop_spent_entries(struct gsi_guard *guard)
{
    int64_t now_s = (int64_t)gsi_client_time(guard->client);
    bool crowded = guard->load > JOURNAL_ENTRIES / 2;
    size_t kept = 0;
    gsi_idmap_free(&guard->by_mark);
    guard->load = 0;
    for (size_t i = 0; i < guard->count; i++) {
        struct entry entry = guard->entries[i];
        int64_t life_s = entry.due && !crowded ? UNSEEN_LIFE_S : DOUBT_LIFE_S;
        if ((!entry.due && !entry.doubtful) || now_s - entry.entered_s > life_s)
            continue;
        gsi_idmap_add(&guard->by_mark, (struct gsi_digest){entry.mark, 0}, kept);
        guard->entries[kept++] = entry;
        guard->load += GSI_MAX(entry.due, 1);
    }
    guard->count = kept;
}

/* Without new images, a write is known only by its key. */
static uint64_t mark_of(const struct gsi_guard *guard, const struct gsi_key_ref *key,
                        const struct gsi_item *item)
{
    if (!item)
        return key->id.low ^ DELETION;
    return guard->has_images ? key->id.low ^ item->digest.high : key->id.low;
}

static void on_change(void *user, const struct gsi_change *change)
{
    struct gsi_guard *guard = user;
    if (change->expired)
        return;
    struct gsi_item item;
    struct gsi_span text = change->new_image.size && !change->removed ? change->new_image : change->keys;
    if (!gsi_skim_text(guard->mapping.skimmer, text, &item)) {
        gsi_tally_add(&guard->foreign, change->keys, NULL);
        return;
    }
    struct gsi_subject subject = gsi_mapping_subject(&guard->mapping, &item);
    struct entry *entry = find(guard, mark_of(guard, &subject.target, change->removed ? NULL : &item));
    if (!entry || (!entry->due && !entry->doubtful)) {
        gsi_tally_add(&guard->foreign, change->keys, NULL);
        return;
    }
    entry->due -= entry->due > 0;
    if (entry->doubtful && subject.source.json.size)
        gsi_subjects_add(&guard->doubts, &subject);
}

static void load_journal(struct gsi_guard *guard, const json_t *saved)
{
    size_t count = 0;
    uint64_t *marks = gsi_words_load(json_object_get(saved, "journal"), &count);
    for (size_t i = 0; i < count; i++)
        enter(guard, marks[i], gsi_json_integer(saved, "journalled_at"));
    free(marks);
}

struct gsi_guard *gsi_guard_new(const struct gsi_guard_spec *spec)
{
    struct gsi_guard *guard = gsi_alloc(1, sizeof *guard);
    guard->client = spec->route->target->client;
    guard->has_images = strstr(spec->view, "NEW") != NULL;
    gsi_mapping_init(&guard->mapping, spec->route, true);
    load_journal(guard, spec->resume);
    /* A run that was killed cannot say how its last writes went. */
    for (size_t i = 0; i < guard->count; i++)
        guard->entries[i].doubtful = true;
    guard->stream = gsi_stream_new(
        &(struct gsi_stream_spec){.client = guard->client,
                                  .arn = spec->arn,
                                  .resume = spec->resume,
                                  .start = spec->has_history ? GSI_START_PAST_HISTORY : GSI_START_AT_FIRST,
                                  .is_at_rest = true,
                                  .on_change = on_change,
                                  .user = guard});
    return guard;
}

void gsi_guard_free(struct gsi_guard *guard)
{
    if (!guard)
        return;
    gsi_stream_free(guard->stream);
    gsi_mapping_free(&guard->mapping);
    gsi_tally_free(&guard->foreign);
    gsi_subjects_free(&guard->doubts);
    gsi_idmap_free(&guard->by_mark);
    free(guard->entries);
    free(guard);
}

bool gsi_guard_check(struct gsi_guard *guard)
{
    if (!guard->checking)
        gsi_stream_sweep(guard->stream, GSI_SWEEP_CAREFUL);
    guard->checking = !gsi_stream_step(guard->stream, true) || guard->foreign.count;
    if (!guard->checking)
        drop_spent_entries(guard);
    return !guard->checking;
}

const struct gsi_tally *gsi_guard_foreign(const struct gsi_guard *guard)
{
    return &guard->foreign;
}

const char *gsi_guard_blindness(const struct gsi_guard *guard)
{
    return gsi_stream_gap(guard->stream);
}

size_t gsi_guard_room(const struct gsi_guard *guard)
{
    return guard->load < JOURNAL_ENTRIES ? JOURNAL_ENTRIES - guard->load : 0;
}

uint64_t gsi_guard_expect(struct gsi_guard *guard, const struct gsi_key_ref *key, const struct gsi_item *item)
{
    return enter(guard, mark_of(guard, key, item), (int64_t)gsi_client_time(guard->client))->mark;
}

void gsi_guard_doubt(struct gsi_guard *guard, uint64_t mark)
{
    struct entry *entry = find(guard, mark);
    if (entry) {
        entry->doubtful = true;
        entry->entered_s = (int64_t)gsi_client_time(guard->client);
    }
}

void gsi_guard_withdraw(struct gsi_guard *guard, uint64_t mark)
{
    struct entry *entry = find(guard, mark);
    if (entry && entry->due)
        entry->due--;
}

void gsi_guard_take_doubts(struct gsi_guard *guard, struct gsi_subjects *into)
{
    struct gsi_subject subject;
    while (gsi_subjects_take(&guard->doubts, &subject))
        gsi_subjects_add(into, &subject);
    gsi_subjects_free(&guard->doubts);
}

json_t *gsi_guard_checkpoint(const struct gsi_guard *guard)
{
    json_t *saved = gsi_stream_position(guard->stream);
    if (!saved)
        return NULL;
    uint64_t *marks = gsi_alloc(guard->count, sizeof *marks);
    size_t count = 0;
    int64_t newest_s = 0;
    for (const struct entry *entry = guard->entries; entry != guard->entries + guard->count; entry++) {
        if (entry->due || entry->doubtful) {
            marks[count++] = entry->mark;
            newest_s = GSI_MAX(newest_s, entry->entered_s);
        }
    }
    json_object_set_new(saved, "journal", gsi_words_save(marks, count));
    json_object_set_new(saved, "journalled_at", json_integer(newest_s));
    free(marks);
    return saved;
}
