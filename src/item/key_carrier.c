#include "item/key_carrier.h"

#include "item/rules.h"
#include "item/text.h"

/* The key's count if it has no such part. */
static size_t part_named(const struct gsi_key_schema *key, const char *name)
{
    size_t part = 0;
    while (part < key->count && strcmp(key->parts[part].name, name) != 0)
        part++;
    return part;
}

static size_t count_calls(const struct gsi_input *input, enum gsi_function function)
{
    size_t count = 0;
    for (size_t i = 0; i < input->call_count; i++)
        count += input->calls[i].function == function;
    return count;
}

static size_t count_numeric_calls(const struct gsi_input *input)
{
    return count_calls(input, GSI_FUNCTION_NUMBER) + count_calls(input, GSI_FUNCTION_PAD);
}

size_t gsi_key_carrier(const struct gsi_derivation *derivation, const char *attribute,
                       const struct gsi_key_schema *target)
{
    for (size_t i = 0; i < derivation->rule_count; i++) {
        const struct gsi_rule *rule = &derivation->rules[i];
        const struct gsi_input *input = rule->template.inputs;
        if (!rule->term.group && rule->template.input_count == 1 &&
            strcmp(derivation->names.at[input->path], attribute) == 0 &&
            count_numeric_calls(input) + count_calls(input, GSI_FUNCTION_STRING) == input->call_count &&
            part_named(target, rule->term.attribute) < target->count)
            return i;
    }
    return GSI_NO_CARRIER;
}

/* An item shows by the type alone whether it holds the old value or a new one. */
static bool check_told_apart(const struct gsi_derivation *derivation, const struct gsi_key_part *part,
                             struct gsi_error *error)
{
    for (size_t i = 0; i < derivation->rule_count; i++) {
        const struct gsi_rule *rule = &derivation->rules[i];
        enum gsi_type type = gsi_derivation_type(derivation, i);
        if (strcmp(rule->term.attribute, part->name) == 0 && !gsi_rule_removes(rule) &&
            (!gsi_derivation_replaces_input(derivation, i) || !type || type == part->type))
            return gsi_fail(error, GSI_E_USAGE,
                            "\"%s\" is in the primary key, so it cannot be derived, except to change its "
                            "type. Derive another attribute, and make that the key with --key",
                            part->name);
    }
    return true;
}

bool gsi_key_carriers_check(const struct gsi_derivation *derivation, const struct gsi_key_schema *source,
                            const struct gsi_key_schema *target, struct gsi_error *error)
{
    if (!gsi_derivation_changes_key(derivation, source))
        return true;
    for (size_t i = 0; i < source->count; i++) {
        const char *name = source->parts[i].name;
        if (!check_told_apart(derivation, &source->parts[i], error))
            return false;
        if (gsi_derivation_changes(derivation, name)
                ? gsi_key_carrier(derivation, name, target) == GSI_NO_CARRIER
                : part_named(target, name) == target->count)
            return gsi_fail(
                error, GSI_E_USAGE,
                "a part of the primary key is removed or replaced, so the new key must tell which "
                "\"%s\" an item had. Keep that in --key, or make an attribute of --key from it "
                "alone, outside any --when, with no function but string, number or pad",
                name);
    }
    return true;
}

static bool strip(struct gsi_span *text, const struct gsi_template *template, struct gsi_buf *scratch)
{
    for (size_t side = 0; side < 2; side++) {
        struct gsi_span fixed = gsi_unescaped(gsi_buf_span(&template->texts[side]), scratch);
        if (fixed.size >= text->size)
            return false;
        text->size -= fixed.size;
        if (!gsi_span_equal(fixed, (struct gsi_span){text->data + (side ? text->size : 0), fixed.size}))
            return false;
        text->data += side ? 0 : fixed.size;
    }
    return true;
}

/* Appends the value that the template was given. */
static bool turn_back(const struct gsi_template *template, const struct gsi_value *carried,
                      enum gsi_type type, struct gsi_buf *out)
{
    struct gsi_buf unescaped = {0}, scratch = {0};
    struct gsi_operand operand = {carried->type, gsi_unescaped(carried->text, &unescaped)};
    bool ok = strip(&operand.text, template, &scratch);
    if (ok && (type == GSI_TYPE_N || count_numeric_calls(template->inputs)))
        ok = !gsi_function_apply((struct gsi_function_call){GSI_FUNCTION_NUMBER}, &operand, &scratch);
    gsi_buf_printf(out, "{\"%s\":\"", gsi_type_name(type));
    gsi_escape(operand.text, out);
    gsi_buf_add_text(out, "\"}");
    gsi_buf_free(&unescaped);
    gsi_buf_free(&scratch);
    return ok;
}

bool gsi_key_restore(const struct gsi_derivation *derivation, const struct gsi_key *source,
                     const struct gsi_key *target, const struct gsi_item *item, struct gsi_buf *out)
{
    if (gsi_key_check(target, item, NULL) != GSI_KEY_VALID)
        return false;
    for (size_t i = 0; i < source->schema->count; i++) {
        const struct gsi_key_part *part = &source->schema->parts[i];
        const struct gsi_value *held = &item->values[source->slots[i]];
        gsi_buf_add_text(out, i ? ",\"" : "{\"");
        gsi_escape(gsi_span_of(part->name), out);
        gsi_buf_add_text(out, "\":");
        if (held->type == part->type) {
            gsi_buf_add_span(out, held->json);
            continue;
        }
        size_t carrier = gsi_key_carrier(derivation, part->name, target->schema);
        if (carrier == GSI_NO_CARRIER)
            return false;
        const struct gsi_rule *rule = &derivation->rules[carrier];
        size_t slot = target->slots[part_named(target->schema, rule->term.attribute)];
        if (!turn_back(&rule->template, &item->values[slot], part->type, out))
            return false;
    }
    gsi_buf_add_text(out, "}");
    return true;
}
