/* Reads the text of rules and conditions, and refuses those that cannot go together. */
#include "item/number.h"
#include "item/rules.h"

static const char *const term_names[] = {[GSI_TERM_DERIVE] = "derive",
                                         [GSI_TERM_REMOVE] = "remove",
                                         [GSI_TERM_WHEN] = "when",
                                         [GSI_TERM_WHERE] = "where"};

const char *gsi_term_name(enum gsi_term_kind kind)
{
    return term_names[kind];
}

enum gsi_term_kind gsi_term_named(const char *name)
{
    enum gsi_term_kind kind = GSI_TERM_DERIVE;
    while (kind < GSI_TERM_KINDS && !gsi_text_equal(name, term_names[kind]))
        kind++;
    return kind;
}

struct gsi_derivation *gsi_derivation_new(void)
{
    return gsi_alloc(1, sizeof(struct gsi_derivation));
}

void gsi_derivation_free(struct gsi_derivation *derivation)
{
    if (!derivation)
        return;
    for (size_t i = 0; i < derivation->names.count; i++)
        free(derivation->names.at[i]);
    for (size_t i = 0; i < derivation->rule_count; i++) {
        gsi_template_free(&derivation->rules[i].template);
        free(derivation->rules[i].term.text);
    }
    for (size_t i = 0; i < derivation->condition_count; i++) {
        free(derivation->conditions[i].term.text);
        gsi_buf_free(&derivation->conditions[i].value);
        gsi_buf_free(&derivation->conditions[i].number);
    }
    free(derivation);
}

void gsi_derivation_take_only_names(struct gsi_derivation *derivation)
{
    derivation->only_names = true;
}

/* Reads "ATTR=" and returns what follows it, or NULL. */
static const char *read_attribute(struct gsi_derivation *derivation, const char *text, const char *form,
                                  size_t *place, struct gsi_error *error)
{
    struct gsi_span name = {text, strcspn(text, "=")};
    bool ok = name.size && text[name.size] ? gsi_attribute_place(&derivation->names, name, place, error)
                                           : gsi_fail(error, GSI_E_USAGE, "write it as %s", form);
    return ok ? text + name.size + 1 : NULL;
}

static struct gsi_term term_of(const struct gsi_derivation *derivation, enum gsi_term_kind kind,
                               const char *text, size_t attribute)
{
    return (struct gsi_term){kind, gsi_strdup(text), derivation->names.at[attribute],
                             kind == GSI_TERM_WHERE ? 0 : derivation->open_group};
}

static bool check_unread(const struct gsi_derivation *derivation, const struct gsi_rule *writer,
                         const struct gsi_rule *reader, struct gsi_error *error)
{
    if (!gsi_rule_misleads(writer, reader))
        return true;
    return gsi_fail(error, GSI_E_USAGE,
                    "%s is both derived and read. Build each attribute from ones that are not derived",
                    derivation->names.at[writer->attribute]);
}

/* Whether two groups disagree about an item is left to the items: their conditions may never both hold. */
static bool check_pair(const struct gsi_derivation *derivation, const struct gsi_rule *rule,
                       const struct gsi_rule *other, struct gsi_error *error)
{
    const char *name = derivation->names.at[rule->attribute];
    bool same_group = other->term.group == derivation->open_group;
    bool same_items = same_group || !other->term.group || !derivation->open_group;
    if (other->attribute == rule->attribute && same_items && other->term.kind != rule->term.kind)
        return gsi_fail(error, GSI_E_USAGE, "%s is both derived and removed. Keep one of the two", name);
    if (other->attribute == rule->attribute && same_group && gsi_rule_removes(rule))
        return gsi_fail(error, GSI_E_USAGE, "%s is removed twice. Keep one", name);
    if (other->attribute == rule->attribute && same_group)
        return gsi_fail(error, GSI_E_USAGE,
                        "%s is derived twice. Give each kind of item a group of its own, with --when", name);
    return !same_items ||
           (check_unread(derivation, rule, other, error) && check_unread(derivation, other, rule, error));
}

static bool read_rule(struct gsi_derivation *derivation, const char *text, struct gsi_rule *rule,
                      struct gsi_error *error)
{
    if (gsi_rule_removes(rule))
        return *text ? gsi_attribute_place(&derivation->names, gsi_span_of(text), &rule->attribute, error)
                     : gsi_fail(error, GSI_E_USAGE, "it names no attribute");
    const char *template = read_attribute(derivation, text, "ATTR=text{attr}", &rule->attribute, error);
    return template &&
           gsi_template_parse(&rule->template, template, &derivation->names, derivation->only_names, error);
}

static bool add_rule(struct gsi_derivation *derivation, enum gsi_term_kind kind, const char *text,
                     struct gsi_error *error)
{
    struct gsi_rule rule = {.term.kind = kind};
    bool ok = read_rule(derivation, text, &rule, error);
    for (size_t i = 0; ok && i < derivation->rule_count; i++)
        ok = check_pair(derivation, &rule, &derivation->rules[i], error);
    if (!ok) {
        gsi_template_free(&rule.template);
        return false;
    }
    rule.term = term_of(derivation, kind, text, rule.attribute);
    derivation->rules[derivation->rule_count++] = rule;
    derivation->bare_when = NULL;
    return true;
}

static bool check_condition(const struct gsi_derivation *derivation, size_t group, size_t attribute,
                            struct gsi_error *error)
{
    for (size_t i = 0; i < derivation->condition_count; i++) {
        const struct gsi_condition *other = &derivation->conditions[i];
        if (other->attribute == attribute && other->term.group == group)
            return gsi_fail(error, GSI_E_USAGE,
                            "%s has a condition already, and an item must meet all. Give each value a "
                            "--when of its own, followed by its rules",
                            other->term.attribute);
    }
    return true;
}

static bool add_condition(struct gsi_derivation *derivation, enum gsi_term_kind kind, const char *text,
                          struct gsi_error *error)
{
    struct gsi_condition condition = {0};
    size_t group = kind == GSI_TERM_WHERE ? 0 : derivation->last_group + !derivation->bare_when;
    const char *value = read_attribute(derivation, text, "ATTR=VALUE, or ATTR=VALUE* for a prefix",
                                       &condition.attribute, error);
    if (!value || !check_condition(derivation, group, condition.attribute, error))
        return false;
    if (group) {
        derivation->open_group = derivation->last_group = group;
        derivation->bare_when = &derivation->conditions[derivation->condition_count].term;
    }

    size_t size = strlen(value);
    size_t stars = 0;
    while (stars < size && value[size - 1 - stars] == '*')
        stars++;
    condition.term = term_of(derivation, kind, text, condition.attribute);
    condition.prefix = stars % 2;
    gsi_buf_add(&condition.value, value, size - (stars + 1) / 2);
    struct gsi_number number;
    if (gsi_number_parse(gsi_span_of(value), &number))
        gsi_number_spell(&number, &condition.number);
    derivation->conditions[derivation->condition_count++] = condition;
    return true;
}

bool gsi_derivation_add(struct gsi_derivation *derivation, enum gsi_term_kind kind, const char *text,
                        struct gsi_error *error)
{
    bool is_rule = kind == GSI_TERM_DERIVE || kind == GSI_TERM_REMOVE;
    bool ok = false;
    if (strlen(text) > GSI_DERIVE_MAX_TEXT_BYTES)
        gsi_fail(error, GSI_E_USAGE, "it is longer than %d bytes", GSI_DERIVE_MAX_TEXT_BYTES);
    else if (!gsi_text_is_utf8(text))
        gsi_fail(error, GSI_E_USAGE, "it is not UTF-8 text");
    else if ((is_rule ? derivation->rule_count : derivation->condition_count) == GSI_DERIVE_MAX_TERMS)
        gsi_fail(error, GSI_E_USAGE, "one run takes at most %d %s. Split them over runs",
                 GSI_DERIVE_MAX_TERMS, is_rule ? "rules" : "conditions");
    else
        ok = (is_rule ? add_rule : add_condition)(derivation, kind, text, error);
    return ok || gsi_error_wrap(error, "--%s '%.200s'", gsi_term_name(kind), text);
}

bool gsi_derivation_end_group(struct gsi_derivation *derivation, struct gsi_error *error)
{
    if (derivation->bare_when)
        return gsi_fail(error, GSI_E_USAGE,
                        "--when '%.200s': no rule follows it. Put it before the --derive or --remove that it "
                        "is for",
                        derivation->bare_when->text);
    derivation->open_group = 0;
    return true;
}

/* A derived value that another group selects by would bring the item under that group in the next pass. */
static bool check_unselected(const struct gsi_derivation *derivation, const struct gsi_rule *rule,
                             struct gsi_error *error)
{
    for (size_t i = 0; i < derivation->condition_count && !gsi_rule_removes(rule); i++) {
        const struct gsi_term *when = &derivation->conditions[i].term;
        if (derivation->conditions[i].attribute == rule->attribute && when->group &&
            when->group != rule->term.group)
            return gsi_fail(error, GSI_E_USAGE,
                            "--when '%.200s' selects by %s, which is derived, so in place a second pass "
                            "could give an item other values",
                            when->text, when->attribute);
    }
    return true;
}

bool gsi_derivation_check_repeatable(const struct gsi_derivation *derivation, struct gsi_error *error)
{
    for (size_t i = 0; i < gsi_derivation_count(derivation); i++) {
        const struct gsi_rule *rule = &derivation->rules[i];
        if (gsi_derivation_replaces_input(derivation, i))
            return gsi_fail(error, GSI_E_USAGE,
                            "--derive '%.200s': %s is both derived and read, and in place a new value could "
                            "not be told from an old one",
                            rule->term.text, rule->term.attribute);
        if (!check_unselected(derivation, rule, error))
            return false;
    }
    return true;
}
