#include "compare/buckets.h"

#include "base/base64.h"
#include "item/hash.h"

enum { WORD_BITS = 64 };

struct gsi_buckets gsi_buckets_of(size_t count)
{
    return (struct gsi_buckets){.sums = gsi_alloc(count, sizeof(uint64_t)), .count = count};
}

void gsi_buckets_free(struct gsi_buckets *buckets)
{
    for (unsigned i = 0; i < buckets->passes; i++)
        free(buckets->filters[i].bits);
    free(buckets->sums);
    *buckets = (struct gsi_buckets){0};
}

static size_t bucket_of(struct gsi_digest id, unsigned pass, size_t count)
{
    return (pass ? gsi_hash_join(id, (struct gsi_digest){pass, 0}) : id).low & (count - 1);
}

bool gsi_buckets_admit(const struct gsi_buckets *buckets, struct gsi_digest id)
{
    for (unsigned pass = 0; pass < buckets->passes; pass++) {
        size_t bucket = bucket_of(id, pass, buckets->filters[pass].buckets);
        if (!(buckets->filters[pass].bits[bucket / WORD_BITS] >> bucket % WORD_BITS & 1))
            return false;
    }
    return true;
}

void gsi_buckets_add(struct gsi_buckets *buckets, const struct gsi_entry *entry)
{
    buckets->sums[bucket_of(entry->id, buckets->passes, buckets->count)] +=
        entry->expected ? entry->digest.low : -entry->digest.low;
}

bool gsi_buckets_are_even(const struct gsi_buckets *buckets)
{
    for (size_t i = 0; i < buckets->count; i++)
        if (buckets->sums[i])
            return false;
    return true;
}

void gsi_buckets_clear(struct gsi_buckets *buckets)
{
    free(buckets->sums);
    buckets->sums = gsi_alloc(buckets->count, sizeof(uint64_t));
}

static void add_filter(struct gsi_buckets *buckets, uint64_t *bits, size_t count)
{
    double set = 0;
    for (size_t i = 0; i < count / WORD_BITS; i++)
        set += __builtin_popcountll(bits[i]);
    buckets->filters[buckets->passes++] = (struct gsi_bucket_filter){bits, count, set / (double)count};
}

void gsi_buckets_end_pass(struct gsi_buckets *buckets)
{
    uint64_t *bits = gsi_alloc(buckets->count / WORD_BITS, sizeof *bits);
    for (size_t i = 0; i < buckets->count; i++)
        bits[i / WORD_BITS] |= (uint64_t)(buckets->sums[i] != 0) << i % WORD_BITS;
    add_filter(buckets, bits, buckets->count);
    gsi_buckets_clear(buckets);
}

double gsi_buckets_admitted_share(const struct gsi_buckets *buckets)
{
    double share = 1;
    for (unsigned i = 0; i < buckets->passes; i++)
        share *= buckets->filters[i].share;
    return share;
}

static void add_folded(uint64_t *to, size_t to_count, const uint64_t *from, size_t from_count)
{
    for (size_t i = 0; i < from_count; i++)
        to[i & (to_count - 1)] += from[i];
}

bool gsi_buckets_save(const struct gsi_buckets *buckets, json_t *saved)
{
    for (unsigned i = 0; i < buckets->passes; i++) {
        const struct gsi_bucket_filter *filter = &buckets->filters[i];
        if (filter->buckets > GSI_SAVED_BUCKETS)
            return false;
        json_array_append_new(gsi_json_array_in(saved, "filters"),
                              gsi_u64_base64_save(filter->bits, filter->buckets / WORD_BITS));
    }
    if (gsi_buckets_are_even(buckets))
        return true;
    size_t count = GSI_MIN(buckets->count, GSI_SAVED_BUCKETS);
    uint64_t *sums = gsi_alloc(count, sizeof *sums);
    add_folded(sums, count, buckets->sums, buckets->count);
    json_object_set_new(saved, "buckets", gsi_u64_base64_save(sums, count));
    free(sums);
    return true;
}

static bool is_bucket_count(size_t count)
{
    return count >= WORD_BITS && count <= GSI_SAVED_BUCKETS && !(count & (count - 1));
}

/* 0.1.0 saved "sums" of two words each, of which the first is enough, and then two words more. */
static uint64_t *load_sums(const json_t *saved, size_t *count)
{
    uint64_t *words = gsi_u64_base64_load(json_object_get(saved, "sums"), count);
    if (!words)
        return gsi_u64_base64_load(json_object_get(saved, "buckets"), count);
    *count = *count / 2 - (*count >= 2);
    for (size_t i = 0; i < *count; i++)
        words[i] = words[2 * i];
    return words;
}

bool gsi_buckets_load(struct gsi_buckets *buckets, const json_t *saved)
{
    const json_t *filters = json_object_get(saved, "filters");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(filters); i++) {
        uint64_t *bits = gsi_u64_base64_load(json_array_get(filters, i), &count);
        if (!bits || !is_bucket_count(count * WORD_BITS) || buckets->passes == GSI_FILTERS_MAX) {
            free(bits);
            return false;
        }
        add_filter(buckets, bits, count * WORD_BITS);
    }
    if (!json_object_get(saved, "sums") && !json_object_get(saved, "buckets"))
        return true;
    uint64_t *sums = load_sums(saved, &count);
    if (!sums || !is_bucket_count(count)) {
        free(sums);
        return false;
    }
    if (count < buckets->count) {
        GSI_SWAP(sums, buckets->sums);
        GSI_SWAP(count, buckets->count);
    }
    add_folded(buckets->sums, buckets->count, sums, count);
    free(sums);
    return true;
}
