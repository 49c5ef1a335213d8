/* Spells the changes that a deriver has decided on: as a whole item, or as an update. */
#include "base/json.h"
#include "item/deriver.h"
#include "item/deriver_state.h"

/* The first member from `at` on that the rules replace or remove; else an empty span at the closing brace. */
static struct gsi_span next_cut(const struct gsi_deriver *deriver, const struct gsi_item *item,
                                const char *at)
{
    struct gsi_span cut = {item->json.data + item->json.size - 1, 0};
    for (size_t i = 0; i < deriver->target_count; i++) {
        const struct gsi_value *value = gsi_deriver_value(deriver, item, deriver->targets[i]);
        if (deriver->outcomes[deriver->targets[i]].changes && value->type != GSI_TYPE_NONE &&
            value->member.data >= at && value->member.data < cut.data)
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

bool gsi_deriver_rewrite(struct gsi_deriver *deriver, const struct gsi_item *item, struct gsi_buf *out)
{
    if (!gsi_deriver_would_change(deriver))
        return false;
    gsi_buf_add_text(out, "{");
    struct gsi_span cut = {item->json.data, 1};
    while (cut.size) {
        const char *kept = cut.data + cut.size;
        cut = next_cut(deriver, item, kept);
        add_members(kept, cut.data, out);
    }
    for (size_t i = 0; i < deriver->target_count; i++) {
        const struct gsi_outcome *outcome = &deriver->outcomes[deriver->targets[i]];
        if (!outcome->changes || !outcome->value.type)
            continue;
        gsi_buf_add_span(out, gsi_buf_span(&deriver->quoted_names[deriver->targets[i]]));
        gsi_buf_add_text(out, ":");
        gsi_buf_add_span(out, outcome->value.json);
        gsi_buf_add_text(out, ",");
    }
    out->size -= out->data[out->size - 1] == ',';
    gsi_buf_add_text(out, "}");
    return true;
}

/* Whether the update takes something away that a rule may have been meant to preserve. */
static bool discards_input(const struct gsi_deriver *deriver)
{
    for (size_t i = 0; i < deriver->target_count; i++) {
        const struct gsi_outcome *outcome = &deriver->outcomes[deriver->targets[i]];
        if (outcome->changes && (outcome->replaces_input || gsi_rule_removes(outcome->rule)))
            return true;
    }
    return false;
}

/* What an update writes or depends on, by place among the derivation's names. */
struct guards {
    bool whole[GSI_DERIVE_MAX_ATTRIBUTES];
    bool in_part[GSI_DERIVE_MAX_ATTRIBUTES];
    const struct gsi_input *paths[GSI_DERIVE_MAX_ATTRIBUTES]; /* into the latter, each at its `path` */
};

static void mark_input(struct guards *guards, const struct gsi_input *input, size_t source)
{
    /* Those that would be read in the source's place must still be absent. */
    guards->whole[input->whole] = true;
    guards->whole[input->path] |= source != input->whole;
    if (source != input->whole && source != input->path) {
        guards->in_part[source] = true;
        guards->paths[input->path] = input;
    }
}

static void mark_guarded(const struct gsi_deriver *deriver, const struct gsi_item *item,
                         struct guards *guards)
{
    const struct gsi_derivation *derivation = deriver->derivation;
    bool depends_on_all = discards_input(deriver);
    for (size_t i = 0; i < derivation->condition_count; i++)
        guards->whole[derivation->conditions[i].attribute] = true;
    for (size_t i = 0; i < derivation->rule_count; i++) {
        const struct gsi_rule *rule = &derivation->rules[i];
        if (!deriver->rules[i].sight || !(depends_on_all || deriver->outcomes[rule->attribute].changes))
            continue;
        guards->whole[rule->attribute] = true;
        for (size_t k = 0; k < rule->template.input_count; k++) {
            const struct gsi_input *input = &rule->template.inputs[k];
            mark_input(guards, input, gsi_deriver_source(deriver, item, input));
        }
    }
}

static void add_part(const struct gsi_input *input, struct gsi_span value, struct gsi_buf *out)
{
    gsi_buf_add_text(out, out->size ? ",[" : "[[");
    for (size_t i = 0; i < input->step_count; i++) {
        if (input->steps[i].member.size)
            gsi_buf_add_quoted(out, input->steps[i].member);
        else
            gsi_buf_printf(out, "%zu", input->steps[i].element);
        gsi_buf_add_text(out, ",");
    }
    gsi_buf_add_span(out, value);
    gsi_buf_add_text(out, "]");
}

/* The attribute's PARTS (update.h), lent until the next call. Empty if all of it counts, or a part is absent.
 */
static struct gsi_span parts_of(struct gsi_deriver *deriver, const struct gsi_item *item,
                                const struct guards *guards, size_t attribute)
{
    const struct gsi_value *root = gsi_deriver_value(deriver, item, attribute);
    struct gsi_buf *parts = &deriver->rooms[0];
    if (guards->whole[attribute] || !root->type)
        return (struct gsi_span){0};
    parts->size = 0;
    for (size_t i = 0; i < deriver->derivation->names.count; i++) {
        const struct gsi_input *input = guards->paths[i];
        if (!input || input->root != attribute)
            continue;
        struct gsi_value value = gsi_input_follow(input, root, &deriver->unescaped);
        if (!value.type)
            return (struct gsi_span){0};
        add_part(input, value.json, parts);
    }
    gsi_buf_add_text(parts, "]");
    return gsi_buf_span(parts);
}

static bool is_in_key(const struct gsi_key *key, size_t slot)
{
    for (size_t i = 0; i < key->schema->count; i++) {
        if (key->slots[i] == slot)
            return true;
    }
    return false;
}

bool gsi_deriver_update(struct gsi_deriver *deriver, const struct gsi_key *key, const struct gsi_item *item,
                        struct gsi_buf *out)
{
    if (!gsi_deriver_would_change(deriver))
        return false;
    struct guards guards = {0};
    mark_guarded(deriver, item, &guards);
    gsi_update_begin(out, key, item);
    for (size_t i = 0; i < deriver->derivation->names.count; i++) {
        const struct gsi_outcome *outcome = &deriver->outcomes[i];
        bool is_guarded = guards.whole[i] || guards.in_part[i];
        if (!is_guarded || (!outcome->changes && is_in_key(key, deriver->slots[i]))) /* a key cannot change */
            continue;
        const struct gsi_buf *quoted = &deriver->quoted_names[i];
        gsi_update_add(out,
                       &(struct gsi_update_attribute){.name = {quoted->data + 1, quoted->size - 2},
                                                      .as_read = gsi_deriver_value(deriver, item, i)->json,
                                                      .changes = outcome->changes,
                                                      .new_value = outcome->value.json,
                                                      .parts = parts_of(deriver, item, &guards, i)});
    }
    for (size_t i = 0; deriver->spares_signed && i < GSI_SIGNATURES; i++)
        gsi_update_add(out, &(struct gsi_update_attribute){gsi_span_of(gsi_signature_attributes[i])});
    gsi_update_end(out);
    return true;
}
