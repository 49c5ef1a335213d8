/* Jansson checks the text and decodes strings. It keeps neither positions nor duplicate members, so the nodes
 * come from a walk over the tokens. */
#include "schema/syntax/parse.h"

/* Moves to the next bracket, string or other scalar, and returns its length: 0 at the end. */
static size_t find_token(struct gsi_cursor *cursor)
{
    gsi_cursor_advance(cursor, strspn(cursor->at, " \t\r\n,:"));
    const char *at = cursor->at;
    if (*at != '"')
        return *at && strchr("{}[]", *at) ? 1 : strcspn(at, " \t\r\n,:{}[]\"");
    size_t length = 1;
    while (at[length] && at[length] != '"')
        length += at[length] == '\\' && at[length + 1] ? 2 : 1;
    return length + (at[length] == '"');
}

/* Refuses what is too big before Jansson spends memory on it. */
static bool within_limits(struct gsi_document *document, struct gsi_cursor cursor)
{
    unsigned depth = document->depth;
    for (size_t length = find_token(&cursor); length && gsi_document_ok(document);
         length = find_token(&cursor)) {
        if (*cursor.at == '{' || *cursor.at == '[')
            gsi_document_enter(document, cursor.place);
        if (*cursor.at != '}' && *cursor.at != ']')
            gsi_document_count(document, cursor.place, 1);
        else if (document->depth > depth)
            gsi_document_leave(document);
        gsi_cursor_advance(&cursor, length);
    }
    document->depth = depth;
    return gsi_document_ok(document);
}

json_t *gsi_parse_json_value(struct gsi_document *document, struct gsi_cursor cursor, size_t flags)
{
    if (!within_limits(document, cursor))
        return NULL;
    json_error_t fault;
    json_t *value = json_loadb(cursor.at, (size_t)(cursor.end - cursor.at), flags | JSON_ALLOW_NUL, &fault);
    if (!value) {
        cursor.place.line = (unsigned)GSI_MAX(fault.line, 1);
        cursor.place.column = (unsigned)GSI_MAX(fault.column, 1);
        bool comment = strstr(fault.text, "near '/'") || strstr(fault.text, "near '#'");
        char *quotation = strstr(fault.text, " near ");
        if (quotation && gsi_path_ends(cursor.place.file, ".tfvars.json"))
            *quotation = '\0'; /* such files hold secrets */
        gsi_document_fail(document, cursor.place, "not valid JSON: %s%s", fault.text,
                          comment ? "; JSON has no comments, but YAML does" : "");
    }
    return value;
}

static struct gsi_span take_token(struct gsi_cursor *cursor, struct gsi_place *place)
{
    size_t length = find_token(cursor);
    struct gsi_span token = {cursor->at, length};
    *place = cursor->place;
    gsi_cursor_advance(cursor, length);
    return token;
}

static struct gsi_node convert_scalar(struct gsi_document *document, struct gsi_place place,
                                      struct gsi_span token)
{
    if (gsi_span_is(token, "null"))
        return (struct gsi_node){.place = place};
    if (*token.data == '"')
        return gsi_parse_json_string(document, place, token);
    struct gsi_node node = gsi_node_of_text(document, place, token);
    node.typed = true;
    return node;
}

struct gsi_node gsi_parse_json_string(struct gsi_document *document, struct gsi_place place,
                                      struct gsi_span quoted)
{
    if (!memchr(quoted.data, '\\', quoted.size))
        return gsi_node_of_text(document, place, (struct gsi_span){quoted.data + 1, quoted.size - 2});
    json_t *value = json_loadb(quoted.data, quoted.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    struct gsi_node node =
        value ? gsi_node_of_text(document, place,
                                 (struct gsi_span){json_string_value(value), json_string_length(value)})
              : gsi_node_unknown(document, place, "this string has an escape that JSON lacks");
    json_decref(value);
    return node;
}

/* The text is known to be valid. */
static struct gsi_node convert(struct gsi_document *document, struct gsi_cursor *cursor)
{
    struct gsi_place place;
    struct gsi_span token = take_token(cursor, &place);
    bool map = *token.data == '{';
    if (!map && *token.data != '[')
        return convert_scalar(document, place, token);

    struct gsi_children children = {0};
    while (find_token(cursor) && !strchr("}]", *cursor->at)) {
        struct gsi_node name = map ? convert(document, cursor) : (struct gsi_node){0};
        struct gsi_node child = gsi_node_named(name.text, convert(document, cursor));
        if (map)
            child.place = name.place;
        gsi_children_add(document, &children, child);
    }
    gsi_cursor_advance(cursor, 1);
    return gsi_children_finish(document, &children, map ? GSI_NODE_MAP : GSI_NODE_LIST, place);
}

struct gsi_node gsi_parse_json(struct gsi_document *document, struct gsi_cursor cursor)
{
    /* Numbers are taken from the text, so one beyond 64 bits need not fail the file. */
    json_t *value = gsi_parse_json_value(document, cursor, JSON_DECODE_INT_AS_REAL);
    bool valid = value != NULL;
    json_decref(value);
    return valid ? convert(document, &cursor) : (struct gsi_node){0};
}
