#include "schema/read/intrinsic.h"

#include <strings.h>

#include "schema/syntax/evaluate.h"

struct scope {
    struct gsi_reading *reading;
    const struct gsi_node *template;
    const struct gsi_node *substitutions; /* of the Fn::Sub under way */
};

/* A function with its argument. Those in the table that take values get them as `values`. */
struct call {
    const struct gsi_evaluator *evaluator;
    struct gsi_document *document;
    const struct scope *scope;
    const struct gsi_node *argument;
    struct gsi_place place;
    struct gsi_node values[3];
};

static struct gsi_node malformed(const struct call *call)
{
    return gsi_node_unknown(call->document, call->place, "%s cannot take these arguments",
                            call->argument->name);
}

/* An entry of a section, such as one of the Parameters, or NULL. */
static const struct gsi_node *entry_in(const struct scope *scope, const char *section, const char *name)
{
    struct gsi_document *document = scope->reading->document;
    if (!gsi_document_spend(document, scope->template->place, scope->template->count))
        return NULL;
    return gsi_evaluate_lookup(document, gsi_node_get(scope->template, section), name);
}

static struct gsi_node truth(bool value)
{
    return (struct gsi_node){.kind = GSI_NODE_TEXT, .text = value ? "true" : "false"};
}

static bool is_truth(const struct gsi_node *node, bool value)
{
    return gsi_node_is(node, "", truth(value).text);
}

static struct gsi_node split(struct gsi_document *document, const struct gsi_node *text,
                             const char *separator, bool trim)
{
    struct gsi_children parts = {0};
    for (const char *at = text->text; at && gsi_document_spend(document, text->place, sizeof *text);) {
        const char *end = strstr(at, separator);
        at += trim ? strspn(at, " ") : 0;
        size_t length = end ? (size_t)(end - at) : strlen(at);
        while (trim && length && at[length - 1] == ' ')
            length--;
        gsi_children_add(document, &parts,
                         gsi_node_of_text(document, text->place, (struct gsi_span){at, length}));
        at = end ? end + strlen(separator) : NULL;
    }
    return gsi_children_finish(document, &parts, GSI_NODE_LIST, text->place);
}

static const char *parameter_type(const struct gsi_node *declared)
{
    const struct gsi_node *type = gsi_node_get(declared, "Type");
    return gsi_node_has_kind(type, GSI_NODE_TEXT) ? type->text : "";
}

static bool is_list(const struct gsi_node *declared)
{
    return strstr(parameter_type(declared), "List") != NULL;
}

static struct gsi_node parameter(const struct scope *scope, struct gsi_place place, const char *name,
                                 const struct gsi_node *declared)
{
    /* The default of this type is where the value is kept, not the value. */
    bool stored = strstr(parameter_type(declared), "AWS::SSM::Parameter::Value") != NULL;
    const struct gsi_node *fallback = stored ? NULL : gsi_node_get(declared, "Default");
    struct gsi_node value = gsi_reading_require(scope->reading, place, name,
                                                stored ? "is a parameter kept in Parameter Store"
                                                       : "is a parameter with no default");
    if (value.kind == GSI_NODE_UNKNOWN && fallback) {
        value = *fallback;
        if (scope->reading->defaulted)
            json_object_set_new_nocheck(scope->reading->defaulted, name, json_true());
    }
    return value.kind == GSI_NODE_TEXT && is_list(declared)
               ? split(scope->reading->document, &value, ",", true)
               : value;
}

static struct gsi_node reference(const struct scope *scope, struct gsi_place place, const char *name)
{
    struct gsi_reading *reading = scope->reading;
    if (strcmp(name, "AWS::NoValue") == 0)
        return (struct gsi_node){.place = place};
    const struct gsi_node *declared = entry_in(scope, "Parameters", name);
    if (declared)
        return parameter(scope, place, name, declared);
    struct gsi_node value = gsi_reading_require(reading, place, name, "is known only to a deployed stack");
    if (value.kind == GSI_NODE_UNKNOWN && strcmp(name, "AWS::Region") == 0 && reading->options->region)
        return gsi_node_of_text(reading->document, place, gsi_span_of(reading->options->region));
    return value;
}

static struct gsi_node substitute(const struct gsi_evaluator *evaluator, struct gsi_place place,
                                  const char *text)
{
    const struct scope *scope = evaluator->context;
    if (*text == '!')
        return gsi_evaluate_literal(evaluator->document, place, text + 1);
    const struct gsi_node *own = gsi_evaluate_lookup(evaluator->document, scope->substitutions, text);
    return own ? *own : reference(scope, place, text);
}

static struct gsi_node condition(const struct gsi_evaluator *evaluator, const struct gsi_node *name)
{
    const struct scope *scope = evaluator->context;
    const char *text = name->kind == GSI_NODE_TEXT ? name->text : "";
    const struct gsi_node *definition = entry_in(scope, "Conditions", text);
    struct gsi_node value = gsi_evaluate(evaluator, definition);
    if (value.kind == GSI_NODE_UNKNOWN || is_truth(&value, true) || is_truth(&value, false))
        return value;
    return gsi_node_unknown(evaluator->document, name->place, "Conditions has no true or false \"%.300s\"",
                            text);
}

static struct gsi_node call_ref(const struct call *call)
{
    return reference(call->scope, call->place, call->values[0].text);
}

static struct gsi_node call_import(const struct call *call)
{
    return gsi_reading_require(call->scope->reading, call->place, call->values[0].text,
                               "is another stack's export");
}

static struct gsi_node call_condition(const struct call *call)
{
    return condition(call->evaluator, &call->values[0]);
}

static struct gsi_node join(const struct call *call, const struct gsi_node *list,
                            const struct gsi_node *separator)
{
    struct gsi_splice splice = {0};
    for (size_t i = 0; i < list->count; i++) {
        if (i)
            gsi_splice_add(call->document, &splice, *separator);
        gsi_splice_add(call->document, &splice, list->children[i]);
    }
    return gsi_splice_finish(call->document, &splice, call->place);
}

static struct gsi_node call_join(const struct call *call)
{
    return join(call, &call->values[1], &call->values[0]);
}

static struct gsi_node call_attribute(const struct call *call)
{
    struct gsi_node dot = {.kind = GSI_NODE_TEXT, .place = call->place, .text = "."};
    struct gsi_node name = gsi_evaluate(call->evaluator, call->argument);
    if (name.kind == GSI_NODE_LIST)
        name = join(call, &name, &dot);
    return name.kind == GSI_NODE_TEXT ? reference(call->scope, call->place, name.text) : malformed(call);
}

static struct gsi_node call_sub(const struct call *call)
{
    const struct gsi_node *text = call->argument;
    struct gsi_node substitutions = {.place = call->place};
    if (text->kind == GSI_NODE_LIST && text->count) {
        if (text->count > 1)
            substitutions = gsi_evaluate_children(call->evaluator, &text->children[1]);
        text = &text->children[0];
    }
    if (text->kind != GSI_NODE_TEXT)
        return text->kind == GSI_NODE_UNKNOWN ? *text : malformed(call);
    struct scope scope = {call->scope->reading, call->scope->template, &substitutions};
    struct gsi_evaluator inner = *call->evaluator;
    inner.context = &scope;
    return gsi_evaluate_text(&inner, call->place, text->text);
}

static struct gsi_node call_split(const struct call *call)
{
    const char *separator = call->values[0].text;
    return *separator ? split(call->document, &call->values[1], separator, false) : malformed(call);
}

static struct gsi_node call_select(const struct call *call)
{
    int64_t position = 0;
    if (!gsi_units_parse(call->values[0].text, &position) || (size_t)position >= call->values[1].count)
        return malformed(call);
    return call->values[1].children[position];
}

static struct gsi_node call_find(const struct call *call)
{
    const struct gsi_node *found = entry_in(call->scope, "Mappings", call->values[0].text);
    for (size_t i = 1; i < GSI_COUNT(call->values); i++)
        found = gsi_evaluate_lookup(call->document, found, call->values[i].text);
    if (!found && call->argument->count > GSI_COUNT(call->values))
        found = gsi_node_get(&call->argument->children[GSI_COUNT(call->values)], "DefaultValue");
    if (found)
        return gsi_evaluate(call->evaluator, found);
    return gsi_node_unknown(call->document, call->place, "Mappings has no %.200s, %.200s, %.200s",
                            call->values[0].text, call->values[1].text, call->values[2].text);
}

static struct gsi_node call_if(const struct call *call)
{
    if (call->argument->kind != GSI_NODE_LIST || call->argument->count != 3)
        return malformed(call);
    const struct gsi_node *arguments = call->argument->children;
    struct gsi_node test = condition(call->evaluator, &arguments[0]);
    if (test.kind == GSI_NODE_UNKNOWN)
        return test;
    return gsi_evaluate(call->evaluator, &arguments[is_truth(&test, true) ? 1 : 2]);
}

/* YAML's True and a parameter's "true" are equal. */
static struct gsi_node call_equals(const struct call *call)
{
    const struct gsi_node *a = &call->values[0];
    bool boolean = is_truth(a, true) || is_truth(a, false);
    return truth((boolean ? strcasecmp : strcmp)(a->text, call->values[1].text) == 0);
}

/* One `decisive` operand settles the result, whatever is unknown about the others. */
static struct gsi_node combine(const struct call *call, bool decisive)
{
    if (call->argument->kind != GSI_NODE_LIST)
        return malformed(call);
    struct gsi_node result = truth(!decisive);
    for (size_t i = 0; i < call->argument->count; i++) {
        struct gsi_node operand = gsi_evaluate(call->evaluator, &call->argument->children[i]);
        if (is_truth(&operand, decisive))
            return operand;
        if (!is_truth(&operand, !decisive))
            result = operand.kind == GSI_NODE_UNKNOWN ? operand : malformed(call);
    }
    return result;
}

static struct gsi_node call_and(const struct call *call)
{
    return combine(call, false);
}

static struct gsi_node call_or(const struct call *call)
{
    return combine(call, true);
}

static struct gsi_node call_not(const struct call *call)
{
    struct gsi_node operand = call_and(call);
    return operand.kind == GSI_NODE_TEXT ? truth(is_truth(&operand, false)) : operand;
}

static const struct function {
    const char *name;
    const char *takes; /* a letter for each value: t for text, l for a list. A lone value is not in a list */
    struct gsi_node (*call)(const struct call *call);
} functions[] = {
    {"Ref", "t", call_ref},
    {"Condition", "t", call_condition},
    {"Fn::ImportValue", "t", call_import},
    {"Fn::Join", "tl", call_join},
    {"Fn::Split", "tt", call_split},
    {"Fn::Select", "tl", call_select},
    {"Fn::FindInMap", "ttt", call_find},
    {"Fn::Equals", "tt", call_equals},
    {"Fn::GetAtt", "", call_attribute},
    {"Fn::Sub", "", call_sub},
    {"Fn::If", "", call_if},
    {"Fn::And", "", call_and},
    {"Fn::Or", "", call_or},
    {"Fn::Not", "", call_not},
};

static struct gsi_node apply(const struct gsi_evaluator *evaluator, const struct function *function,
                             const struct gsi_node *argument)
{
    struct call call = {evaluator, evaluator->document, evaluator->context, argument, argument->place};
    size_t count = strlen(function->takes);
    if (argument->kind == GSI_NODE_UNKNOWN)
        return *argument;
    if (count > 1 && (argument->kind != GSI_NODE_LIST || argument->count < count))
        return malformed(&call);
    for (size_t i = 0; i < count; i++) {
        call.values[i] = gsi_evaluate(evaluator, count > 1 ? &argument->children[i] : argument);
        if (call.values[i].kind == GSI_NODE_UNKNOWN)
            return call.values[i];
        if (call.values[i].kind != (function->takes[i] == 't' ? GSI_NODE_TEXT : GSI_NODE_LIST))
            return malformed(&call);
    }
    return function->call(&call);
}

static struct gsi_node evaluate_map(const struct gsi_evaluator *evaluator, const struct gsi_node *map)
{
    for (size_t i = 0; map->count == 1 && i < GSI_COUNT(functions); i++)
        if (strcasecmp(map->children->name, functions[i].name) == 0)
            return apply(evaluator, &functions[i], map->children);
    for (size_t i = 0; i < map->count; i++)
        if (strncmp(map->children[i].name, "Fn::", 4) == 0)
            return gsi_node_unknown(
                evaluator->document, map->children[i].place,
                "only CloudFormation can work out %.300s here; pass the processed template",
                map->children[i].name);
    return gsi_evaluate_children(evaluator, map);
}

/* A file that serverless.yml includes looks like a template, and may be passed on its own. */
static bool has_serverless_variable(const struct scope *scope, const char *text)
{
    static const char *const openings[] = {"${self:", "${opt:", "${env:", "${sls:", "${param:", "${file("};
    for (size_t i = 0; i < GSI_COUNT(openings); i++)
        if (strstr(text, openings[i]))
            return !gsi_evaluate_lookup(scope->reading->document, scope->template,
                                        "AWSTemplateFormatVersion");
    return false;
}

static struct gsi_node evaluate_node(const struct gsi_evaluator *evaluator, const struct gsi_node *node)
{
    const struct scope *scope = evaluator->context;
    struct gsi_node value =
        node->kind == GSI_NODE_MAP ? evaluate_map(evaluator, node) : gsi_evaluate_children(evaluator, node);
    if (value.kind == GSI_NODE_TEXT && strstr(value.text, "{{resolve:") && strstr(value.text, "}}"))
        return gsi_reading_require(scope->reading, node->place, value.text,
                                   "is looked up when the stack is deployed");
    if (value.kind == GSI_NODE_TEXT && has_serverless_variable(scope, value.text))
        return gsi_node_unknown(evaluator->document, node->place,
                                "%.300s has a variable of serverless.yml; pass that file instead",
                                value.text);
    return value;
}

struct gsi_node gsi_intrinsic_resolve(struct gsi_reading *reading, const struct gsi_node *template,
                                      const struct gsi_node *node)
{
    struct scope scope = {reading, template, NULL};
    struct gsi_evaluator evaluator = {reading->document, &scope, evaluate_node, substitute};
    return gsi_evaluate(&evaluator, node);
}

struct gsi_node gsi_intrinsic_condition(struct gsi_reading *reading, const struct gsi_node *template,
                                        const struct gsi_node *condition)
{
    if (!condition)
        return truth(true);
    struct gsi_node test = gsi_node_wrap(reading->document, "Condition", *condition);
    return gsi_intrinsic_resolve(reading, template, &test);
}

static void check_allowed(struct gsi_document *document, const struct gsi_node *declared, const char *value)
{
    const struct gsi_node *allowed = gsi_node_get(declared, "AllowedValues");
    if (!gsi_node_has_kind(allowed, GSI_NODE_LIST) || is_list(declared))
        return;
    struct gsi_buf choices = {0};
    bool found = false;
    for (size_t i = 0; i < allowed->count; i++) {
        const struct gsi_node *choice = &allowed->children[i];
        found = found || choice->kind != GSI_NODE_TEXT || strcmp(choice->text, value) == 0 ||
                ((is_truth(choice, true) || is_truth(choice, false)) && gsi_node_is(choice, "", value));
        if (!found && choices.size < GSI_KB)
            gsi_buf_printf(&choices, "%s%.100s", i ? ", " : "", choice->text);
    }
    if (!found)
        gsi_document_fail(document, allowed->place, "--param %s must be one of %s", declared->name,
                          gsi_buf_text(&choices));
    gsi_buf_free(&choices);
}

void gsi_intrinsic_declare(struct gsi_reading *reading, const struct gsi_node *template)
{
    static const char *const pseudo[] = {"AWS::AccountId", "AWS::Partition", "AWS::Region",
                                         "AWS::StackId",   "AWS::StackName", "AWS::URLSuffix"};
    for (size_t i = 0; i < GSI_COUNT(pseudo); i++)
        gsi_reading_parameter(reading, template->place, pseudo[i]);
    const struct gsi_node *parameters = gsi_node_get(template, "Parameters");
    for (size_t i = 0; gsi_node_has_kind(parameters, GSI_NODE_MAP) && i < parameters->count; i++) {
        const struct gsi_node *declared = &parameters->children[i];
        struct gsi_node given = gsi_reading_parameter(reading, declared->place, declared->name);
        if (given.kind == GSI_NODE_TEXT)
            check_allowed(reading->document, declared, given.text);
    }
}
