#include "rehearse/made_up.h"

#include "item/deriver.h"
#include "item/rules.h"

enum {
    ATTEMPTS = 9999, /* a value has at most four digits */
    LONGEST_LIST = 100,
};

/* What the rules need of an input. It starts zeroed. */
struct need {
    enum gsi_type type;
    bool digits;
    bool letters;
    unsigned limit; /* its number stays below this, unless it is 0 */
};

struct maker {
    const struct gsi_table *source;
    const struct gsi_plan *plan;
    const struct gsi_derivation *rules;
    struct need needs[GSI_DERIVE_MAX_ATTRIBUTES]; /* by the place of an input's path */
    json_t *taken;                                /* the keys of the items so far, as names */
    struct gsi_skimmer *skimmer;
    struct gsi_deriver *deriver;
};

/* One item while it is being made. */
struct draft {
    json_t *item;
    unsigned number;
    size_t group; /* the rules of group 0 are for it too */
};

static enum gsi_type type_in(const struct gsi_table *table, const char *attribute)
{
    return gsi_attribute_type(&table->key, &table->indexes, attribute);
}

static void note_call(struct need *need, struct gsi_function_call call)
{
    static const unsigned limits[] = {0, 10, 100, 1000};
    need->digits |= call.function == GSI_FUNCTION_PAD || call.function == GSI_FUNCTION_NUMBER;
    need->letters |= call.function == GSI_FUNCTION_LOWER || call.function == GSI_FUNCTION_UPPER;
    if (call.function == GSI_FUNCTION_PAD && call.argument < GSI_COUNT(limits) &&
        (!need->limit || limits[call.argument] < need->limit))
        need->limit = limits[call.argument];
}

static void note_needs(struct maker *maker, const struct gsi_rule *rule)
{
    for (size_t i = 0; i < rule->template.input_count; i++) {
        const struct gsi_input *input = &rule->template.inputs[i];
        struct need *need = &maker->needs[input->path];
        for (size_t k = 0; k < input->call_count; k++)
            note_call(need, input->calls[k]);
        if (gsi_template_copies(&rule->template))
            need->type = type_in(maker->plan->result, rule->term.attribute);
        else if (!need->type && input->call_count && input->calls[0].function == GSI_FUNCTION_STRING)
            need->type = GSI_TYPE_N;
    }
}

/* The new table's keys say nothing of a value that the rules replace. */
static enum gsi_type type_of(const struct maker *maker, const char *attribute, enum gsi_type otherwise)
{
    enum gsi_type type = type_in(maker->source, attribute);
    if (!type && !gsi_derivation_changes(maker->rules, attribute))
        type = type_in(maker->plan->result, attribute);
    return type ? type : otherwise ? otherwise : GSI_TYPE_S;
}

/* Digits suit every type and every function: four of them are base64 too. */
static json_t *new_value(enum gsi_type type, struct need need, unsigned number)
{
    bool has_letters = type == GSI_TYPE_S && need.letters && !need.digits;
    return json_pack("{s:o}", gsi_type_name(type),
                     gsi_json_format(type == GSI_TYPE_B ? "%04u%s" : "%u%s",
                                     need.limit ? number % need.limit : number, has_letters ? "Az" : ""));
}

static void give(const struct maker *maker, struct draft *draft, const char *attribute, struct need need)
{
    if (!json_object_get(draft->item, attribute))
        json_object_set_new(draft->item, attribute,
                            new_value(type_of(maker, attribute, need.type), need, draft->number));
}

static bool is_for(const struct draft *draft, const struct gsi_term *term)
{
    return !term->group || term->group == draft->group;
}

static void meet_conditions(const struct maker *maker, struct draft *draft)
{
    for (size_t i = 0; maker->rules && i < maker->rules->condition_count; i++) {
        const struct gsi_condition *condition = &maker->rules->conditions[i];
        struct gsi_span value = gsi_buf_span(&condition->value);
        if (is_for(draft, &condition->term))
            json_object_set_new(
                draft->item, condition->term.attribute,
                json_pack("{s:o}", gsi_type_name(type_of(maker, condition->term.attribute, GSI_TYPE_S)),
                          gsi_json_format("%.*s%.0u", (int)value.size, value.size ? value.data : "",
                                          condition->prefix ? draft->number : 0)));
    }
}

/* The value at the step, which is an empty object until it is filled in. NULL if `holder` has another type.
 */
static json_t *descend(json_t *holder, const struct gsi_path_step *step)
{
    const char *type = step->member.size ? "M" : "L";
    if (!json_object_size(holder))
        json_object_set_new(holder, type, step->member.size ? json_object() : json_array());
    json_t *inside = json_object_get(holder, type);
    if (json_is_object(inside)) {
        if (!json_object_getn(inside, step->member.data, step->member.size))
            json_object_setn_new(inside, step->member.data, step->member.size, json_object());
        return json_object_getn(inside, step->member.data, step->member.size);
    }
    while (inside && json_array_size(inside) <= step->element)
        json_array_append_new(inside, json_pack("{s:b}", "NULL", true));
    json_t *element = json_array_get(inside, step->element);
    json_object_del(element, "NULL");
    return element;
}

/* Where a path cannot be built, an attribute of that very name stands in for it. */
static void give_input(const struct maker *maker, struct draft *draft, const struct gsi_input *input)
{
    const char *root = maker->rules->names.at[input->root];
    struct need need = maker->needs[input->path];
    bool is_nested = input->step_count && !type_in(maker->source, root);
    for (size_t i = 0; i < input->step_count; i++)
        is_nested &= input->steps[i].element < LONGEST_LIST;
    if (!is_nested) {
        give(maker, draft, maker->rules->names.at[input->path], need);
        return;
    }
    if (!json_object_get(draft->item, root))
        json_object_set_new(draft->item, root, json_object());
    json_t *value = json_object_get(draft->item, root);
    for (size_t i = 0; value && i < input->step_count; i++)
        value = descend(value, &input->steps[i]);
    if (value && !json_object_size(value))
        json_object_update_new(value, new_value(need.type ? need.type : GSI_TYPE_S, need, draft->number));
}

static bool is_derived(const struct maker *maker, const struct draft *draft, const char *attribute)
{
    const struct gsi_term *rule;
    for (size_t i = 0; (rule = gsi_derivation_rule(maker->rules, i)); i++)
        if (rule->kind == GSI_TERM_DERIVE && is_for(draft, rule) && strcmp(rule->attribute, attribute) == 0)
            return true;
    return false;
}

static void give_keys(const struct maker *maker, struct draft *draft, const struct gsi_table *table)
{
    for (size_t i = 0; i <= table->indexes.count; i++) {
        const struct gsi_key_schema *key = i ? &table->indexes.at[i - 1].key : &table->key;
        for (const struct gsi_key_part *part = key->parts; part < key->parts + key->count; part++)
            if (!is_derived(maker, draft, part->name))
                give(maker, draft, part->name, (struct need){part->type});
    }
}

/* The groups take turns, and one item in eight is left outside the conditions. */
static void fill_in(const struct maker *maker, json_t *item, unsigned number)
{
    size_t whens = gsi_derivation_group_count(maker->rules) - 1,
           count = maker->rules ? maker->rules->rule_count : 0;
    bool is_inside = number % 8;
    struct draft draft = {item, number, whens && is_inside ? 1 + (number - number / 8) % whens : 0};
    if (is_inside)
        meet_conditions(maker, &draft);
    for (size_t i = 0; i < count; i++) {
        const struct gsi_rule *rule = &maker->rules->rules[i];
        for (size_t k = 0; is_for(&draft, &rule->term) && k < rule->template.input_count; k++)
            give_input(maker, &draft, &rule->template.inputs[k]);
    }
    give_keys(maker, &draft, maker->source);
    give_keys(maker, &draft, maker->plan->result);
    for (size_t i = 0; i < count; i++) {
        const struct gsi_term *rule = gsi_derivation_rule(maker->rules, i);
        if (rule->kind == GSI_TERM_REMOVE && is_for(&draft, rule))
            give(maker, &draft, rule->attribute, (struct need){0});
    }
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

/* NULL if the rules would find fault with the item. */
static json_t *new_derived(struct maker *maker, json_t *item)
{
    struct gsi_buf text = {0}, rewritten = {0};
    struct gsi_item skimmed;
    gsi_buf_add_json(&text, item);
    unsigned need = maker->deriver && gsi_skim_text(maker->skimmer, gsi_buf_span(&text), &skimmed)
                        ? gsi_deriver_judge(maker->deriver, &skimmed)
                        : 0;
    json_t *derived = need ? NULL : json_incref(item);
    if (need && !(need & GSI_DERIVE_DIFFERENT) && gsi_deriver_rewrite(maker->deriver, &skimmed, &rewritten))
        derived = gsi_json_parse(gsi_buf_span(&rewritten));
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
    fill_in(maker, before, number);
    json_t *derived = new_derived(maker, before);
    const struct gsi_table *result = maker->plan->result;
    if (derived && fits(maker, before, maker->source) && fits(maker, derived, result) &&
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
    struct maker maker = {source, plan, plan->derivation, .taken = json_object(),
                          .skimmer = gsi_skimmer_new(false)};
    if (maker.rules) {
        maker.deriver = gsi_deriver_new(maker.rules, maker.skimmer, false);
        gsi_deriver_keep_key(maker.deriver, &source->key, &plan->result->key);
    }
    for (size_t i = 0; maker.rules && i < maker.rules->rule_count; i++)
        note_needs(&maker, &maker.rules->rules[i]);

    struct gsi_made_up_items items = {gsi_alloc(most, sizeof *items.at)};
    for (unsigned number = 1; number <= ATTEMPTS && items.count < most; number++)
        try_item(&maker, token, number, &items);
    gsi_deriver_free(maker.deriver);
    gsi_skimmer_free(maker.skimmer);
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
