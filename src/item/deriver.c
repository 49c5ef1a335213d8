/* Applies a derivation to items: judges them, rewrites them, or builds the update that does so. */
#include <strings.h>

#include "base/json.h"
#include "item/number.h"
#include "item/rules.h"
#include "item/text.h"

/* What one rule asks of the item that was judged last. */
struct rule_result {
    bool changes;
    enum gsi_type type;  /* GSI_TYPE_NONE if the rule gives no value */
    struct gsi_buf text; /* as inside a JSON string */
};

struct gsi_deriver {
    const struct gsi_derivation *derivation;
    bool overwrite;
    size_t slots[GSI_DERIVE_MAX_ATTRIBUTES];
    struct gsi_buf quoted_names[GSI_DERIVE_MAX_ATTRIBUTES];
    struct rule_result results[GSI_DERIVE_MAX_ATTRIBUTES];
    struct gsi_buf unescaped;
    struct gsi_buf spelled;
};

struct gsi_deriver *gsi_deriver_new(const struct gsi_derivation *derivation, struct gsi_skimmer *skimmer,
                                    bool overwrite)
{
    static const struct gsi_derivation no_rules;
    struct gsi_deriver *deriver = gsi_alloc(1, sizeof *deriver);
    deriver->derivation = derivation ? derivation : &no_rules;
    deriver->overwrite = overwrite;
    for (size_t i = 0; i < deriver->derivation->name_count; i++) {
        const char *name = deriver->derivation->names[i];
        deriver->slots[i] = gsi_skimmer_watch(skimmer, name);
        gsi_buf_add_quoted(&deriver->quoted_names[i], gsi_span_of(name));
    }
    return deriver;
}

void gsi_deriver_free(struct gsi_deriver *deriver)
{
    if (!deriver)
        return;
    for (size_t i = 0; i < GSI_DERIVE_MAX_ATTRIBUTES; i++) {
        gsi_buf_free(&deriver->quoted_names[i]);
        gsi_buf_free(&deriver->results[i].text);
    }
    gsi_buf_free(&deriver->unescaped);
    gsi_buf_free(&deriver->spelled);
    free(deriver);
}

static const struct gsi_value *value_of(const struct gsi_deriver *deriver, const struct gsi_item *item,
                                        size_t attribute)
{
    return &item->values[deriver->slots[attribute]];
}

static void spell_number(struct gsi_deriver *deriver, const struct gsi_value *value, struct gsi_buf *out)
{
    struct gsi_number number;
    gsi_number_parse(gsi_unescaped(value->text, &deriver->unescaped), &number);
    gsi_number_spell(&number, out);
}

static bool flag_is(const struct gsi_value *value, struct gsi_span word)
{
    struct gsi_reader reader = gsi_reader_of(value->json);
    struct gsi_span type;
    gsi_reader_object(&reader);
    gsi_reader_member(&reader, &type);
    struct gsi_span flag = gsi_reader_skip(&reader);
    return flag.size == word.size && strncasecmp(flag.data, word.data, word.size) == 0;
}

static bool meets(struct gsi_deriver *deriver, const struct gsi_condition *condition,
                  const struct gsi_value *value)
{
    struct gsi_span wanted = gsi_buf_span(&condition->value);
    if (value->type == GSI_TYPE_S) {
        struct gsi_span text = gsi_unescaped(value->text, &deriver->unescaped);
        if (condition->prefix)
            text.size = GSI_MIN(text.size, wanted.size);
        return gsi_span_equal(text, wanted);
    }
    if (value->type == GSI_TYPE_N) {
        deriver->spelled.size = 0;
        spell_number(deriver, value, &deriver->spelled);
        return gsi_span_equal(gsi_buf_span(&deriver->spelled), gsi_buf_span(&condition->number));
    }
    return value->type == GSI_TYPE_BOOL && !condition->prefix && flag_is(value, wanted);
}

bool gsi_deriver_matches(struct gsi_deriver *deriver, const struct gsi_item *item)
{
    for (size_t i = 0; i < deriver->derivation->condition_count; i++) {
        const struct gsi_condition *condition = &deriver->derivation->conditions[i];
        if (!meets(deriver, condition, value_of(deriver, item, condition->attribute)))
            return false;
    }
    return true;
}

/* Puts the rule's value in `text` and returns its type. */
static enum gsi_type fill_template(struct gsi_deriver *deriver, size_t index, const struct gsi_item *item,
                                   struct gsi_buf *text)
{
    const struct gsi_rule *rule = &deriver->derivation->rules[index];
    bool keeps_type = gsi_derivation_keeps_type(deriver->derivation, index);
    enum gsi_type type = GSI_TYPE_S;
    text->size = 0;
    for (size_t i = 0; i < rule->piece_count; i++) {
        const struct gsi_rule_piece *piece = &rule->pieces[i];
        gsi_buf_add_span(text, gsi_buf_span(&piece->escaped));
        if (piece->input == GSI_NO_INPUT)
            break;
        const struct gsi_value *input = value_of(deriver, item, piece->input);
        if (input->type == GSI_TYPE_N)
            spell_number(deriver, input, text);
        else if (input->type == GSI_TYPE_S || (input->type == GSI_TYPE_B && keeps_type))
            gsi_buf_add_span(text, input->text);
        else
            return GSI_TYPE_NONE;
        if (keeps_type)
            type = input->type;
    }
    return text->size ? type : GSI_TYPE_NONE;
}

static bool holds(const struct gsi_value *value, const struct rule_result *result)
{
    struct gsi_value derived = {.type = result->type, .text = gsi_buf_span(&result->text)};
    if (value->type != derived.type)
        return false;
    return derived.type == GSI_TYPE_NONE || gsi_span_equal(value->text, derived.text) ||
           gsi_digest_equal(gsi_value_digest(value), gsi_value_digest(&derived));
}

unsigned gsi_deriver_judge(struct gsi_deriver *deriver, const struct gsi_item *item)
{
    if (!gsi_deriver_matches(deriver, item))
        return 0;
    unsigned needs = 0;
    for (size_t i = 0; i < deriver->derivation->rule_count; i++) {
        const struct gsi_value *value = value_of(deriver, item, deriver->derivation->rules[i].attribute);
        struct rule_result *result = &deriver->results[i];
        result->type = fill_template(deriver, i, item, &result->text);
        result->changes = false;
        if (holds(value, result))
            continue;
        needs |= value->type == GSI_TYPE_NONE ? GSI_DERIVE_MISSING : GSI_DERIVE_DIFFERENT;
        result->changes = value->type == GSI_TYPE_NONE || deriver->overwrite;
    }
    return needs;
}

static bool would_change(struct gsi_deriver *deriver, const struct gsi_item *item)
{
    unsigned needs = gsi_deriver_judge(deriver, item);
    return deriver->overwrite ? needs != 0 : (needs & GSI_DERIVE_MISSING) != 0;
}

static bool sets_value(const struct rule_result *result)
{
    return result->changes && result->type != GSI_TYPE_NONE;
}

static void add_derived_value(const struct rule_result *result, struct gsi_buf *out)
{
    gsi_buf_add_text(out, "{\"");
    gsi_buf_add_text(out, gsi_type_name(result->type));
    gsi_buf_add_text(out, "\":\"");
    gsi_buf_add_span(out, gsi_buf_span(&result->text));
    gsi_buf_add_text(out, "\"}");
}

/* The first member from `at` on that the rules replace or remove; else an empty span at the closing brace. */
static struct gsi_span next_cut(const struct gsi_deriver *deriver, const struct gsi_item *item,
                                const char *at)
{
    struct gsi_span cut = {item->json.data + item->json.size - 1, 0};
    for (size_t i = 0; i < deriver->derivation->rule_count; i++) {
        const struct gsi_value *value = value_of(deriver, item, deriver->derivation->rules[i].attribute);
        if (deriver->results[i].changes && value->type != GSI_TYPE_NONE && value->member.data >= at &&
            value->member.data < cut.data)
            cut = value->member;
    }
    return cut;
}

/* Appends the members between two places, if there are any, and a comma. */
static void add_members(const char *from, const char *to, struct gsi_buf *out)
{
    while (from < to && *from != '"')
        from++;
    while (from < to && to[-1] != '}')
        to--;
    if (from < to) {
        gsi_buf_add(out, from, (size_t)(to - from));
        gsi_buf_add_text(out, ",");
    }
}

/* Ends a list in which a comma follows every entry. */
static void close_list(struct gsi_buf *out, const char *closer)
{
    if (out->data[out->size - 1] == ',')
        out->size--;
    gsi_buf_add_text(out, closer);
}

bool gsi_deriver_rewrite(struct gsi_deriver *deriver, const struct gsi_item *item, struct gsi_buf *out)
{
    if (!would_change(deriver, item))
        return false;
    gsi_buf_add_text(out, "{");
    struct gsi_span cut = {item->json.data, 1};
    while (cut.size) {
        const char *kept = cut.data + cut.size;
        cut = next_cut(deriver, item, kept);
        add_members(kept, cut.data, out);
    }
    for (size_t i = 0; i < deriver->derivation->rule_count; i++) {
        if (!sets_value(&deriver->results[i]))
            continue;
        gsi_buf_add_span(out, gsi_buf_span(&deriver->quoted_names[deriver->derivation->rules[i].attribute]));
        gsi_buf_add_text(out, ":");
        add_derived_value(&deriver->results[i], out);
        gsi_buf_add_text(out, ",");
    }
    close_list(out, "}");
    return true;
}

/* Marks the attributes that the update writes or depends on. */
static void mark_guarded(const struct gsi_deriver *deriver, bool *guarded)
{
    const struct gsi_derivation *derivation = deriver->derivation;
    for (size_t i = 0; i < derivation->condition_count; i++)
        guarded[derivation->conditions[i].attribute] = true;
    for (size_t i = 0; i < derivation->rule_count; i++) {
        const struct gsi_rule *rule = &derivation->rules[i];
        if (!deriver->results[i].changes)
            continue;
        guarded[rule->attribute] = true;
        for (size_t k = 0; k < rule->piece_count; k++) {
            if (rule->pieces[k].input != GSI_NO_INPUT)
                guarded[rule->pieces[k].input] = true;
        }
    }
}

static bool is_in_key(const struct gsi_key *key, size_t slot)
{
    for (size_t i = 0; i < key->schema->count; i++) {
        if (key->slots[i] == slot)
            return true;
    }
    return false;
}

/* NULL if no rule changes the attribute. */
static const struct rule_result *change_of(const struct gsi_deriver *deriver, size_t attribute)
{
    for (size_t i = 0; i < deriver->derivation->rule_count; i++) {
        if (deriver->derivation->rules[i].attribute == attribute && deriver->results[i].changes)
            return &deriver->results[i];
    }
    return NULL;
}

bool gsi_deriver_update(struct gsi_deriver *deriver, const struct gsi_key *key, const struct gsi_item *item,
                        struct gsi_buf *out)
{
    if (!would_change(deriver, item))
        return false;
    bool guarded[GSI_DERIVE_MAX_ATTRIBUTES] = {0};
    mark_guarded(deriver, guarded);
    gsi_update_begin(out, key, item);
    for (size_t i = 0; i < deriver->derivation->name_count; i++) {
        const struct rule_result *change = change_of(deriver, i);
        if (!guarded[i] || (!change && is_in_key(key, deriver->slots[i]))) /* a key cannot change */
            continue;
        deriver->spelled.size = 0;
        if (change && sets_value(change))
            add_derived_value(change, &deriver->spelled);
        const struct gsi_buf *quoted = &deriver->quoted_names[i];
        gsi_update_add(out, &(struct gsi_update_attribute){.name = {quoted->data + 1, quoted->size - 2},
                                                           .as_read = value_of(deriver, item, i)->json,
                                                           .changes = change != NULL,
                                                           .new_value = gsi_buf_span(&deriver->spelled)});
    }
    gsi_update_end(out);
    return true;
}
