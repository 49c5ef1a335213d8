#include "stats/preview.h"

/* A renamed attribute may be as large as an item. */
enum { MAX_BYTES = 4 * 1024 * 1024 };

struct shown {
    const char *name;
    size_t slot;
    bool concerns_item; /* the current one */
    bool was_held;
};

struct gsi_preview {
    size_t count;
    const struct gsi_derivation *derivation;
    struct shown *shown; /* one for each rule, or else for each part of a key */
    size_t shown_count;
    json_t *groups; /* an array of items for each */
    json_t *group;  /* the current item's */
    size_t bytes;
};

static void show(struct gsi_preview *preview, const char *name, size_t slot)
{
    preview->shown = gsi_realloc(preview->shown, preview->shown_count + 1, sizeof *preview->shown);
    preview->shown[preview->shown_count++] = (struct shown){name, slot, true};
}

struct gsi_preview *gsi_preview_new(size_t count, const struct gsi_derivation *derivation,
                                    struct gsi_skimmer *skimmer)
{
    struct gsi_preview *preview = gsi_alloc(1, sizeof *preview);
    *preview = (struct gsi_preview){count, derivation, .groups = json_array()};
    const struct gsi_term *rule;
    for (size_t i = 0; (rule = gsi_derivation_rule(derivation, i)); i++)
        show(preview, rule->attribute, gsi_skimmer_watch(skimmer, rule->attribute));
    for (size_t i = 0; i < gsi_derivation_group_count(derivation); i++)
        json_array_append_new(preview->groups, json_array());
    return preview;
}

void gsi_preview_free(struct gsi_preview *preview)
{
    if (!preview)
        return;
    json_decref(preview->groups);
    free(preview->shown);
    free(preview);
}

void gsi_preview_show_key(struct gsi_preview *preview, const struct gsi_key *key)
{
    for (size_t i = 0; i < key->schema->count && !preview->derivation; i++)
        show(preview, key->schema->parts[i].name, key->slots[i]);
}

bool gsi_preview_begin(struct gsi_preview *preview, const struct gsi_deriver *deriver,
                       const struct gsi_item *item)
{
    if (!preview || preview->bytes > MAX_BYTES)
        return false;
    size_t group = 0;
    for (size_t i = 0; deriver && i < preview->shown_count; i++) {
        struct shown *shown = &preview->shown[i];
        shown->concerns_item = gsi_deriver_sight(deriver, i) != 0;
        shown->was_held = item->values[shown->slot].type != GSI_TYPE_NONE;
        if (shown->concerns_item)
            group = GSI_MAX(group, gsi_derivation_rule(preview->derivation, i)->group);
    }
    preview->group = json_array_get(preview->groups, group);
    return json_array_size(preview->group) < preview->count;
}

void gsi_preview_end(struct gsi_preview *preview, struct gsi_span source_key, const struct gsi_item *result,
                     const char *problem)
{
    json_t *values = json_object();
    preview->bytes += source_key.size;
    for (size_t i = 0; i < preview->shown_count; i++) {
        const struct shown *shown = &preview->shown[i];
        const struct gsi_value *value = &result->values[shown->slot];
        if (!shown->concerns_item || !(value->type || shown->was_held))
            continue;
        json_object_set_new(values, shown->name, value->type ? gsi_json_parse(value->json) : json_null());
        preview->bytes += value->json.size;
    }
    json_array_append_new(preview->group,
                          json_pack("{s:o,s:o,s:o*}", "key", gsi_json_parse(source_key), "values", values,
                                    "problem", problem ? gsi_json_format("%s", problem) : NULL));
}

json_t *gsi_preview_items(const struct gsi_preview *preview)
{
    json_t *items = json_array();
    for (size_t turn = 0; turn < preview->count; turn++)
        for (size_t i = 0; i < json_array_size(preview->groups) && json_array_size(items) < preview->count;
             i++)
            json_array_append(items, json_array_get(json_array_get(preview->groups, i), turn));
    return items;
}
