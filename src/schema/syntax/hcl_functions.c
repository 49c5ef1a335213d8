/* The few functions of Terraform that names and lists of indexes are commonly made with. */
#include "schema/syntax/evaluate.h"
#include "schema/syntax/hcl_expression.h"

struct call {
    struct gsi_document *document;
    const struct gsi_node *arguments;
    size_t count;
    struct gsi_splice text; /* the result, unless `value` is set */
    const struct gsi_node *value;
};

/* Only ASCII: other letters need Unicode's tables. */
static bool change_case(struct call *call, char from, char to)
{
    for (const char *at = call->arguments[0].text; *at; at++) {
        if ((unsigned char)*at >= 0x80)
            return false;
        char changed = (char)(*at >= from && *at <= from + 'z' - 'a' ? *at - from + to : *at);
        gsi_buf_add(&call->text.text, &changed, 1);
    }
    return true;
}

static bool call_lower(struct call *call)
{
    return change_case(call, 'A', 'a');
}

static bool call_upper(struct call *call)
{
    return change_case(call, 'a', 'A');
}

static bool call_format(struct call *call)
{
    size_t next = 1;
    for (const char *at = call->arguments[0].text; *at; at++) {
        if (*at != '%')
            gsi_buf_add(&call->text.text, at, 1);
        else if (*++at == 's' && next < call->count)
            gsi_splice_add(call->document, &call->text, call->arguments[next++]);
        else
            return false;
    }
    return next == call->count;
}

static bool call_join(struct call *call)
{
    const struct gsi_node *list = &call->arguments[1];
    for (size_t i = 0; i < list->count; i++) {
        if (i)
            gsi_splice_add(call->document, &call->text, call->arguments[0]);
        gsi_splice_add(call->document, &call->text, list->children[i]);
    }
    return true;
}

/* What starts with a slash may be a regular expression. */
static bool call_replace(struct call *call)
{
    const char *at = call->arguments[0].text;
    const char *old = call->arguments[1].text;
    if (!*old || (*old == '/' && old[1]))
        return false;
    for (const char *found = strstr(at, old); found && gsi_document_ok(call->document);
         found = strstr(at, old)) {
        gsi_buf_add(&call->text.text, at, (size_t)(found - at));
        gsi_splice_add(call->document, &call->text, call->arguments[2]);
        at = found + strlen(old);
    }
    gsi_buf_add_text(&call->text.text, at);
    return true;
}

static bool call_lookup(struct call *call)
{
    call->value = gsi_evaluate_lookup(call->document, &call->arguments[0], call->arguments[1].text);
    if (!call->value && call->count == 3)
        call->value = &call->arguments[2];
    return call->value != NULL;
}

/* Joins maps, where a later member wins, or lists. */
static bool combine(struct call *call)
{
    struct gsi_node first = call->arguments[0];
    struct gsi_children children = {0};
    for (size_t i = 0; i < call->count; i++) {
        const struct gsi_node *part = &call->arguments[i];
        for (size_t m = 0; m < part->count && gsi_document_spend(call->document, first.place, sizeof first);
             m++)
            gsi_children_set(call->document, &children, part->children[m]);
    }
    struct gsi_node whole = gsi_children_finish(call->document, &children, first.kind, first.place);
    call->value = gsi_node_wrap(call->document, NULL, whole).children;
    return true;
}

static const struct function {
    const char *name;
    const char *takes; /* a letter for each argument: text, list, map or any. The last stands for any more */
    size_t least;
    size_t most;
    bool (*call)(struct call *call);
} functions[] = {
    {"lower", "t", 1, 1, call_lower},          {"upper", "t", 1, 1, call_upper},
    {"format", "t", 1, SIZE_MAX, call_format}, {"join", "tl", 2, 2, call_join},
    {"replace", "t", 3, 3, call_replace},      {"lookup", "mta", 2, 3, call_lookup},
    {"merge", "m", 1, SIZE_MAX, combine},      {"concat", "l", 1, SIZE_MAX, combine},
};

static bool apply(struct gsi_document *document, const struct function *function,
                  const struct gsi_node *arguments, struct gsi_node *result)
{
    static const char letters[] = {[GSI_NODE_TEXT] = 't', [GSI_NODE_LIST] = 'l', [GSI_NODE_MAP] = 'm'};
    for (size_t i = 0; i < arguments->count; i++) {
        char wanted = function->takes[GSI_MIN(i, strlen(function->takes) - 1)];
        *result = arguments->children[i];
        if (wanted != 'a' && (result->kind == GSI_NODE_UNKNOWN || letters[result->kind] != wanted))
            return result->kind == GSI_NODE_UNKNOWN;
    }
    struct call call = {document, arguments->children, arguments->count};
    bool known = function->call(&call);
    gsi_document_spend(document, arguments->place, call.text.text.size);
    struct gsi_node text = gsi_splice_finish(document, &call.text, arguments->place);
    *result = call.value ? *call.value : text;
    return known;
}

bool gsi_hcl_call(struct gsi_document *document, const char *name, const struct gsi_node *arguments,
                  struct gsi_node *result)
{
    for (size_t i = 0; i < GSI_COUNT(functions); i++)
        if (strcmp(name, functions[i].name) == 0)
            return arguments->count >= functions[i].least && arguments->count <= functions[i].most &&
                   apply(document, &functions[i], arguments, result);
    return false;
}
