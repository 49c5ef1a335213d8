/* .env files, by the rules of Node's dotenv. They hold secrets, so no message quotes them. */
#include "schema/syntax/parse.h"

static void skip(struct gsi_cursor *cursor, const char *characters)
{
    gsi_cursor_advance(cursor, strspn(cursor->at, characters));
}

/* The quote that closes the one at `open` and has only a comment after it, or NULL. */
static const char *closing_quote(struct gsi_document *document, const struct gsi_cursor *open)
{
    if (!*open->at || !strchr("\"'`", *open->at))
        return NULL;
    const char *at = open->at + 1;
    while (*at && *at != *open->at)
        at += at[0] == '\\' && at[1] == *open->at ? 2 : 1;
    bool closes = *at && strchr("#\r\n", at[1 + strspn(at + 1, " \t")]);
    return gsi_document_spend(document, open->place, (size_t)(at - open->at)) && closes ? at : NULL;
}

static struct gsi_span take_value(struct gsi_document *document, struct gsi_cursor *cursor)
{
    skip(cursor, " \t");
    const char *close = closing_quote(document, cursor);
    struct gsi_span value = {cursor->at, strcspn(cursor->at, "#\r\n")};
    while (value.size && strchr(" \t", value.data[value.size - 1]))
        value.size--;
    if (close)
        value = (struct gsi_span){cursor->at + 1, (size_t)(close - cursor->at) - 1};
    gsi_cursor_advance(cursor, value.size + (close ? 2 : 0));
    return value;
}

struct gsi_node gsi_parse_dotenv(struct gsi_document *document, struct gsi_cursor cursor)
{
    struct gsi_place start = cursor.place;
    if (memchr(cursor.at, 0, (size_t)(cursor.end - cursor.at)))
        gsi_document_fail(document, start, "it is not text in UTF-8; save it as that");
    struct gsi_children members = {0};
    for (skip(&cursor, " \t\r\n"); *cursor.at && gsi_document_count(document, cursor.place, 1);
         skip(&cursor, " \t\r\n")) {
        struct gsi_place place = cursor.place;
        if (gsi_after(cursor.at, "export ") || gsi_after(cursor.at, "export\t"))
            gsi_cursor_advance(&cursor, strlen("export"));
        skip(&cursor, " \t");
        struct gsi_span name = {cursor.at, strspn(cursor.at, GSI_LETTERS GSI_DIGITS "_.-")};
        gsi_cursor_advance(&cursor, name.size);
        bool colon = gsi_after(cursor.at, ": ") != NULL;
        skip(&cursor, " \t");
        if (name.size && (colon || *cursor.at == '=')) {
            gsi_cursor_advance(&cursor, 1);
            struct gsi_node value = gsi_node_of_text(document, place, take_value(document, &cursor));
            gsi_children_set(document, &members, gsi_node_named(gsi_document_keep(document, name), value));
        }
        gsi_cursor_advance(&cursor, strcspn(cursor.at, "\r\n"));
    }
    return gsi_children_finish(document, &members, GSI_NODE_MAP, start);
}
