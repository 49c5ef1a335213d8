#include "stream/done_shards.h"

#include "base/base64.h"
#include "item/hash.h"

enum {
    HOUR_BITS = 16,
    HOUR_S = 3600,
    /* A listing may leave a shard out for a while, so one absence does not show that it was trimmed. */
    ABSENT_HOURS = 2,
    GROWTH = 256,
};

static struct gsi_digest id_of(uint64_t word)
{
    return (struct gsi_digest){word >> HOUR_BITS, 0};
}

static uint64_t word_of(const char *id, int64_t now_s)
{
    return gsi_hash(gsi_span_of(id), GSI_SEED_STRING).low << HOUR_BITS | (uint16_t)(now_s / HOUR_S);
}

static void add_word(struct gsi_done_shards *done, uint64_t word)
{
    size_t count = done->by_hash.count;
    if (!gsi_idmap_add(&done->by_hash, id_of(word), count))
        return;
    if (count % GROWTH == 0)
        done->words = gsi_realloc(done->words, count + GROWTH, sizeof *done->words);
    done->words[count] = word;
}

void gsi_done_shards_add(struct gsi_done_shards *done, const char *id, int64_t until_s)
{
    add_word(done, word_of(id, until_s));
}

static int16_t hours_since(uint64_t word, int64_t now_s)
{
    return (int16_t)((uint16_t)(now_s / HOUR_S) - (uint16_t)word);
}

bool gsi_done_shards_touch(struct gsi_done_shards *done, const char *id, int64_t now_s)
{
    uint64_t word = word_of(id, now_s);
    size_t at = gsi_idmap_find(&done->by_hash, id_of(word));
    if (at != GSI_NO_ID && hours_since(done->words[at], now_s) > 0)
        done->words[at] = word;
    return at != GSI_NO_ID;
}

void gsi_done_shards_prune(struct gsi_done_shards *done, int64_t listing_began_s)
{
    struct gsi_done_shards kept = {0};
    for (size_t i = 0; i < done->by_hash.count; i++)
        if (hours_since(done->words[i], listing_began_s) < ABSENT_HOURS)
            add_word(&kept, done->words[i]);
    gsi_done_shards_free(done);
    *done = kept;
}

json_t *gsi_done_shards_save(const struct gsi_done_shards *done)
{
    return gsi_u64_base64_save(done->words, done->by_hash.count);
}

bool gsi_done_shards_load(struct gsi_done_shards *done, const json_t *saved)
{
    size_t count = 0;
    uint64_t *words = gsi_u64_base64_load(saved, &count);
    bool loaded = words != NULL;
    for (size_t i = 0; loaded && i < count; i++)
        add_word(done, words[i]);
    free(words);
    return loaded;
}

void gsi_done_shards_free(struct gsi_done_shards *done)
{
    gsi_idmap_free(&done->by_hash);
    free(done->words);
    done->words = NULL;
}
