#include "stats/item_stats.h"

#include "base/nearest.h"

/* Bounds on the search for a misspelt name: some tables use data as attribute names. */
enum { NAMING_ITEMS = 20000, MAX_NAMES = 2000 };

/* A partition key is spelt out only once it has shown up this often. */
enum { LABEL_HITS = 8 };

struct gsi_census_member {
    size_t slot;
    uint32_t name_bytes;
};

struct gsi_census_work {
    struct gsi_key_schema source_schema;
    struct gsi_key source_key;
    struct gsi_deriver *deriver;
    bool new_lsi;
    json_t *names; /* a set */

    /* Of the item in hand. */
    struct gsi_buf identity; /* its key in the source, once worked out */
    struct gsi_buf rewritten;
    bool is_rewritten;
    struct gsi_buf text;
};

static void add_projected(struct gsi_census *census, struct gsi_census_key *key, const char *name)
{
    size_t slot = gsi_skimmer_watch(census->skimmer, name);
    for (size_t i = 0; i < key->projected_count; i++)
        if (key->projected[i].slot == slot)
            return;
    key->projected = gsi_realloc(key->projected, key->projected_count + 1, sizeof *key->projected);
    key->projected[key->projected_count++] = (struct gsi_census_member){slot, (uint32_t)strlen(name)};
}

static void watch_projection(struct gsi_census *census, struct gsi_census_key *key)
{
    const struct gsi_index *index = key->index;
    for (size_t i = 0; i < census->table->key.count; i++)
        add_projected(census, key, census->table->key.parts[i].name);
    for (size_t i = 0; i < index->key.count; i++)
        add_projected(census, key, index->key.parts[i].name);
    for (size_t i = 0; i < json_array_size(index->included); i++)
        add_projected(census, key, json_string_value(json_array_get(index->included, i)));
}

static void watch_key(struct gsi_census *census, struct gsi_census_key *key,
                      const struct gsi_key_schema *schema)
{
    key->key = gsi_key_watch(census->skimmer, schema);
    key->partition = *schema;
    key->partition.count = schema->hash_count;
    for (size_t i = 0; i < schema->count; i++) {
        const struct gsi_key_part *part = &schema->parts[i];
        if (!gsi_census_attribute(census, part->name))
            census->attributes[census->attribute_count++] = (struct gsi_census_attribute){
                .name = part->name, .slot = key->key.slots[i], .open = !part->type};
    }
}

struct gsi_census *gsi_census_new(const struct gsi_table *source, const struct gsi_table *result,
                                  const struct gsi_derivation *derivation, bool overwrite)
{
    struct gsi_census *census = gsi_alloc(1, sizeof *census);
    struct gsi_census_work *work = census->work = gsi_alloc(1, sizeof *work);
    const struct gsi_table *table = census->table = gsi_table_copy(result);
    census->skimmer = gsi_skimmer_new(false);
    census->indexes = gsi_alloc(table->indexes.count + 1, sizeof *census->indexes);
    census->attributes =
        gsi_alloc((table->indexes.count + 1) * GSI_KEY_MAX_PARTS, sizeof *census->attributes);

    work->source_schema = source->key;
    work->source_key = gsi_key_watch(census->skimmer, &work->source_schema);
    work->names = json_object();
    census->rule_count = gsi_derivation_count(derivation);
    census->rules = gsi_alloc(census->rule_count + 1, sizeof *census->rules);
    for (size_t i = 0; i < census->rule_count; i++)
        census->rules[i].slot = gsi_skimmer_watch(census->skimmer, gsi_derivation_attribute(derivation, i));
    if (census->rule_count)
        work->deriver = gsi_deriver_new(derivation, census->skimmer, overwrite);

    census->primary.is_new = !gsi_key_schema_equal(&source->key, &table->key);
    watch_key(census, &census->primary, &table->key);
    for (size_t i = 0; i < table->indexes.count; i++) {
        struct gsi_census_key *key = &census->indexes[i];
        key->index = &table->indexes.at[i];
        key->is_new = !*key->index->status;
        work->new_lsi |= key->is_new && key->index->local;
        watch_key(census, key, &key->index->key);
        if (key->index->projection != GSI_PROJECT_ALL)
            watch_projection(census, key);
    }
    return census;
}

static void free_key(struct gsi_census_key *key)
{
    gsi_tally_free(&key->invalid);
    gsi_frequent_free(&key->busiest);
    free(key->projected);
}

void gsi_census_free(struct gsi_census *census)
{
    if (!census)
        return;
    struct gsi_census_work *work = census->work;
    gsi_deriver_free(work->deriver);
    json_decref(work->names);
    gsi_buf_free(&work->identity);
    gsi_buf_free(&work->rewritten);
    gsi_buf_free(&work->text);
    free(work);
    free_key(&census->primary);
    for (size_t i = 0; i < census->table->indexes.count; i++)
        free_key(&census->indexes[i]);
    gsi_tally_free(&census->different);
    gsi_tally_free(&census->oversized);
    gsi_tally_free(&census->collisions);
    gsi_skimmer_free(census->skimmer);
    gsi_table_free(census->table);
    free(census->indexes);
    free(census->attributes);
    free(census->rules);
    free(census);
}

static struct gsi_span identify(struct gsi_census_work *work, const struct gsi_item *item)
{
    if (!work->identity.size)
        gsi_key_json(&work->source_key, item, &work->identity);
    return gsi_buf_span(&work->identity);
}

static bool seeks_names(const struct gsi_census *census)
{
    if (census->items > NAMING_ITEMS)
        return false;
    bool seeks = !census->primary.eligible || (census->work->deriver && !census->rewritten);
    for (size_t i = 0; i < census->rule_count; i++)
        seeks |= !census->rules[i].held_after;
    for (size_t i = 0; i < census->table->indexes.count; i++)
        seeks |= census->indexes[i].is_new && !census->indexes[i].eligible;
    return seeks;
}

static void gather_name(void *names, struct gsi_span name)
{
    if (json_object_size(names) < MAX_NAMES && name.size < GSI_NAME_BYTES)
        json_object_setn_new(names, name.data, name.size, json_null());
}

static void count_before_derivation(struct gsi_census *census, const struct gsi_item *item)
{
    for (size_t i = 0; i < census->rule_count; i++)
        census->rules[i].held_before += item->values[census->rules[i].slot].type != GSI_TYPE_NONE;
    for (size_t i = 0; i < census->table->indexes.count; i++) {
        struct gsi_census_key *key = &census->indexes[i];
        if (!key->is_new && !key->was_used)
            key->was_used = gsi_key_check(&key->key, item, NULL) == GSI_KEY_VALID;
    }
}

/* The item as the derivation leaves it. */
static struct gsi_item derive(struct gsi_census *census, const struct gsi_item *item)
{
    struct gsi_census_work *work = census->work;
    struct gsi_item result = *item;
    work->is_rewritten = false;
    if (!work->deriver || !gsi_deriver_matches(work->deriver, item))
        return result;
    census->matched++;
    count_before_derivation(census, item);
    unsigned need = gsi_deriver_judge(work->deriver, item);
    if (need & GSI_DERIVE_DIFFERENT)
        gsi_tally_add(&census->different, identify(work, item), NULL);
    work->rewritten.size = 0;
    work->is_rewritten = need && gsi_deriver_rewrite(work->deriver, item, &work->rewritten) &&
                         gsi_skim_text(census->skimmer, gsi_buf_span(&work->rewritten), &result);
    census->rewritten += work->is_rewritten;
    for (size_t i = 0; i < census->rule_count; i++)
        census->rules[i].held_after += result.values[census->rules[i].slot].type != GSI_TYPE_NONE;
    return result;
}

static void settle_type(struct gsi_key_schema *key, const char *attribute, enum gsi_type type)
{
    for (size_t i = 0; i < key->count; i++)
        if (strcmp(key->parts[i].name, attribute) == 0)
            key->parts[i].type = type;
}

static void count_attribute(struct gsi_census *census, struct gsi_census_attribute *attribute,
                            const struct gsi_item *item)
{
    enum gsi_type type = item->values[attribute->slot].type;
    attribute->items[type]++;
    if (attribute->open && gsi_type_is_scalar(type)) {
        attribute->open = false;
        settle_type(&census->table->key, attribute->name, type);
        for (size_t i = 0; i < census->table->indexes.count; i++)
            settle_type(&census->table->indexes.at[i].key, attribute->name, type);
    }
}

static void count_invalid(struct gsi_census_work *work, struct gsi_census_key *key,
                          const struct gsi_item *item)
{
    if (!gsi_tally_names_next(&key->invalid)) {
        key->invalid.count++;
        return;
    }
    work->text.size = 0;
    gsi_key_explain(&key->key, item, &work->text);
    gsi_tally_add(&key->invalid, identify(work, item), gsi_buf_text(&work->text));
}

static void count_partition(struct gsi_census_key *key, const struct gsi_item *item)
{
    struct gsi_candidate *candidate = gsi_frequent_add(&key->busiest, gsi_key_partition_id(&key->key, item));
    if (candidate && candidate->hits == LABEL_HITS) {
        struct gsi_key partition = key->key;
        partition.schema = &key->partition;
        gsi_key_json(&partition, item, &candidate->label);
    }
}

static uint32_t entry_size(const struct gsi_census_key *key, const struct gsi_item *item)
{
    if (!key->projected)
        return item->size;
    uint32_t size = 0;
    for (size_t i = 0; i < key->projected_count; i++) {
        const struct gsi_value *value = &item->values[key->projected[i].slot];
        if (value->type)
            size += key->projected[i].name_bytes + value->size;
    }
    return size;
}

/* The size of the item's entry under this key; 0 if it has none. */
static uint32_t count_key(struct gsi_census_work *work, struct gsi_census_key *key,
                          const struct gsi_item *item)
{
    enum gsi_key_verdict verdict = gsi_key_check(&key->key, item, NULL);
    if (verdict == GSI_KEY_ABSENT && key->index) {
        key->sparse++;
        return 0;
    }
    if (verdict != GSI_KEY_VALID) {
        count_invalid(work, key, item);
        return 0;
    }
    uint32_t size = entry_size(key, item);
    key->eligible++;
    key->bytes += size;
    key->write_units += gsi_write_units(size);
    if (work->is_rewritten)
        key->rewritten_units += gsi_write_units(size);
    if (key->is_new && !(key->index && key->index->local))
        count_partition(key, item);
    return size;
}

static void count_oversized(struct gsi_census *census, const struct gsi_item *item, uint64_t size)
{
    struct gsi_census_work *work = census->work;
    work->text.size = 0;
    gsi_buf_printf(&work->text, "%llu bytes%s", (unsigned long long)size,
                   size > item->size ? " with its LSI entries" : "");
    gsi_tally_add(&census->oversized, identify(work, item), gsi_buf_text(&work->text));
}

/* The payload is the old key, a NUL, which JSON text never holds, and the new key. */
static void spill_key(struct gsi_census *census, const struct gsi_item *item, struct gsi_spill *keys)
{
    struct gsi_buf *payload = &census->work->text;
    payload->size = 0;
    gsi_buf_add_span(payload, identify(census->work, item));
    gsi_buf_add(payload, "", 1);
    gsi_key_json(&census->primary.key, item, payload);
    gsi_spill_add(keys, gsi_key_id(&census->primary.key, item), gsi_buf_span(payload));
}

void gsi_census_add(struct gsi_census *census, const struct gsi_item *item, struct gsi_spill *keys)
{
    struct gsi_census_work *work = census->work;
    census->items++;
    census->bytes += item->size;
    work->identity.size = 0;
    if (seeks_names(census))
        gsi_item_names(item, gather_name, work->names);

    struct gsi_item result = derive(census, item);
    for (size_t i = 0; i < census->attribute_count; i++)
        count_attribute(census, &census->attributes[i], &result);
    if (count_key(work, &census->primary, &result) && keys)
        spill_key(census, &result, keys);

    uint64_t size = result.size;
    for (size_t i = 0; i < census->table->indexes.count; i++) {
        uint32_t entry = count_key(work, &census->indexes[i], &result);
        if (census->indexes[i].index->local)
            size += entry;
    }
    if (size > GSI_ITEM_MAX_BYTES && (work->is_rewritten || work->new_lsi))
        count_oversized(census, &result, size);
}

void gsi_census_add_group(struct gsi_census *census, const struct gsi_spill_group *group)
{
    enum { NAMED_IN_GROUP = 4 }; /* so that one large group does not crowd out the others */
    if (group->count < 2)
        return;
    uint64_t total = census->collisions.count + group->count - 1;
    struct gsi_buf *reason = &census->work->text;
    for (size_t i = 0; i < GSI_MIN(group->count, NAMED_IN_GROUP); i++) {
        if (!gsi_tally_names_next(&census->collisions))
            break;
        struct gsi_span payload = group->payloads[i];
        struct gsi_span old_key = gsi_span_of(payload.data);
        reason->size = 0;
        gsi_buf_printf(reason, "one of %llu items with the new key ", (unsigned long long)group->count);
        gsi_buf_add(reason, payload.data + old_key.size + 1, payload.size - old_key.size - 1);
        gsi_tally_add(&census->collisions, old_key, gsi_buf_text(reason));
    }
    census->collisions.count = total;
}

const struct gsi_census_key *gsi_census_index(const struct gsi_census *census, const char *name)
{
    const struct gsi_index *index = gsi_index_find(&census->table->indexes, name);
    return index ? &census->indexes[index - census->table->indexes.at] : NULL;
}

const struct gsi_census_attribute *gsi_census_attribute(const struct gsi_census *census, const char *name)
{
    for (size_t i = 0; i < census->attribute_count; i++)
        if (strcmp(census->attributes[i].name, name) == 0)
            return &census->attributes[i];
    return NULL;
}

const char *gsi_census_nearest(const struct gsi_census *census, const char *name)
{
    struct gsi_nearest nearest = {.typed = name};
    if (json_object_get(census->work->names, name))
        return name;
    const char *seen;
    const json_t *unused;
    json_object_foreach (census->work->names, seen, unused)
        gsi_nearest_offer(&nearest, seen);
    return nearest.name;
}
