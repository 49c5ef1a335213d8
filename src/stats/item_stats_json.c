/* One walk over the members serves both directions, so the two cannot come to differ. */
#include "stats/item_stats_json.h"

#include "base/base64.h"

struct walk {
    bool loads;
    struct gsi_buf numbers;
    size_t number_at;
    json_t *others; /* an array */
    size_t other_at;
};

static void pass_number(struct walk *walk, uint64_t *number)
{
    if (walk->loads)
        memcpy(number, walk->numbers.data + walk->number_at++ * sizeof *number, sizeof *number);
    else
        gsi_buf_add(&walk->numbers, number, sizeof *number);
}

static void pass_numbers(struct walk *walk, uint64_t *const *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pass_number(walk, numbers[i]);
}

static void pass_list(struct walk *walk, struct gsi_problem_list *list)
{
    if (walk->loads)
        gsi_problem_list_load(list, json_array_get(walk->others, walk->other_at++));
    else
        json_array_append_new(walk->others, gsi_problem_list_save(list));
}

/* Only the busiest key's label is ever shown. */
static void pass_hitters(struct walk *walk, struct gsi_heavy_hitters *hitters)
{
    for (size_t i = 0; i < GSI_HEAVY_HITTER_SLOTS; i++)
        pass_numbers(walk,
                     (uint64_t *[]){&hitters->ids[i], &hitters->weights[i], &hitters->candidates[i].hits}, 3);
    struct gsi_buf *label = &hitters->candidates[gsi_heavy_hitters_top(hitters) - hitters->candidates].label;
    json_t *key =
        walk->loads ? json_array_get(walk->others, walk->other_at++) : gsi_json_parse(gsi_buf_span(label));
    if (!walk->loads)
        json_array_append_new(walk->others, key ? key : json_null());
    else if (json_is_object(key))
        gsi_buf_add_json(label, key);
}

static void pass_key(struct walk *walk, struct gsi_item_stats_key *key)
{
    uint64_t was_used = key->was_used;
    uint64_t *numbers[] = {&key->eligible,    &key->sparse,          &key->bytes,
                           &key->write_units, &key->rewritten_units, &was_used};
    pass_numbers(walk, numbers, GSI_COUNT(numbers));
    key->was_used = was_used;
    pass_list(walk, &key->invalid);
    pass_hitters(walk, &key->busiest);
}

static void pass_attribute(struct walk *walk, struct gsi_item_stats *stats,
                           struct gsi_item_stats_attribute *attribute)
{
    uint64_t settled = attribute->settled;
    pass_number(walk, &settled);
    if (walk->loads && settled <= GSI_TYPE_BS)
        gsi_item_stats_settle(stats, attribute, (enum gsi_type)settled);
    for (size_t i = 0; i < GSI_COUNT(attribute->items); i++)
        pass_number(walk, &attribute->items[i]);
}

static void pass_rule(struct walk *walk, struct gsi_rule_stats *rule)
{
    uint64_t *numbers[] = {&rule->selected,        &rule->held_before,  &rule->held_after,    &rule->supplied,
                           &rule->numbers_as_text, &rule->beyond_ascii, &rule->doubt_resolved};
    pass_numbers(walk, numbers, GSI_COUNT(numbers));
}

static void pass_all(struct walk *walk, struct gsi_item_stats *stats)
{
    uint64_t *numbers[] = {&stats->items,       &stats->bytes,     &stats->json_bytes,
                           &stats->write_units, &stats->rewritten, &stats->legacy_replicated};
    struct gsi_problem_list *lists[] = {&stats->different,    &stats->oversized, &stats->collisions,
                                        &stats->signed_items, &stats->unfit,     &stats->conflicts};
    pass_numbers(walk, numbers, GSI_COUNT(numbers));
    for (size_t i = 0; i < GSI_COUNT(lists); i++)
        pass_list(walk, lists[i]);
    pass_hitters(walk, &stats->source_partitions);
    pass_key(walk, &stats->primary);
    for (size_t i = 0; i < stats->table->indexes.count; i++)
        pass_key(walk, &stats->indexes[i]);
    for (size_t i = 0; i < stats->attribute_count; i++)
        pass_attribute(walk, stats, &stats->attributes[i]);
    for (size_t i = 0; i < stats->rule_count; i++)
        pass_rule(walk, &stats->rules[i]);
}

/* The indexes in their order, which is that of the numbers. */
static json_t *layout_of(const struct gsi_item_stats *stats)
{
    json_t *names = json_array();
    for (size_t i = 0; i < stats->table->indexes.count; i++)
        json_array_append_new(names, gsi_json_format("%s%s", stats->indexes[i].is_new ? "+" : "",
                                                     stats->table->indexes.at[i].name));
    return names;
}

json_t *gsi_item_stats_save(struct gsi_item_stats *stats)
{
    struct walk walk = {.others = json_array()};
    pass_all(&walk, stats);
    json_t *saved = json_pack("{s:o,s:o,s:o}", "indexes", layout_of(stats), "numbers",
                              gsi_u64_base64_save((const uint64_t *)(void *)walk.numbers.data,
                                                  walk.numbers.size / sizeof(uint64_t)),
                              "others", walk.others);
    gsi_buf_free(&walk.numbers);
    return saved;
}

bool gsi_item_stats_load(struct gsi_item_stats *stats, const json_t *saved)
{
    json_t *empty = gsi_item_stats_save(stats);
    size_t count = 0;
    uint64_t *numbers = gsi_u64_base64_load(json_object_get(saved, "numbers"), &count);
    bool fits = numbers && json_equal(json_object_get(empty, "indexes"), json_object_get(saved, "indexes")) &&
                strlen(gsi_json_text(empty, "numbers")) == strlen(gsi_json_text(saved, "numbers"));
    if (fits)
        pass_all(&(struct walk){true, {(char *)numbers}, .others = json_object_get(saved, "others")}, stats);
    free(numbers);
    json_decref(empty);
    return fits;
}
