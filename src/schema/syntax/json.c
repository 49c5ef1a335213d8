/* Jansson parses, but keeps no positions. It does keep members in order, so a walk over its values meets them
 * as a walk over the text meets their tokens. */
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
    json_t *value = json_loadb(cursor.at, (size_t)(cursor.end - cursor.at),
                               flags | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &fault);
    if (!value) {
        cursor.place.line = (unsigned)GSI_MAX(fault.line, 1);
        cursor.place.column = (unsigned)GSI_MAX(fault.column, 1);
        bool comment = strstr(fault.text, "near '/'") || strstr(fault.text, "near '#'");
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

static struct gsi_node convert(struct gsi_document *document, struct gsi_cursor *cursor, json_t *value)
{
    struct gsi_place place;
    struct gsi_span token = take_token(cursor, &place);
    if (json_is_null(value))
        return (struct gsi_node){.place = place};
    if (json_is_string(value))
        token = (struct gsi_span){json_string_value(value), json_string_length(value)};
    if (!json_is_object(value) && !json_is_array(value))
        return gsi_node_of_text(document, place, token);

    struct gsi_node node = {.kind = json_is_object(value) ? GSI_NODE_MAP : GSI_NODE_LIST, .place = place};
    struct gsi_node *children =
        gsi_document_alloc(document, (json_object_size(value) + json_array_size(value)) * sizeof node);
    for (; node.count < json_array_size(value); node.count++)
        children[node.count] = convert(document, cursor, json_array_get(value, node.count));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at), node.count++) {
        take_token(cursor, &place);
        children[node.count] = convert(document, cursor, json_object_iter_value(at));
        children[node.count].name = gsi_document_keep(document, gsi_span_of(json_object_iter_key(at)));
        children[node.count].place = place;
    }
    take_token(cursor, &place); /* the closing bracket */
    node.children = children;
    return node;
}

struct gsi_node gsi_parse_json(struct gsi_document *document, struct gsi_cursor cursor)
{
    /* Numbers are taken from the text, so one beyond 64 bits need not fail the file. */
    json_t *value = gsi_parse_json_value(document, cursor, JSON_DECODE_INT_AS_REAL);
    struct gsi_node node = value ? convert(document, &cursor, value) : (struct gsi_node){0};
    json_decref(value);
    return node;
}
