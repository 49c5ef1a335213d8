/* What can be told of a derivation without an item. */
#include "base/json.h"
#include "item/rules.h"

size_t gsi_derivation_count(const struct gsi_derivation *derivation)
{
    return derivation ? derivation->rule_count : 0;
}

size_t gsi_derivation_group_count(const struct gsi_derivation *derivation)
{
    return derivation ? derivation->last_group + 1 : 1;
}

const struct gsi_term *gsi_derivation_rule(const struct gsi_derivation *derivation, size_t rule)
{
    return rule < gsi_derivation_count(derivation) ? &derivation->rules[rule].term : NULL;
}

const struct gsi_term *gsi_derivation_condition(const struct gsi_derivation *derivation, size_t index)
{
    return derivation && index < derivation->condition_count ? &derivation->conditions[index].term : NULL;
}

void gsi_derivation_visit(const struct gsi_derivation *derivation,
                          void (*visit)(void *user, const struct gsi_term *term), void *user)
{
    const struct gsi_term *term;
    for (size_t group = 0; group < gsi_derivation_group_count(derivation); group++) {
        for (size_t i = 0; (term = gsi_derivation_condition(derivation, i)); i++)
            if (term->group == group)
                visit(user, term);
        for (size_t i = 0; (term = gsi_derivation_rule(derivation, i)); i++)
            if (term->group == group)
                visit(user, term);
    }
}

struct gsi_input_names gsi_derivation_input(const struct gsi_derivation *derivation, size_t rule,
                                            size_t index)
{
    const struct gsi_template *template = &derivation->rules[rule].template;
    char *const *names = derivation->names.at;
    if (index >= template->input_count)
        return (struct gsi_input_names){0};
    const struct gsi_input *input = &template->inputs[index];
    return (struct gsi_input_names){names[input->whole], names[input->path], names[input->root],
                                    input->doubt};
}

struct gsi_input_names gsi_derivation_doubt(const struct gsi_derivation *derivation, size_t rule)
{
    struct gsi_input_names input = gsi_derivation_input(derivation, rule, 0);
    for (size_t i = 1; input.whole && !input.doubt; i++)
        input = gsi_derivation_input(derivation, rule, i);
    return input;
}

enum gsi_type gsi_derivation_type(const struct gsi_derivation *derivation, size_t rule)
{
    const struct gsi_template *template = &derivation->rules[rule].template;
    if (gsi_rule_removes(&derivation->rules[rule]) || gsi_template_copies(template))
        return GSI_TYPE_NONE;
    return gsi_template_is_lone(template) &&
                   template->inputs->calls[template->inputs->call_count - 1].function == GSI_FUNCTION_NUMBER
               ? GSI_TYPE_N
               : GSI_TYPE_S;
}

bool gsi_derivation_replaces_input(const struct gsi_derivation *derivation, size_t rule)
{
    return gsi_template_reads(&derivation->rules[rule].template, derivation->rules[rule].attribute, false);
}

bool gsi_derivation_changes(const struct gsi_derivation *derivation, const char *attribute)
{
    for (size_t i = 0; i < gsi_derivation_count(derivation); i++)
        if (strcmp(derivation->rules[i].term.attribute, attribute) == 0)
            return true;
    return false;
}

bool gsi_derivation_changes_key(const struct gsi_derivation *derivation, const struct gsi_key_schema *key)
{
    for (size_t i = 0; i < key->count; i++)
        if (gsi_derivation_changes(derivation, key->parts[i].name))
            return true;
    return false;
}

const char *gsi_derivation_lost_attribute(const struct gsi_derivation *derivation)
{
    for (size_t i = 0; i < gsi_derivation_count(derivation); i++) {
        const struct gsi_rule *rule = &derivation->rules[i];
        if (gsi_rule_removes(rule) || gsi_template_reads(&rule->template, rule->attribute, true))
            return rule->term.attribute;
    }
    return NULL;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Appends the group's terms of one kind, if it has any. */
static void add_terms(const struct gsi_derivation *derivation, size_t group, enum gsi_term_kind kind,
                      const char *lead, struct gsi_buf *out)
{
    bool are_rules = kind == GSI_TERM_DERIVE || kind == GSI_TERM_REMOVE;
    const char *texts[GSI_DERIVE_MAX_TERMS];
    size_t count = 0;
    const struct gsi_term *term;
    for (size_t i = 0; (term = (are_rules ? gsi_derivation_rule : gsi_derivation_condition)(derivation, i));
         i++)
        if (term->group == group && term->kind == kind)
            texts[count++] = term->text;
    qsort(texts, count, sizeof *texts, compare_texts);
    for (size_t i = 0; i < count; i++) {
        gsi_buf_add_text(out, !i ? lead : are_rules ? ", " : " and ");
        gsi_buf_add_quoted(out, gsi_span_of(texts[i]));
    }
}

/* A new string, which is empty for a group without rules. */
static char *describe_group(const struct gsi_derivation *derivation, size_t group)
{
    struct gsi_buf text = {0};
    add_terms(derivation, group, GSI_TERM_DERIVE, "", &text);
    add_terms(derivation, group, GSI_TERM_REMOVE, text.size ? " and the removal of " : "the removal of ",
              &text);
    add_terms(derivation, group, GSI_TERM_WHEN, " when ", &text);
    return gsi_buf_text(&text);
}

void gsi_derivation_describe(const struct gsi_derivation *derivation, struct gsi_buf *out)
{
    char *groups[GSI_DERIVE_MAX_TERMS + 1];
    size_t count = gsi_derivation_group_count(derivation);
    size_t start = out->size;
    for (size_t i = 0; i < count; i++)
        groups[i] = describe_group(derivation, i);
    qsort(groups + 1, count - 1, sizeof *groups, compare_texts);
    for (size_t i = 0; i < count; i++) {
        gsi_buf_printf(out, "%s%s", out->size > start ? "; " : "", groups[i]);
        free(groups[i]);
    }
    add_terms(derivation, 0, GSI_TERM_WHERE, count > 1 ? "; all where " : " where ", out);
}
