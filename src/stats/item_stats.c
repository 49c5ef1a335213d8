#include "stats/item_stats.h"

#include "base/nearest.h"
#include "item/signature.h"

/* Bounds on the search for a misspelt name: some tables use data as attribute names. */
enum { NAMING_ITEMS = 20000, MAX_NAMES = 2000 };

/* A partition key gets an example item only once it has shown up this often. */
enum { LABEL_HITS = 8 };

struct gsi_item_stats_member {
    size_t slot;
    uint32_t name_bytes;
};

struct gsi_item_stats_scratch {
    struct gsi_key_schema source_schema;
    struct gsi_key source_key;
    const struct gsi_derivation *derivation;
    struct gsi_deriver *deriver;
    bool changes_key;
    bool new_lsi;
    struct gsi_signature signature;
    size_t legacy_slot;
    json_t *names;   /* a set */
    uint64_t items;  /* in this run */
    uint64_t groups; /* of items that collide */

    /* For the current item. */
    struct gsi_buf source_key_json; /* empty until needed */
    struct gsi_buf rewritten;
    bool is_rewritten;
    struct gsi_buf text;
};

static void add_projected(struct gsi_item_stats *stats, struct gsi_item_stats_key *key, const char *name)
{
    size_t slot = gsi_skimmer_watch(stats->skimmer, name);
    for (size_t i = 0; i < key->projected_count; i++)
        if (key->projected[i].slot == slot)
            return;
    key->projected = gsi_realloc(key->projected, key->projected_count + 1, sizeof *key->projected);
    key->projected[key->projected_count++] = (struct gsi_item_stats_member){slot, (uint32_t)strlen(name)};
}

static void watch_projection(struct gsi_item_stats *stats, struct gsi_item_stats_key *key)
{
    const struct gsi_index *index = key->index;
    for (size_t i = 0; i < stats->table->key.count; i++)
        add_projected(stats, key, stats->table->key.parts[i].name);
    for (size_t i = 0; i < index->key.count; i++)
        add_projected(stats, key, index->key.parts[i].name);
    for (size_t i = 0; i < json_array_size(index->included); i++)
        add_projected(stats, key, json_string_value(json_array_get(index->included, i)));
}

static void watch_key(struct gsi_item_stats *stats, struct gsi_item_stats_key *key,
                      const struct gsi_key_schema *schema)
{
    key->key = gsi_key_watch(stats->skimmer, schema);
    key->gets_new_values = key->is_new || gsi_derivation_changes_key(stats->scratch->derivation, schema);
    key->has_source_partitions =
        schema->hash_count == 1 &&
        strcmp(schema->parts[0].name, stats->scratch->source_schema.parts[0].name) == 0;
    for (size_t i = 0; i < schema->count; i++) {
        const struct gsi_key_part *part = &schema->parts[i];
        if (!gsi_item_stats_attribute(stats, part->name))
            stats->attributes[stats->attribute_count++] = (struct gsi_item_stats_attribute){
                .name = part->name, .slot = key->key.slots[i], .open = !part->type};
    }
}

struct gsi_item_stats *gsi_item_stats_new(const struct gsi_table *source, const struct gsi_table *result,
                                          const struct gsi_derivation *derivation, bool overwrite)
{
    struct gsi_item_stats *stats = gsi_alloc(1, sizeof *stats);
    struct gsi_item_stats_scratch *scratch = stats->scratch = gsi_alloc(1, sizeof *scratch);
    const struct gsi_table *table = stats->table = gsi_table_copy(result);
    stats->skimmer = gsi_skimmer_new(false);
    stats->indexes = gsi_alloc(table->indexes.count + 1, sizeof *stats->indexes);
    stats->attributes = gsi_alloc((table->indexes.count + 1) * GSI_KEY_MAX_PARTS, sizeof *stats->attributes);

    scratch->source_schema = source->key;
    scratch->source_key = gsi_key_watch(stats->skimmer, &scratch->source_schema);
    scratch->names = json_object();
    scratch->signature = gsi_signature_watch(stats->skimmer);
    scratch->legacy_slot = gsi_skimmer_watch(stats->skimmer, "aws:rep:updateregion");
    stats->rule_count = gsi_derivation_count(derivation);
    stats->rules = gsi_rule_stats_new(derivation, stats->skimmer);
    if (stats->rule_count) {
        scratch->derivation = derivation;
        scratch->deriver = gsi_deriver_new(derivation, stats->skimmer, overwrite);
        scratch->changes_key = gsi_derivation_changes_key(derivation, &source->key);
        gsi_deriver_keep_key(scratch->deriver, &source->key, &table->key);
    }

    stats->primary.is_new = !gsi_key_schema_equal(&source->key, &table->key);
    watch_key(stats, &stats->primary, &table->key);
    for (size_t i = 0; i < table->indexes.count; i++) {
        struct gsi_item_stats_key *key = &stats->indexes[i];
        key->index = &table->indexes.at[i];
        key->is_new = !*key->index->status;
        scratch->new_lsi |= key->is_new && key->index->local;
        watch_key(stats, key, &key->index->key);
        if (key->index->projection != GSI_PROJECT_ALL)
            watch_projection(stats, key);
    }
    return stats;
}

void gsi_item_stats_preview(struct gsi_item_stats *stats, size_t count)
{
    stats->preview = gsi_preview_new(count, stats->scratch->derivation, stats->skimmer);
    if (stats->primary.is_new)
        gsi_preview_show_key(stats->preview, &stats->primary.key);
    for (size_t i = 0; i < stats->table->indexes.count; i++)
        if (stats->indexes[i].is_new)
            gsi_preview_show_key(stats->preview, &stats->indexes[i].key);
}

static void free_key(struct gsi_item_stats_key *key)
{
    gsi_problem_list_free(&key->invalid);
    gsi_heavy_hitters_free(&key->busiest);
    gsi_key_census_free(&key->census);
    free(key->projected);
}

void gsi_item_stats_free(struct gsi_item_stats *stats)
{
    if (!stats)
        return;
    struct gsi_item_stats_scratch *scratch = stats->scratch;
    gsi_deriver_free(scratch->deriver);
    json_decref(scratch->names);
    gsi_buf_free(&scratch->source_key_json);
    gsi_buf_free(&scratch->rewritten);
    gsi_buf_free(&scratch->text);
    free(scratch);
    gsi_heavy_hitters_free(&stats->source_partitions);
    free_key(&stats->primary);
    for (size_t i = 0; i < stats->table->indexes.count; i++)
        free_key(&stats->indexes[i]);
    gsi_problem_list_free(&stats->different);
    gsi_problem_list_free(&stats->unfit);
    gsi_problem_list_free(&stats->conflicts);
    gsi_preview_free(stats->preview);
    gsi_problem_list_free(&stats->oversized);
    gsi_problem_list_free(&stats->collisions);
    gsi_problem_list_free(&stats->signed_items);
    gsi_skimmer_free(stats->skimmer);
    gsi_table_free(stats->table);
    free(stats->indexes);
    free(stats->attributes);
    free(stats->rules);
    free(stats);
}

static struct gsi_span source_key_of(struct gsi_item_stats_scratch *scratch, const struct gsi_item *item)
{
    if (!scratch->source_key_json.size)
        gsi_key_json(&scratch->source_key, item, &scratch->source_key_json);
    return gsi_buf_span(&scratch->source_key_json);
}

static bool needs_names(const struct gsi_item_stats *stats)
{
    if (stats->scratch->items > NAMING_ITEMS)
        return false;
    bool needs = !stats->primary.eligible || (stats->scratch->deriver && !stats->rewritten);
    for (size_t i = 0; i < stats->rule_count; i++)
        needs |= !stats->rules[i].supplied;
    for (size_t i = 0; i < stats->table->indexes.count; i++)
        needs |= stats->indexes[i].is_new && !stats->indexes[i].eligible;
    return needs;
}

static void gather_name(void *names, struct gsi_span name)
{
    if (json_object_size(names) < MAX_NAMES && name.size < GSI_NAME_BYTES)
        json_object_setn_new(names, name.data, name.size, json_null());
}

static void count_used_indexes(struct gsi_item_stats *stats, const struct gsi_item *item)
{
    for (size_t i = 0; i < stats->table->indexes.count; i++) {
        struct gsi_item_stats_key *key = &stats->indexes[i];
        if (!key->is_new && !key->was_used)
            key->was_used = gsi_key_check(&key->key, item, NULL) == GSI_KEY_VALID;
    }
}

/* Returns why the item has a problem with the rules, or NULL. */
static const char *count_need(struct gsi_item_stats *stats, const struct gsi_item *item, unsigned need)
{
    struct gsi_item_stats_scratch *scratch = stats->scratch;
    if (need & GSI_DERIVE_DIFFERENT)
        gsi_problem_list_add(&stats->different, stats->spool, source_key_of(scratch, item), NULL);
    if (!(need & (GSI_DERIVE_UNFIT | GSI_DERIVE_CONFLICT)))
        return NULL;
    const char *reason = gsi_deriver_reason(scratch->deriver);
    gsi_problem_list_add(need == GSI_DERIVE_UNFIT ? &stats->unfit : &stats->conflicts, stats->spool,
                         source_key_of(scratch, item), reason);
    return reason;
}

/* Replaces the item by what the derivation makes of it. False if the rules cannot be applied to it. */
static bool derive(struct gsi_item_stats *stats, struct gsi_item *item)
{
    struct gsi_item_stats_scratch *scratch = stats->scratch;
    struct gsi_deriver *deriver = scratch->deriver;
    unsigned need = deriver ? gsi_deriver_judge(deriver, item) : 0;
    scratch->is_rewritten = false;
    if (deriver && !gsi_rule_stats_add(stats->rules, stats->rule_count, deriver, item))
        return true;
    if (deriver)
        count_used_indexes(stats, item);
    const char *problem = count_need(stats, item, need);
    bool is_previewed = gsi_preview_begin(stats->preview, deriver, item);
    if (scratch->changes_key)
        source_key_of(scratch, item); /* while the item still has it */
    scratch->rewritten.size = 0;
    scratch->is_rewritten = need && gsi_deriver_rewrite(deriver, item, &scratch->rewritten) &&
                            gsi_skim_text(stats->skimmer, gsi_buf_span(&scratch->rewritten), item);
    stats->rewritten += scratch->is_rewritten;
    gsi_rule_stats_add_result(stats->rules, stats->rule_count, deriver, item);
    if (is_previewed)
        gsi_preview_end(stats->preview, source_key_of(scratch, item), item, problem);
    return !problem;
}

static void settle_type(struct gsi_key_schema *key, const char *attribute, enum gsi_type type)
{
    for (size_t i = 0; i < key->count; i++)
        if (strcmp(key->parts[i].name, attribute) == 0)
            key->parts[i].type = type;
}

void gsi_item_stats_settle(struct gsi_item_stats *stats, struct gsi_item_stats_attribute *attribute,
                           enum gsi_type type)
{
    if (attribute->open && gsi_type_is_scalar(type)) {
        attribute->open = false;
        attribute->settled = type;
        settle_type(&stats->table->key, attribute->name, type);
        for (size_t i = 0; i < stats->table->indexes.count; i++)
            settle_type(&stats->table->indexes.at[i].key, attribute->name, type);
    }
}

static void count_attribute(struct gsi_item_stats *stats, struct gsi_item_stats_attribute *attribute,
                            enum gsi_type type)
{
    attribute->items[type]++;
    gsi_item_stats_settle(stats, attribute, type);
}

static void count_invalid(struct gsi_item_stats *stats, struct gsi_item_stats_key *key,
                          const struct gsi_item *item)
{
    struct gsi_item_stats_scratch *scratch = stats->scratch;
    if (!gsi_problem_list_wants_key(&key->invalid, stats->spool)) {
        key->invalid.count++;
        return;
    }
    scratch->text.size = 0;
    gsi_key_explain(&key->key, item, &scratch->text);
    gsi_problem_list_add(&key->invalid, stats->spool, source_key_of(scratch, item),
                         gsi_buf_text(&scratch->text));
}

/* The partition key's value may be private, so an item that has it is named instead. */
static void count_partition(struct gsi_item_stats_scratch *scratch, struct gsi_item_stats_key *key,
                            const struct gsi_item *item)
{
    struct gsi_heavy_hitter *candidate =
        gsi_heavy_hitters_add(&key->busiest, gsi_key_partition_id(&key->key, item));
    if (candidate && candidate->hits >= LABEL_HITS && !candidate->label.size)
        gsi_buf_add_span(&candidate->label, source_key_of(scratch, item));
}

static uint32_t entry_size(const struct gsi_item_stats_key *key, const struct gsi_item *item)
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
static uint32_t count_key(struct gsi_item_stats *stats, struct gsi_item_stats_key *key,
                          const struct gsi_item *item)
{
    struct gsi_item_stats_scratch *scratch = stats->scratch;
    enum gsi_key_verdict verdict = gsi_key_check(&key->key, item, NULL);
    if (verdict == GSI_KEY_ABSENT && key->index) {
        key->sparse++;
        return 0;
    }
    if (verdict != GSI_KEY_VALID) {
        count_invalid(stats, key, item);
        return 0;
    }
    uint32_t size = entry_size(key, item);
    key->eligible++;
    key->bytes += size;
    key->write_units += gsi_write_units(size);
    if (scratch->is_rewritten)
        key->rewritten_units += gsi_write_units(size);
    if ((key->gets_new_values || !key->has_source_partitions) && !(key->index && key->index->local))
        count_partition(scratch, key, item);
    if (key->gets_new_values)
        gsi_key_census_add(&key->census, &key->key, item,
                           gsi_key_census_has_room(&key->census) ? source_key_of(scratch, item)
                                                                 : (struct gsi_span){0});
    return size;
}

static void count_oversized(struct gsi_item_stats *stats, const struct gsi_item *item, uint64_t size)
{
    struct gsi_item_stats_scratch *scratch = stats->scratch;
    scratch->text.size = 0;
    gsi_buf_printf(&scratch->text, "%llu bytes%s", (unsigned long long)size,
                   size > item->size ? " with its LSI entries" : "");
    gsi_problem_list_add(&stats->oversized, stats->spool, source_key_of(scratch, item),
                         gsi_buf_text(&scratch->text));
}

static void count_marks(struct gsi_item_stats *stats, const struct gsi_item *item)
{
    struct gsi_item_stats_scratch *scratch = stats->scratch;
    if (gsi_item_is_signed(&scratch->signature, item))
        gsi_problem_list_add(&stats->signed_items, stats->spool, source_key_of(scratch, item), NULL);
    stats->legacy_replicated += item->values[scratch->legacy_slot].type != GSI_TYPE_NONE;
}

void gsi_item_stats_add(struct gsi_item_stats *stats, const struct gsi_item *item, struct gsi_spill *keys)
{
    struct gsi_item_stats_scratch *scratch = stats->scratch;
    stats->items++;
    scratch->items++;
    stats->bytes += item->size;
    stats->json_bytes += item->json.size;
    stats->write_units += gsi_write_units(item->size);
    gsi_heavy_hitters_add(&stats->source_partitions, gsi_key_partition_id(&scratch->source_key, item));
    scratch->source_key_json.size = 0;
    if (needs_names(stats))
        gsi_item_names(item, gather_name, scratch->names);
    count_marks(stats, item);

    struct gsi_item result = *item;
    bool is_fit = derive(stats, &result);
    for (size_t i = 0; i < stats->attribute_count; i++)
        count_attribute(stats, &stats->attributes[i],
                        is_fit ? result.values[stats->attributes[i].slot].type : GSI_TYPE_NONE);
    if (!is_fit)
        return;
    if (count_key(stats, &stats->primary, &result) && keys)
        gsi_spill_add(keys, gsi_key_id(&stats->primary.key, &result), source_key_of(scratch, &result));

    uint64_t size = result.size;
    for (size_t i = 0; i < stats->table->indexes.count; i++) {
        uint32_t entry = count_key(stats, &stats->indexes[i], &result);
        if (stats->indexes[i].index->local)
            size += entry;
    }
    if (size > GSI_ITEM_MAX_BYTES && (scratch->is_rewritten || scratch->new_lsi))
        count_oversized(stats, &result, size);
}

void gsi_item_stats_add_group(struct gsi_item_stats *stats, const struct gsi_spill_group *group)
{
    enum { NAMED_IN_GROUP = 4 }; /* so that one large group does not crowd out the others */
    if (group->count < 2)
        return;
    uint64_t total = stats->collisions.count + group->count - 1;
    struct gsi_buf *reason = &stats->scratch->text;
    reason->size = 0;
    gsi_buf_printf(reason, "one of %llu items with the same new key (group %llu)",
                   (unsigned long long)group->count, (unsigned long long)++stats->scratch->groups);
    for (size_t i = 0; i < group->kept; i++)
        (i < NAMED_IN_GROUP ? gsi_problem_list_add : gsi_problem_list_add_unnamed)(
            &stats->collisions, stats->spool, gsi_spill_payload(group, i), gsi_buf_text(reason));
    stats->collisions.count = total;
}

const struct gsi_item_stats_key *gsi_item_stats_index(const struct gsi_item_stats *stats, const char *name)
{
    const struct gsi_index *index = gsi_index_find(&stats->table->indexes, name);
    return index ? &stats->indexes[index - stats->table->indexes.at] : NULL;
}

const struct gsi_item_stats_attribute *gsi_item_stats_attribute(const struct gsi_item_stats *stats,
                                                                const char *name)
{
    for (size_t i = 0; i < stats->attribute_count; i++)
        if (strcmp(stats->attributes[i].name, name) == 0)
            return &stats->attributes[i];
    return NULL;
}

const char *gsi_item_stats_nearest(const struct gsi_item_stats *stats, const char *name)
{
    struct gsi_nearest nearest = {.typed = name};
    if (json_object_get(stats->scratch->names, name))
        return name;
    const char *seen;
    const json_t *unused;
    json_object_foreach (stats->scratch->names, seen, unused)
        gsi_nearest_offer(&nearest, seen);
    return nearest.name;
}
