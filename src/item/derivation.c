/* Reads the text of rules and conditions. */
#include "base/json.h"
#include "item/number.h"
#include "item/rules.h"

struct gsi_derivation *gsi_derivation_new(void)
{
    return gsi_alloc(1, sizeof(struct gsi_derivation));
}

static void free_rule(struct gsi_rule *rule)
{
    for (size_t i = 0; i < rule->piece_count; i++)
        gsi_buf_free(&rule->pieces[i].escaped);
    free(rule->pieces);
    free(rule->text);
}

void gsi_derivation_free(struct gsi_derivation *derivation)
{
    if (!derivation)
        return;
    for (size_t i = 0; i < derivation->name_count; i++)
        free(derivation->names[i]);
    for (size_t i = 0; i < derivation->rule_count; i++)
        free_rule(&derivation->rules[i]);
    for (size_t i = 0; i < derivation->condition_count; i++) {
        free(derivation->conditions[i].text);
        gsi_buf_free(&derivation->conditions[i].value);
        gsi_buf_free(&derivation->conditions[i].number);
    }
    free(derivation);
}

/* Finds the name's place, adding it if it is new. */
static bool place_name(struct gsi_derivation *derivation, struct gsi_span name, size_t *place,
                       struct gsi_error *error)
{
    for (*place = 0; *place < derivation->name_count; ++*place) {
        if (gsi_span_is(name, derivation->names[*place]))
            return true;
    }
    if (*place == GSI_DERIVE_MAX_ATTRIBUTES)
        return gsi_fail(error, GSI_E_USAGE,
                        "one run can name at most %d attributes. Split the rules over runs",
                        GSI_DERIVE_MAX_ATTRIBUTES);
    derivation->names[derivation->name_count++] = gsi_format("%.*s", (int)name.size, name.data);
    return true;
}

/* Reads "ATTR=" and returns what follows it, or NULL. */
static const char *read_attribute(struct gsi_derivation *derivation, const char *text, const char *form,
                                  size_t *place, struct gsi_error *error)
{
    struct gsi_span name = {text, strcspn(text, "=")};
    bool ok = false;
    if (strlen(text) > GSI_DERIVE_MAX_TEXT_BYTES)
        gsi_fail(error, GSI_E_USAGE, "it is longer than %d bytes", GSI_DERIVE_MAX_TEXT_BYTES);
    else if (!gsi_text_is_utf8(text))
        gsi_fail(error, GSI_E_USAGE, "it is not UTF-8 text");
    else if (!name.size || !text[name.size])
        gsi_fail(error, GSI_E_USAGE, "write it as %s", form);
    else
        ok = place_name(derivation, name, place, error);
    return ok ? text + name.size + 1 : NULL;
}

static void add_piece(struct gsi_rule *rule, struct gsi_span text, size_t input)
{
    struct gsi_buf escaped = {0};
    gsi_buf_add_quoted(&escaped, text);
    escaped.size -= 2;
    memmove(escaped.data, escaped.data + 1, escaped.size);
    rule->pieces = gsi_realloc(rule->pieces, rule->piece_count + 1, sizeof *rule->pieces);
    rule->pieces[rule->piece_count++] = (struct gsi_rule_piece){escaped, input};
}

/* Collects fixed text up to the end or to a brace that is not doubled, and returns that place. */
static const char *read_fixed(const char *at, struct gsi_buf *fixed)
{
    for (fixed->size = 0; *at; at++) {
        if (*at == '{' || *at == '}') {
            if (at[1] != at[0])
                break;
            at++;
        }
        gsi_buf_add(fixed, at, 1);
    }
    return at;
}

static bool read_input(struct gsi_derivation *derivation, const char **at, size_t *input,
                       struct gsi_error *error)
{
    if (**at == '}')
        return gsi_fail(error, GSI_E_USAGE, "a } has no {. Write }} for the brace itself");
    struct gsi_span name = {*at + 1, strcspn(*at + 1, "{}")};
    if (name.data[name.size] != '}')
        return gsi_fail(error, GSI_E_USAGE, "a { has no }. Write {{ for the brace itself");
    if (!name.size)
        return gsi_fail(error, GSI_E_USAGE, "{} names no attribute. Write {name}, or {{}} for the braces");
    *at = name.data + name.size + 1;
    return place_name(derivation, name, input, error);
}

static bool read_template(struct gsi_derivation *derivation, const char *at, struct gsi_rule *rule,
                          struct gsi_error *error)
{
    bool ok = *at || gsi_fail(error, GSI_E_USAGE, "nothing follows the =. Write it as ATTR=text{attr}");
    struct gsi_buf fixed = {0};
    while (ok && *at) {
        size_t input = GSI_NO_INPUT;
        at = read_fixed(at, &fixed);
        ok = !*at || read_input(derivation, &at, &input, error);
        add_piece(rule, gsi_buf_span(&fixed), input);
    }
    gsi_buf_free(&fixed);
    return ok;
}

/* Otherwise the result would depend on the order of the rules, or change on every run. */
static bool check_unread(const struct gsi_derivation *derivation, const struct gsi_rule *writer,
                         const struct gsi_rule *reader, struct gsi_error *error)
{
    for (size_t i = 0; i < reader->piece_count; i++) {
        if (reader->pieces[i].input == writer->attribute)
            return gsi_fail(
                error, GSI_E_USAGE,
                "%s is both derived and read. Build each attribute from ones that are not derived",
                derivation->names[writer->attribute]);
    }
    return true;
}

static bool check_rule(const struct gsi_derivation *derivation, const struct gsi_rule *rule,
                       struct gsi_error *error)
{
    for (size_t i = 0; i < derivation->rule_count; i++) {
        const struct gsi_rule *other = &derivation->rules[i];
        if (other->attribute == rule->attribute)
            return gsi_fail(error, GSI_E_USAGE,
                            "%s is derived twice. Give each kind of item a run of its own, with --where",
                            derivation->names[rule->attribute]);
        if (!check_unread(derivation, rule, other, error) || !check_unread(derivation, other, rule, error))
            return false;
    }
    return check_unread(derivation, rule, rule, error);
}

bool gsi_derivation_add_rule(struct gsi_derivation *derivation, const char *text, struct gsi_error *error)
{
    struct gsi_rule rule = {0};
    const char *template = read_attribute(derivation, text, "ATTR=text{attr}", &rule.attribute, error);
    if (!template || !read_template(derivation, template, &rule, error) ||
        !check_rule(derivation, &rule, error)) {
        free_rule(&rule);
        return gsi_error_wrap(error, "--derive '%.200s'", text);
    }
    rule.text = gsi_strdup(text);
    derivation->rules[derivation->rule_count++] = rule;
    return true;
}

static bool check_condition(const struct gsi_derivation *derivation, size_t attribute,
                            struct gsi_error *error)
{
    for (size_t i = 0; i < derivation->condition_count; i++) {
        if (derivation->conditions[i].attribute == attribute)
            return gsi_fail(
                error, GSI_E_USAGE,
                "%s has a condition already, and an item must meet all. Use one run for each value",
                derivation->names[attribute]);
    }
    return true;
}

bool gsi_derivation_add_condition(struct gsi_derivation *derivation, const char *text,
                                  struct gsi_error *error)
{
    struct gsi_condition condition = {0};
    const char *value = read_attribute(derivation, text, "ATTR=VALUE, or ATTR=VALUE* for a prefix",
                                       &condition.attribute, error);
    if (!value || !check_condition(derivation, condition.attribute, error))
        return gsi_error_wrap(error, "--where '%.200s'", text);

    size_t size = strlen(value);
    size_t stars = 0;
    while (stars < size && value[size - 1 - stars] == '*')
        stars++;
    condition.text = gsi_strdup(text);
    condition.prefix = stars % 2;
    gsi_buf_add(&condition.value, value, size - (stars + 1) / 2);
    struct gsi_number number;
    if (gsi_number_parse(gsi_span_of(value), &number))
        gsi_number_spell(&number, &condition.number);
    derivation->conditions[derivation->condition_count++] = condition;
    return true;
}

size_t gsi_derivation_count(const struct gsi_derivation *derivation)
{
    return derivation ? derivation->rule_count : 0;
}

const char *gsi_derivation_rule_text(const struct gsi_derivation *derivation, size_t rule)
{
    return derivation->rules[rule].text;
}

const char *gsi_derivation_attribute(const struct gsi_derivation *derivation, size_t rule)
{
    return derivation->names[derivation->rules[rule].attribute];
}

const char *gsi_derivation_input(const struct gsi_derivation *derivation, size_t rule, size_t index)
{
    const struct gsi_rule *own = &derivation->rules[rule];
    if (index >= own->piece_count || own->pieces[index].input == GSI_NO_INPUT)
        return NULL;
    return derivation->names[own->pieces[index].input];
}

bool gsi_derivation_keeps_type(const struct gsi_derivation *derivation, size_t rule)
{
    const struct gsi_rule *own = &derivation->rules[rule];
    return own->piece_count == 1 && !own->pieces[0].escaped.size;
}

size_t gsi_derivation_condition_count(const struct gsi_derivation *derivation)
{
    return derivation ? derivation->condition_count : 0;
}

const char *gsi_derivation_condition_text(const struct gsi_derivation *derivation, size_t index)
{
    return derivation->conditions[index].text;
}

const char *gsi_derivation_condition_attribute(const struct gsi_derivation *derivation, size_t index)
{
    if (index >= gsi_derivation_condition_count(derivation))
        return NULL;
    return derivation->names[derivation->conditions[index].attribute];
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void add_sorted(const char **texts, size_t count, const char *lead, const char *separator,
                       struct gsi_buf *out)
{
    qsort(texts, count, sizeof *texts, compare_texts);
    for (size_t i = 0; i < count; i++) {
        gsi_buf_add_text(out, i ? separator : lead);
        gsi_buf_add_quoted(out, gsi_span_of(texts[i]));
    }
}

void gsi_derivation_describe(const struct gsi_derivation *derivation, struct gsi_buf *out)
{
    if (!derivation)
        return;
    const char *texts[GSI_DERIVE_MAX_ATTRIBUTES];
    for (size_t i = 0; i < derivation->rule_count; i++)
        texts[i] = derivation->rules[i].text;
    add_sorted(texts, derivation->rule_count, "", ", ", out);
    for (size_t i = 0; i < derivation->condition_count; i++)
        texts[i] = derivation->conditions[i].text;
    add_sorted(texts, derivation->condition_count, " where ", " and ", out);
}
