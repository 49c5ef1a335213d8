/* The structure of a Terraform file: blocks and attributes. No C library parses HCL. */
#include "schema/syntax/hcl_scan.h"

bool gsi_looks_like_hcl(struct gsi_cursor cursor)
{
    gsi_hcl_skip_blanks(&cursor, true);
    bool named = gsi_hcl_take_name(&cursor).size > 0 && gsi_hcl_looking_at(&cursor, " ");
    gsi_hcl_skip_blanks(&cursor, false);
    return named && (gsi_hcl_looking_at(&cursor, "\"") || gsi_hcl_looking_at(&cursor, "{"));
}

static struct gsi_node parse_expression(struct gsi_hcl_parser *parser)
{
    gsi_hcl_skip_blanks(&parser->cursor, false);
    struct gsi_cursor start = parser->cursor;
    struct gsi_span source = {start.at, (size_t)(gsi_hcl_skip_expression(parser, false) - start.at)};
    if (!source.size)
        gsi_hcl_reject(parser, start.place, "expected a value");
    gsi_document_count(parser->document, start.place, 1);
    struct gsi_node node = gsi_node_of_text(parser->document, start.place, source);
    node.expression = node.kind == GSI_NODE_TEXT;
    return node;
}

static struct gsi_node parse_body(struct gsi_hcl_parser *parser, struct gsi_place place, bool nested);

/* Reads what follows a block's type: its labels, then its body. */
static struct gsi_node parse_block(struct gsi_hcl_parser *parser, struct gsi_place place)
{
    struct gsi_node node = {.place = place};
    if (!gsi_document_count(parser->document, place, 1) || !gsi_document_enter(parser->document, place))
        return node;
    gsi_hcl_skip_blanks(&parser->cursor, false);
    struct gsi_cursor start = parser->cursor;
    if (gsi_hcl_take(&parser->cursor, "{")) {
        node = parse_body(parser, place, true);
    } else if (*start.at == '"' || strspn(start.at, GSI_HCL_NAME)) {
        gsi_hcl_skip_token(parser);
        size_t quote = *start.at == '"' && gsi_document_ok(parser->document);
        struct gsi_span label = {start.at + quote, (size_t)(parser->cursor.at - start.at) - 2 * quote};
        node = gsi_node_wrap(parser->document, gsi_document_keep(parser->document, label),
                             parse_block(parser, place));
    } else {
        gsi_hcl_reject(parser, start.place, "expected '=' or '{'");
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

static struct gsi_node parse_body(struct gsi_hcl_parser *parser, struct gsi_place place, bool nested)
{
    struct gsi_document *document = parser->document;
    struct gsi_cursor *cursor = &parser->cursor;
    struct gsi_children members = {0};
    struct gsi_children blocks = {0};
    for (gsi_hcl_skip_blanks(cursor, true); gsi_document_ok(document); gsi_hcl_skip_blanks(cursor, true)) {
        if (nested ? gsi_hcl_take(cursor, "}") : cursor->at == cursor->end)
            break;
        struct gsi_place start = cursor->place;
        const char *name = gsi_document_keep(document, gsi_hcl_take_name(cursor));
        gsi_hcl_skip_blanks(cursor, false);
        if (!*name && cursor->at == cursor->end) {
            gsi_hcl_reject(parser, place, "this block is never closed");
        } else if (!*name) {
            gsi_hcl_reject(parser, start, "expected the name of an attribute or a block");
        } else if (gsi_hcl_take(cursor, "=")) {
            struct gsi_node value = parse_expression(parser);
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
    struct gsi_hcl_parser parser = {document, cursor};
    if (memchr(cursor.at, 0, (size_t)(cursor.end - cursor.at)))
        gsi_hcl_reject(&parser, cursor.place, "it is not text in UTF-8; save it as that");
    /* A comment would run on to the end of such a file, and hide all that it sets. */
    if (strchr(cursor.at, '\r') && !strchr(cursor.at, '\n'))
        gsi_hcl_reject(&parser, cursor.place, "its lines end in CR alone; save it with LF or CRLF");
    return parse_body(&parser, cursor.place, false);
}
