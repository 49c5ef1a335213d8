/* Expressions are worked out while they are parsed. A function that returns false has met something that it
 * does not know, and leaves the cursor anywhere: `expression` then starts again, and skips the whole. */
#include "schema/syntax/hcl_expression.h"

#include "schema/syntax/evaluate.h"
#include "schema/syntax/hcl_scan.h"

struct reader {
    const struct gsi_hcl_scope *scope;
    struct gsi_document *document;
    struct gsi_cursor cursor;
    struct gsi_place origin; /* of the attribute, which stands for all on its first line */
    bool lines;              /* line ends are blanks */
};

static struct gsi_node expression(struct reader *reader, bool lines);

static struct gsi_place here(const struct reader *reader)
{
    return reader->cursor.place.line == reader->origin.line ? reader->origin : reader->cursor.place;
}

static bool take(struct reader *reader, const char *text)
{
    gsi_hcl_skip_blanks(&reader->cursor, reader->lines);
    return gsi_hcl_take(&reader->cursor, text);
}

static bool take_closing(struct reader *reader, const char *bracket)
{
    gsi_hcl_skip_blanks(&reader->cursor, true);
    return gsi_hcl_take(&reader->cursor, bracket);
}

static const char *take_name(struct reader *reader)
{
    return gsi_document_keep(reader->document, gsi_hcl_take_name(&reader->cursor));
}

/* The value of what lies between `start` and `end`, of which a message shows the first line. */
static struct gsi_node left_to_terraform(const struct reader *start, const char *end)
{
    const char *source = start->cursor.at;
    int length = 0;
    while (source + length < end && length < 200 && !strchr("\r\n", source[length]))
        length++;
    gsi_document_spend(start->document, here(start), GSI_KB / 4 + (size_t)(end - source));
    if (!start->scope->reference)
        return gsi_node_unknown(start->document, here(start), GSI_HCL_UNKNOWN "this value; " GSI_HCL_ADVICE);
    return gsi_node_unknown(start->document, here(start), GSI_HCL_UNKNOWN "%.*s%s; " GSI_HCL_ADVICE, length,
                            source, source + length < end ? " ..." : "");
}

bool gsi_hcl_is_expression(const struct gsi_node *value, const char *start)
{
    const char *source =
        gsi_node_has_kind(value, GSI_NODE_UNKNOWN) ? gsi_after(value->text, GSI_HCL_UNKNOWN) : NULL;
    return source && gsi_after(source, start);
}

static struct gsi_node truth(struct gsi_place place, bool value)
{
    return (struct gsi_node){
        .kind = GSI_NODE_TEXT, .typed = true, .place = place, .text = value ? "true" : "false"};
}

static bool is_truth(const struct gsi_node *node, bool value)
{
    return node->kind == GSI_NODE_TEXT && strcmp(node->text, value ? "true" : "false") == 0;
}

/* HCL's escapes are JSON's, but for \U, which leaves the string unknown. */
static void add_escape(struct reader *reader, struct gsi_splice *splice)
{
    const char *at = reader->cursor.at;
    size_t length = strnlen(at, at[1] == 'u' ? strlen("\\u0000") : 2);
    char *quoted = gsi_format("\"%.*s\"", (int)length, at);
    gsi_splice_add(reader->document, splice,
                   gsi_parse_json_string(reader->document, here(reader), gsi_span_of(quoted)));
    free(quoted);
    gsi_cursor_advance(&reader->cursor, length);
}

/* Reads past the closing quote if `quoted`, or else to the end. A lone "${...}" keeps the kind of its value.
 */
static bool template(struct reader *reader, bool quoted, struct gsi_node *value)
{
    struct gsi_cursor *cursor = &reader->cursor;
    struct gsi_place place = here(reader);
    const char *start = cursor->at;
    struct gsi_splice splice = {0};
    bool known = true;
    bool lone = false;
    while (known && *cursor->at && !(quoted && *cursor->at == '"')) {
        lone = cursor->at == start && gsi_hcl_looking_at(cursor, "${");
        if (gsi_hcl_take(cursor, "$${") || gsi_hcl_take(cursor, "%%{")) {
            gsi_buf_add(&splice.text, cursor->at - 2, 2);
        } else if (gsi_hcl_take(cursor, "${")) {
            *value = expression(reader, true);
            gsi_splice_add(reader->document, &splice, *value);
            known = take_closing(reader, "}");
        } else if (quoted && *cursor->at == '\\') {
            add_escape(reader, &splice);
        } else {
            known = !gsi_hcl_looking_at(cursor, "%{");
            gsi_buf_add(&splice.text, cursor->at, 1);
            gsi_cursor_advance(cursor, 1);
        }
    }
    struct gsi_node text = gsi_splice_finish(reader->document, &splice, place);
    if (!lone)
        *value = text;
    return known && (!quoted || gsi_hcl_take(cursor, "\""));
}

static bool starts_loop(struct gsi_cursor cursor)
{
    gsi_hcl_skip_blanks(&cursor, true);
    return gsi_span_is(gsi_hcl_take_name(&cursor), "for");
}

/* The items of a list, or the arguments of a call, up to `close`. */
static bool items(struct reader *reader, const char *close, struct gsi_node *list)
{
    struct gsi_place place = here(reader);
    struct gsi_children children = {0};
    bool known = !starts_loop(reader->cursor);
    while (known && !take_closing(reader, close)) {
        gsi_children_add(reader->document, &children, gsi_node_named(NULL, expression(reader, true)));
        known = gsi_document_ok(reader->document) &&
                (take_closing(reader, ",") || gsi_hcl_looking_at(&reader->cursor, close));
    }
    *list = gsi_children_finish(reader->document, &children, GSI_NODE_LIST, place);
    return known;
}

static bool term(struct reader *reader, struct gsi_node *value);

static bool member(struct reader *reader, struct gsi_children *members)
{
    struct gsi_place place = here(reader);
    struct gsi_node key = {.kind = GSI_NODE_TEXT, .text = take_name(reader)};
    if ((!*key.text && !term(reader, &key)) || key.kind != GSI_NODE_TEXT ||
        !(take(reader, "=") || take(reader, ":")))
        return false;
    struct gsi_node value = expression(reader, false);
    if (value.kind != GSI_NODE_UNKNOWN)
        value.place = place;
    gsi_children_set(reader->document, members, gsi_node_named(key.text, value));
    take_closing(reader, ",");
    return gsi_document_ok(reader->document);
}

static bool object(struct reader *reader, struct gsi_node *map)
{
    struct gsi_place place = here(reader);
    struct gsi_children members = {0};
    bool known = !starts_loop(reader->cursor) && gsi_document_enter(reader->document, place);
    bool entered = known;
    while (known && !take_closing(reader, "}"))
        known = member(reader, &members);
    if (entered)
        gsi_document_leave(reader->document);
    *map = gsi_children_finish(reader->document, &members, GSI_NODE_MAP, place);
    return known;
}

static bool call(struct reader *reader, const char *name, struct gsi_node *value)
{
    struct gsi_node arguments;
    if (!items(reader, ")", &arguments))
        return false;
    if (!reader->scope->types)
        return gsi_hcl_call(reader->document, name, &arguments, value);
    *value = gsi_node_wrap(reader->document, name, arguments);
    return true;
}

bool gsi_hcl_is_plain_number(const char *text)
{
    const char *digits = text + (*text == '-');
    return *digits && !digits[strspn(digits, GSI_DIGITS)] && (*digits != '0' || !text[1]);
}

/* What starts with a letter or a digit. */
static bool word(struct reader *reader, struct gsi_node *value)
{
    const struct gsi_hcl_scope *scope = reader->scope;
    struct gsi_place place = here(reader);
    const char *name = take_name(reader);
    *value = (struct gsi_node){.kind = GSI_NODE_TEXT, .typed = true, .place = place, .text = name};
    if (strchr(GSI_DIGITS "-", *name))
        return gsi_hcl_is_plain_number(name);
    if (take(reader, "("))
        return call(reader, name, value);
    if (strcmp(name, "null") == 0)
        *value = (struct gsi_node){.place = place};
    if (!value->kind || is_truth(value, true) || is_truth(value, false) || scope->types)
        return true;
    return take(reader, ".") && scope->reference &&
           scope->reference(scope, place, name, take_name(reader), value);
}

/* Replaces `value` with the member or the item that `key` names. */
static bool step_into(struct gsi_document *document, struct gsi_node *value, struct gsi_node key)
{
    if (value->kind == GSI_NODE_UNKNOWN)
        return !gsi_hcl_is_expression(value, ""); /* the whole of the source then says more */
    if (key.kind != GSI_NODE_TEXT) {
        *value = key;
        return key.kind == GSI_NODE_UNKNOWN;
    }
    const struct gsi_node *found = gsi_evaluate_lookup(document, value, key.text);
    if (value->kind == GSI_NODE_LIST && *key.text && !key.text[strspn(key.text, GSI_DIGITS)]) {
        size_t position = strtoul(key.text, NULL, 10);
        found = position < value->count ? &value->children[position] : NULL;
    }
    if (found)
        *value = *found;
    return found != NULL;
}

static bool term(struct reader *reader, struct gsi_node *value)
{
    bool known = false;
    if (take(reader, "\"")) {
        known = template(reader, true, value);
    } else if (take(reader, "[")) {
        known = items(reader, "]", value);
    } else if (take(reader, "{")) {
        known = object(reader, value);
    } else if (take(reader, "(")) {
        *value = expression(reader, true);
        known = take_closing(reader, ")");
    } else {
        known = word(reader, value);
    }
    while (known) {
        if (take(reader, "."))
            known = step_into(reader->document, value,
                              (struct gsi_node){.kind = GSI_NODE_TEXT, .text = take_name(reader)});
        else if (take(reader, "["))
            known = step_into(reader->document, value, expression(reader, true)) && take_closing(reader, "]");
        else
            break;
    }
    return known;
}

static bool is_logical(const struct gsi_node *value)
{
    return value->kind == GSI_NODE_UNKNOWN || is_truth(value, true) || is_truth(value, false);
}

static bool negation(struct reader *reader, struct gsi_node *value)
{
    bool negated = take(reader, "!");
    if (!term(reader, value) || (negated && !is_logical(value)))
        return false;
    if (negated && value->kind == GSI_NODE_TEXT)
        *value = truth(value->place, is_truth(value, false));
    return true;
}

static bool comparison(struct reader *reader, struct gsi_node *value)
{
    if (!negation(reader, value))
        return false;
    bool equal = take(reader, "==");
    if (!equal && !take(reader, "!="))
        return true;
    struct gsi_node other;
    if (!negation(reader, &other))
        return false;
    if (value->kind == GSI_NODE_UNKNOWN || other.kind == GSI_NODE_UNKNOWN) {
        *value = value->kind == GSI_NODE_UNKNOWN ? *value : other;
        return true;
    }
    bool texts = value->kind == GSI_NODE_TEXT && other.kind == GSI_NODE_TEXT;
    /* Whether 1 equals "1" depends on conversions that are not followed here. */
    if (value->kind && other.kind && (!texts || value->typed != other.typed))
        return false;
    *value = truth(here(reader),
                   (texts ? strcmp(value->text, other.text) == 0 : value->kind == other.kind) == equal);
    return true;
}

/* Operands joined by || if `any`, or else by &&. One of them can settle it, whatever the others are. */
static bool junction(struct reader *reader, bool any, struct gsi_node *value)
{
    if (!(any ? junction(reader, false, value) : comparison(reader, value)))
        return false;
    while (take(reader, any ? "||" : "&&")) {
        struct gsi_node other;
        if (!(any ? junction(reader, false, &other) : comparison(reader, &other)) || !is_logical(value) ||
            !is_logical(&other))
            return false;
        if (is_truth(&other, any) || is_truth(value, !any))
            *value = other;
        value->typed = true;
    }
    return true;
}

static bool conditional(struct reader *reader, struct gsi_node *value)
{
    if (!junction(reader, true, value))
        return false;
    if (!take(reader, "?"))
        return true;
    struct gsi_node yes = expression(reader, reader->lines);
    if (!take(reader, ":") || !is_logical(value))
        return false;
    struct gsi_node no = expression(reader, reader->lines);
    if (value->kind == GSI_NODE_TEXT)
        *value = is_truth(value, true) ? yes : no;
    return true;
}

static struct gsi_node expression(struct reader *reader, bool lines)
{
    gsi_hcl_skip_blanks(&reader->cursor, lines);
    const struct reader start = *reader;
    struct gsi_node value = {.place = here(reader)};
    if (!gsi_document_spend(reader->document, value.place, sizeof value) ||
        !gsi_document_enter(reader->document, value.place))
        return value;
    reader->lines = lines;
    bool known = conditional(reader, &value);
    gsi_hcl_skip_blanks(&reader->cursor, lines);
    if (!known || !strchr("\n,:)]}", *reader->cursor.at)) {
        struct gsi_hcl_parser parser = {reader->document, start.cursor};
        value = left_to_terraform(&start, gsi_hcl_skip_expression(&parser, lines));
        reader->cursor = parser.cursor;
    }
    reader->lines = start.lines;
    gsi_document_leave(reader->document);
    return value;
}

static struct gsi_node evaluate_node(const struct gsi_evaluator *evaluator, const struct gsi_node *node)
{
    const struct gsi_hcl_scope *scope = evaluator->context;
    if (node->count) {
        struct gsi_children children = {0};
        for (size_t i = 0; i < node->count; i++)
            gsi_children_add(scope->document, &children, gsi_evaluate(evaluator, &node->children[i]));
        return gsi_children_finish(scope->document, &children, node->kind, node->place);
    }
    if (node->kind != GSI_NODE_TEXT || node->typed || !(node->expression || scope->reference))
        return *node;
    const struct reader start = {scope,
                                 scope->document,
                                 {node->text, node->text + strlen(node->text), node->place},
                                 node->place,
                                 true};
    struct reader reader = start;
    struct gsi_node value = {0};
    if (node->expression)
        value = expression(&reader, true);
    bool known = node->expression ? !*reader.cursor.at : template(&reader, false, &value);
    return known ? value : left_to_terraform(&start, start.cursor.end);
}

struct gsi_node gsi_hcl_evaluate(const struct gsi_hcl_scope *scope, const struct gsi_node *node)
{
    struct gsi_hcl_scope context = *scope;
    return gsi_evaluate(&(struct gsi_evaluator){scope->document, &context, evaluate_node}, node);
}
