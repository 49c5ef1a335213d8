/* The structure of a Terraform file: blocks, attributes, strings and lists. Other expressions are only
 * skipped, and kept as text. No C library parses HCL. */
#include "schema/syntax/parse.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

struct parser {
    struct gsi_document *document;
    struct gsi_cursor cursor;
};

static bool looking_at(const struct gsi_cursor *cursor, const char *text)
{
    return strncmp(cursor->at, text, strlen(text)) == 0;
}

static bool take(struct gsi_cursor *cursor, const char *text)
{
    bool found = looking_at(cursor, text);
    gsi_cursor_advance(cursor, found ? strlen(text) : 0);
    return found;
}

static struct gsi_span take_name(struct gsi_cursor *cursor)
{
    struct gsi_span name = {cursor->at, strspn(cursor->at, NAME_CHARACTERS)};
    gsi_cursor_advance(cursor, name.size);
    return name;
}

/* Skips spaces and comments, and line ends too if `lines`. */
static void skip_blanks(struct gsi_cursor *cursor, bool lines)
{
    for (;;) {
        gsi_cursor_advance(cursor, strspn(cursor->at, lines ? " \t\r\n" : " \t\r"));
        const char *close = looking_at(cursor, "/*") ? strstr(cursor->at + 2, "*/") : NULL;
        if (close)
            gsi_cursor_advance(cursor, (size_t)(close - cursor->at) + 2);
        else if (looking_at(cursor, "#") || looking_at(cursor, "//"))
            gsi_cursor_advance(cursor, strcspn(cursor->at, "\n"));
        else
            return;
    }
}

bool gsi_looks_like_hcl(struct gsi_cursor cursor)
{
    skip_blanks(&cursor, true);
    bool named = take_name(&cursor).size > 0 && looking_at(&cursor, " ");
    skip_blanks(&cursor, false);
    return named && (looking_at(&cursor, "\"") || looking_at(&cursor, "{"));
}

static void reject(struct parser *parser, struct gsi_place place, const char *problem)
{
    gsi_document_fail(parser->document, place, "not valid Terraform: %s", problem);
}

static void skip_token(struct parser *parser);

/* Skips past `close`, the opening bracket having been taken at `start`. */
static void skip_group(struct parser *parser, struct gsi_place start, const char *close)
{
    if (!gsi_document_enter(parser->document, start))
        return;
    for (skip_blanks(&parser->cursor, true);
         gsi_document_ok(parser->document) && !take(&parser->cursor, close);
         skip_blanks(&parser->cursor, true)) {
        if (strchr(")]}", *parser->cursor.at))
            reject(parser, start, "this bracket is never closed");
        skip_token(parser);
    }
    gsi_document_leave(parser->document);
}

static void skip_string(struct parser *parser, struct gsi_place start)
{
    struct gsi_cursor *cursor = &parser->cursor;
    while (gsi_document_ok(parser->document) && !take(cursor, "\"")) {
        if (!*cursor->at || *cursor->at == '\n')
            reject(parser, start, "this string is never closed");
        else if (take(cursor, "${") || take(cursor, "%{"))
            skip_group(parser, start, "}");
        else if (!take(cursor, "$${") && !take(cursor, "%%{"))
            gsi_cursor_advance(cursor, *cursor->at == '\\' ? 2 : 1);
    }
}

static void skip_heredoc(struct parser *parser, struct gsi_place start)
{
    struct gsi_cursor *cursor = &parser->cursor;
    struct gsi_span marker = take_name(cursor);
    for (;;) {
        gsi_cursor_advance(cursor, strcspn(cursor->at, "\n"));
        if (!take(cursor, "\n")) {
            reject(parser, start, "this heredoc is never closed");
            return;
        }
        gsi_cursor_advance(cursor, strspn(cursor->at, " \t"));
        if (gsi_span_equal(take_name(cursor), marker) &&
            strchr("\n", cursor->at[strspn(cursor->at, " \t\r")]))
            return;
    }
}

static void skip_token(struct parser *parser)
{
    struct gsi_cursor *cursor = &parser->cursor;
    struct gsi_place start = cursor->place;
    if (take(cursor, "\""))
        skip_string(parser, start);
    else if (take(cursor, "("))
        skip_group(parser, start, ")");
    else if (take(cursor, "["))
        skip_group(parser, start, "]");
    else if (take(cursor, "{"))
        skip_group(parser, start, "}");
    else if (take(cursor, "<<-") || take(cursor, "<<"))
        skip_heredoc(parser, start);
    else if (looking_at(cursor, "/*"))
        reject(parser, start, "this comment is never closed");
    else if (!take_name(cursor).size)
        gsi_cursor_advance(cursor, 1);
}

/* HCL's escapes are JSON's, but for \U, which leaves the string unknown. */
static struct gsi_node decode_string(struct parser *parser, struct gsi_place place, struct gsi_span quoted)
{
    json_t *value = gsi_json_parse(quoted);
    struct gsi_node node =
        value ? gsi_node_of_text(parser->document, place,
                                 (struct gsi_span){json_string_value(value), json_string_length(value)})
              : gsi_node_unknown(
                    parser->document, place,
                    "only Terraform can work out this string; pass the output of `terraform show -json`");
    json_decref(value);
    return node;
}

static struct gsi_node parse_expression(struct parser *parser, bool lines);

/* Reads a list that is known to be closed. */
static struct gsi_node parse_list(struct parser inner)
{
    struct gsi_place place = inner.cursor.place;
    struct gsi_children items = {0};
    take(&inner.cursor, "[");
    if (gsi_document_enter(inner.document, place)) {
        for (skip_blanks(&inner.cursor, true); gsi_document_ok(inner.document) && *inner.cursor.at != ']';
             skip_blanks(&inner.cursor, true)) {
            gsi_children_add(inner.document, &items, parse_expression(&inner, true));
            take(&inner.cursor, ",");
        }
        gsi_document_leave(inner.document);
    }
    return gsi_children_finish(inner.document, &items, GSI_NODE_LIST, place);
}

static bool opens_literal_list(struct gsi_cursor cursor)
{
    if (!take(&cursor, "["))
        return false;
    skip_blanks(&cursor, true);
    return !gsi_span_is(take_name(&cursor), "for");
}

/* Reads to a comma or a closing bracket or, unless `lines`, to the end of the line. */
static struct gsi_node parse_expression(struct parser *parser, bool lines)
{
    skip_blanks(&parser->cursor, lines);
    struct parser start = *parser;
    struct gsi_place place = start.cursor.place;
    struct gsi_span text = {start.cursor.at, 0};
    size_t tokens = 0;
    for (; gsi_document_ok(parser->document) && !strchr("\n,)]}", *parser->cursor.at); tokens++) {
        skip_token(parser);
        text.size = (size_t)(parser->cursor.at - text.data);
        skip_blanks(&parser->cursor, lines);
    }
    if (!tokens)
        reject(parser, place, "expected a value");
    if (!gsi_document_count(parser->document, place, 1) || gsi_span_is(text, "null"))
        return (struct gsi_node){.place = place};
    if (tokens == 1 && *text.data == '"')
        return decode_string(parser, place, text);
    if (tokens == 1 && opens_literal_list(start.cursor))
        return parse_list(start);
    if (strspn(text.data, "-0123456789") == text.size)
        return gsi_node_of_text(parser->document, place, text);
    char *template = gsi_format("${%.*s}", (int)text.size, text.data);
    struct gsi_node node = gsi_node_of_text(parser->document, place, gsi_span_of(template));
    free(template);
    return node;
}

static struct gsi_node parse_body(struct parser *parser, struct gsi_place place, bool nested);

/* Reads what follows a block's type: its labels, then its body. */
static struct gsi_node parse_block(struct parser *parser, struct gsi_place place)
{
    struct gsi_node node = {.place = place};
    if (!gsi_document_count(parser->document, place, 1) || !gsi_document_enter(parser->document, place))
        return node;
    skip_blanks(&parser->cursor, false);
    struct gsi_cursor start = parser->cursor;
    if (take(&parser->cursor, "{")) {
        node = parse_body(parser, place, true);
    } else if (*start.at == '"' || strspn(start.at, NAME_CHARACTERS)) {
        skip_token(parser);
        size_t quote = *start.at == '"' && gsi_document_ok(parser->document);
        struct gsi_span label = {start.at + quote, (size_t)(parser->cursor.at - start.at) - 2 * quote};
        node = gsi_node_wrap(parser->document, gsi_document_keep(parser->document, label),
                             parse_block(parser, place));
    } else {
        reject(parser, start.place, "expected '=' or '{'");
    }
    gsi_document_leave(parser->document);
    return node;
}

static int by_type_then_line(const void *left, const void *right)
{
    const struct gsi_node *a = ((const struct gsi_node *)left)->children;
    const struct gsi_node *b = ((const struct gsi_node *)right)->children;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->place.line > b->place.line) - (a->place.line < b->place.line);
}

/* Adds a list to `members` for each type of block. Each block is a map from its type to its content. */
static void group_blocks(struct gsi_document *document, struct gsi_children *blocks,
                         struct gsi_children *members)
{
    if (blocks->count)
        qsort(blocks->at, blocks->count, sizeof *blocks->at, by_type_then_line);
    struct gsi_children group = {0};
    for (size_t i = 0; i < blocks->count; i++) {
        struct gsi_node block = *blocks->at[i].children;
        const char *type = block.name;
        block.name = NULL;
        gsi_children_add(document, &group, block);
        if (i + 1 == blocks->count || strcmp(blocks->at[i + 1].children->name, type) != 0) {
            struct gsi_node list = gsi_children_finish(document, &group, GSI_NODE_LIST, group.at[0].place);
            list.name = type;
            gsi_children_add(document, members, list);
        }
    }
    free(blocks->at);
}

static struct gsi_node parse_body(struct parser *parser, struct gsi_place place, bool nested)
{
    struct gsi_document *document = parser->document;
    struct gsi_cursor *cursor = &parser->cursor;
    struct gsi_children members = {0};
    struct gsi_children blocks = {0};
    for (skip_blanks(cursor, true); gsi_document_ok(document); skip_blanks(cursor, true)) {
        if (nested ? take(cursor, "}") : cursor->at == cursor->end)
            break;
        struct gsi_place start = cursor->place;
        const char *name = gsi_document_keep(document, take_name(cursor));
        skip_blanks(cursor, false);
        if (!*name && cursor->at == cursor->end) {
            reject(parser, place, "this block is never closed");
        } else if (!*name) {
            reject(parser, start, "expected the name of an attribute or a block");
        } else if (take(cursor, "=")) {
            struct gsi_node value = parse_expression(parser, false);
            value.name = name;
            value.place = start;
            gsi_children_add(document, &members, value);
        } else {
            gsi_children_add(document, &blocks, gsi_node_wrap(document, name, parse_block(parser, start)));
        }
    }
    group_blocks(document, &blocks, &members);
    return gsi_children_finish(document, &members, GSI_NODE_MAP, place);
}

struct gsi_node gsi_parse_hcl(struct gsi_document *document, struct gsi_cursor cursor)
{
    struct parser parser = {document, cursor};
    return parse_body(&parser, cursor.place, false);
}
