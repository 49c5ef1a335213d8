#include "dataio/item_keys.h"

/* Appends the key's text, if the item has that key, and returns its id. */
static struct gsi_digest add_key(const struct gsi_key *key, const struct gsi_item *item, struct gsi_buf *out)
{
    if (gsi_key_check(key, item, NULL) != GSI_KEY_VALID)
        return (struct gsi_digest){0};
    gsi_key_json(key, item, out);
    return gsi_key_id(key, item);
}

struct gsi_item_keys gsi_item_keys_of(const struct gsi_item *item, const struct gsi_key *source,
                                      const struct gsi_key *target, struct gsi_buf *text)
{
    text->size = 0;
    struct gsi_digest source_id = add_key(source, item, text);
    size_t split = text->size;
    struct gsi_digest target_id = add_key(target, item, text);
    const char *start = gsi_buf_text(text);
    return (struct gsi_item_keys){{{start, split}, source_id},
                                  {{start + split, text->size - split}, target_id}};
}

struct gsi_key *gsi_index_keys_watch(struct gsi_skimmer *skimmer, const struct gsi_index_list *indexes)
{
    struct gsi_key *keys = gsi_alloc(indexes->count, sizeof *keys);
    for (size_t i = 0; i < indexes->count; i++)
        keys[i] = gsi_key_watch(skimmer, &indexes->at[i].key);
    return keys;
}

/* A packed key is its size, its id and its text. A target key equal to the source's is only this marker. */
static const uint32_t SAME_KEY = UINT32_MAX;

static void pack_key(const struct gsi_key_ref *key, struct gsi_buf *out)
{
    uint32_t size = (uint32_t)key->json.size;
    gsi_buf_add(out, &size, sizeof size);
    gsi_buf_add(out, &key->id, sizeof key->id);
    gsi_buf_add_span(out, key->json);
}

void gsi_item_keys_pack(const struct gsi_item_keys *keys, struct gsi_buf *out)
{
    pack_key(&keys->source, out);
    if (gsi_span_equal(keys->source.json, keys->target.json))
        gsi_buf_add(out, &SAME_KEY, sizeof SAME_KEY);
    else
        pack_key(&keys->target, out);
}

/* Leaves `key` as it is for SAME_KEY. Returns the end. */
static const char *unpack_key(const char *at, struct gsi_key_ref *key)
{
    uint32_t size = 0;
    memcpy(&size, at, sizeof size);
    at += sizeof size;
    if (size == SAME_KEY)
        return at;
    memcpy(&key->id, at, sizeof key->id);
    key->json = (struct gsi_span){at + sizeof key->id, size};
    return key->json.data + size;
}

static const char *unpack(const char *at, struct gsi_item_keys *keys)
{
    at = unpack_key(at, &keys->source);
    keys->target = keys->source;
    return unpack_key(at, &keys->target);
}

struct gsi_item_keys gsi_item_keys_unpack(const char *packed)
{
    struct gsi_item_keys keys = {0};
    unpack(packed, &keys);
    return keys;
}

json_t *gsi_item_keys_join(const struct gsi_item_keys *keys)
{
    json_t *both = json_object();
    json_object_update_new(both, gsi_json_parse(keys->source.json));
    json_object_update_new(both, gsi_json_parse(keys->target.json));
    return both;
}

struct gsi_digest gsi_item_keys_id(const struct gsi_item_keys *keys)
{
    return (struct gsi_digest){keys->source.id.low + keys->target.id.high,
                               keys->source.id.high - keys->target.id.low};
}

void gsi_key_set_add(struct gsi_key_set *set, const struct gsi_item_keys *keys)
{
    if (gsi_idmap_add(&set->seen, gsi_item_keys_id(keys), 0))
        gsi_item_keys_pack(keys, &set->packed);
}

bool gsi_key_set_take(struct gsi_key_set *set, struct gsi_item_keys *keys)
{
    if (gsi_key_set_all_taken(set))
        return false;
    set->taken_bytes = (size_t)(unpack(set->packed.data + set->taken_bytes, keys) - set->packed.data);
    return true;
}

void gsi_key_set_move(struct gsi_key_set *to, struct gsi_key_set *from)
{
    gsi_key_set_free(to);
    *to = *from;
    *from = (struct gsi_key_set){0};
}

void gsi_key_set_free(struct gsi_key_set *set)
{
    gsi_buf_free(&set->packed);
    gsi_idmap_free(&set->seen);
    set->taken_bytes = 0;
}
