#include "stats/key_census.h"

enum { MAX_KEYS = 20000, MAX_TEXT_BYTES = 2 * 1024 * 1024 };

/* Its value and then its example stand in the texts. */
struct gsi_census_entry {
    uint64_t items;
    uint32_t value_at;
    uint32_t example_at;
    uint32_t end;
};

bool gsi_key_census_has_room(const struct gsi_key_census *census)
{
    return census->places.count < MAX_KEYS && census->texts.size < MAX_TEXT_BYTES;
}

static void add_entry(struct gsi_key_census *census, const struct gsi_key *key, const struct gsi_item *item,
                      struct gsi_span source_key)
{
    size_t place = census->places.count;
    if (place == census->capacity) {
        census->capacity = 2 * place + 16;
        census->entries = gsi_realloc(census->entries, census->capacity, sizeof *census->entries);
    }
    struct gsi_key_schema partition_schema = *key->schema;
    struct gsi_key partition = *key;
    partition_schema.count = partition_schema.hash_count;
    partition.schema = &partition_schema;

    struct gsi_census_entry *entry = &census->entries[place];
    *entry = (struct gsi_census_entry){1, (uint32_t)census->texts.size};
    gsi_key_json(&partition, item, &census->texts);
    entry->example_at = (uint32_t)census->texts.size;
    gsi_buf_add_span(&census->texts, source_key);
    entry->end = (uint32_t)census->texts.size;
}

void gsi_key_census_add(struct gsi_key_census *census, const struct gsi_key *key, const struct gsi_item *item,
                        struct gsi_span source_key)
{
    struct gsi_digest id = gsi_key_partition_id(key, item);
    size_t place = gsi_idmap_find(&census->places, id);
    census->items++;
    if (place != GSI_NO_ID) {
        census->entries[place].items++;
    } else if (gsi_key_census_has_room(census)) {
        add_entry(census, key, item, source_key);
        gsi_idmap_add(&census->places, id, census->places.count);
    }
}

size_t gsi_key_census_heaviest(const struct gsi_key_census *census, struct gsi_heavy_key *keys, size_t most)
{
    size_t count = 0;
    for (size_t i = 0; i < census->places.count; i++) {
        const struct gsi_census_entry *entry = &census->entries[i];
        size_t rank = count;
        while (rank && keys[rank - 1].items < entry->items)
            rank--;
        if (rank == most)
            continue;
        count = GSI_MIN(count + 1, most);
        memmove(&keys[rank + 1], &keys[rank], (count - 1 - rank) * sizeof *keys);
        keys[rank] = (struct gsi_heavy_key){
            entry->items,
            {census->texts.data + entry->value_at, entry->example_at - entry->value_at},
            {census->texts.data + entry->example_at, entry->end - entry->example_at}};
    }
    return count;
}

void gsi_key_census_free(struct gsi_key_census *census)
{
    gsi_idmap_free(&census->places);
    gsi_buf_free(&census->texts);
    free(census->entries);
}
