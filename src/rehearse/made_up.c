#include "rehearse/made_up.h"

#include "base/random.h"

enum { ATTEMPTS = 9999 }; /* a value has at most four digits */

struct maker {
    const struct gsi_table *source;
    const struct gsi_plan *plan;
    json_t *types;   /* by attribute: the name of its type */
    json_t *matches; /* by attribute: an array of the values that conditions ask of it */
    json_t *taken;   /* the keys of the items so far, as names */
    struct gsi_skimmer *skimmer;
    struct gsi_deriver *deriver;
};

static enum gsi_type key_type(const struct maker *maker, const char *attribute)
{
    const struct gsi_table *source = maker->source, *result = maker->plan->result;
    enum gsi_type type = gsi_attribute_type(&source->key, &source->indexes, attribute);
    return type ? type : gsi_attribute_type(&result->key, &result->indexes, attribute);
}

/* A derived attribute is the rules' to give. A key's type comes before `otherwise`. */
static void want(struct maker *maker, const char *attribute, enum gsi_type otherwise)
{
    enum gsi_type type = key_type(maker, attribute);
    if (!gsi_plan_derives(maker->plan, attribute) && !json_object_get(maker->types, attribute))
        json_object_set_new(maker->types, attribute,
                            json_string(gsi_type_name(type        ? type
                                                      : otherwise ? otherwise
                                                                  : GSI_TYPE_S)));
}

static void want_keys(struct maker *maker, const struct gsi_table *table)
{
    for (size_t i = 0; i <= table->indexes.count; i++) {
        const struct gsi_key_schema *key = i ? &table->indexes.at[i - 1].key : &table->key;
        for (size_t part = 0; part < key->count; part++)
            want(maker, key->parts[part].name, GSI_TYPE_S);
    }
}

static void want_inputs(struct maker *maker, const struct gsi_derivation *rules)
{
    const char *attribute;
    for (size_t rule = 0; rule < gsi_derivation_count(rules); rule++)
        if (gsi_derivation_keeps_type(rules, rule))
            want(maker, gsi_derivation_input(rules, rule, 0),
                 key_type(maker, gsi_derivation_attribute(rules, rule)));
    for (size_t rule = 0; rule < gsi_derivation_count(rules); rule++)
        for (size_t i = 0; (attribute = gsi_derivation_input(rules, rule, i)); i++)
            want(maker, attribute, GSI_TYPE_S);
    for (size_t i = 0; i < gsi_derivation_condition_count(rules); i++) {
        const char *text = gsi_derivation_condition_text(rules, i);
        attribute = gsi_derivation_condition_attribute(rules, i);
        want(maker, attribute, GSI_TYPE_S);
        json_array_append_new(gsi_json_array_in(maker->matches, attribute),
                              json_string(strchr(text, '=') + 1));
    }
}

/* A new string that meets the condition ATTR=`match`. Of the stars at its end, each two stand for one, and an
 * odd one makes it a prefix. */
static json_t *matching_text(const char *match, unsigned number)
{
    size_t length = strlen(match), stars = 0;
    while (stars < length && match[length - 1 - stars] == '*')
        stars++;
    int kept = (int)(length - (stars + 1) / 2);
    return stars % 2 ? gsi_json_format("%.*s%u", kept, match, number) : gsi_json_format("%.*s", kept, match);
}

/* Digits suit every type, and every filter of a template: four of them are base64 too. One item in eight is
 * left outside the conditions. */
static json_t *new_value(const struct maker *maker, const char *attribute, const char *type, unsigned number)
{
    const json_t *matches = json_object_get(maker->matches, attribute);
    const char *match =
        matches && number % 8
            ? json_string_value(json_array_get(matches, gsi_random() % json_array_size(matches)))
            : NULL;
    return json_pack("{s:o}", type,
                     match ? matching_text(match, number)
                           : gsi_json_format(*type == 'B' ? "%04u" : "%u", number));
}

static bool fits(struct maker *maker, const json_t *item, const struct gsi_table *table)
{
    struct gsi_buf text = {0};
    gsi_buf_add_json(&text, item);
    bool valid = true;
    for (size_t i = 0; valid && i <= table->indexes.count; i++) {
        struct gsi_key key = gsi_key_watch(maker->skimmer, i ? &table->indexes.at[i - 1].key : &table->key);
        struct gsi_item skimmed;
        valid = gsi_skim_text(maker->skimmer, gsi_buf_span(&text), &skimmed);
        enum gsi_key_verdict verdict = valid ? gsi_key_check(&key, &skimmed, NULL) : GSI_KEY_WRONG_TYPE;
        valid = verdict == GSI_KEY_VALID || (i && verdict == GSI_KEY_ABSENT);
    }
    gsi_buf_free(&text);
    return valid;
}

static json_t *new_derived(struct maker *maker, json_t *item)
{
    struct gsi_buf text = {0}, rewritten = {0};
    struct gsi_item skimmed;
    gsi_buf_add_json(&text, item);
    bool changes = maker->deriver && gsi_skim_text(maker->skimmer, gsi_buf_span(&text), &skimmed) &&
                   gsi_deriver_rewrite(maker->deriver, &skimmed, &rewritten);
    json_t *derived = changes ? gsi_json_parse(gsi_buf_span(&rewritten)) : json_incref(item);
    gsi_buf_free(&text);
    gsi_buf_free(&rewritten);
    return derived;
}

/* False if an earlier item has this key in that table. */
static bool take_key(struct maker *maker, const char *side, const json_t *item, const struct gsi_table *table)
{
    struct gsi_buf text = {0};
    json_t *key = gsi_made_up_key(item, &table->key);
    gsi_buf_add_text(&text, side);
    gsi_buf_add_json(&text, key);
    bool is_free = !json_object_get(maker->taken, gsi_buf_text(&text));
    json_object_set_new(maker->taken, gsi_buf_text(&text), json_true());
    json_decref(key);
    gsi_buf_free(&text);
    return is_free;
}

static void try_item(struct maker *maker, const char *token, unsigned number, struct gsi_made_up_items *items)
{
    json_t *before =
        json_pack("{s:{s:o}}", GSI_MADE_UP_MARK, "S", gsi_json_format("%s/%zu", token, items->count));
    const char *attribute;
    json_t *type;
    json_object_foreach (maker->types, attribute, type)
        json_object_set_new(before, attribute, new_value(maker, attribute, json_string_value(type), number));
    json_t *derived = new_derived(maker, before);
    const struct gsi_table *result = maker->plan->result;
    if (fits(maker, before, maker->source) && fits(maker, derived, result) &&
        take_key(maker, "source", before, maker->source) && take_key(maker, "result", derived, result)) {
        items->at[items->count++] = (struct gsi_made_up_item){before, derived};
    } else {
        json_decref(before);
        json_decref(derived);
    }
}

struct gsi_made_up_items gsi_made_up_items_make(const struct gsi_table *source, const struct gsi_plan *plan,
                                                const char *token, size_t most)
{
    struct maker maker = {source, plan, json_object(), json_object(), json_object(), gsi_skimmer_new(false)};
    if (plan->derivation)
        maker.deriver = gsi_deriver_new(plan->derivation, maker.skimmer, false);
    want_keys(&maker, source);
    want_keys(&maker, plan->result);
    want_inputs(&maker, plan->derivation);

    struct gsi_made_up_items items = {gsi_alloc(most, sizeof *items.at)};
    for (unsigned number = 1; number <= ATTEMPTS && items.count < most; number++)
        try_item(&maker, token, number, &items);
    gsi_deriver_free(maker.deriver);
    gsi_skimmer_free(maker.skimmer);
    json_decref(maker.types);
    json_decref(maker.matches);
    json_decref(maker.taken);
    return items;
}

void gsi_made_up_items_free(struct gsi_made_up_items *items)
{
    for (size_t i = 0; i < items->count; i++) {
        json_decref(items->at[i].before);
        json_decref(items->at[i].derived);
    }
    free(items->at);
    *items = (struct gsi_made_up_items){0};
}

size_t gsi_made_up_number(const json_t *item)
{
    const char *slash = strchr(gsi_json_text(item, GSI_MADE_UP_MARK ".S"), '/');
    return slash ? strtoul(slash + 1, NULL, 10) : SIZE_MAX;
}

json_t *gsi_made_up_key(const json_t *item, const struct gsi_key_schema *key)
{
    json_t *values = json_object();
    for (size_t i = 0; i < key->count; i++)
        json_object_set(values, key->parts[i].name, json_object_get(item, key->parts[i].name));
    return values;
}
