#include "schema/syntax/hcl_scan.h"

bool gsi_hcl_looking_at(const struct gsi_cursor *cursor, const char *text)
{
    return strncmp(cursor->at, text, strlen(text)) == 0;
}

bool gsi_hcl_take(struct gsi_cursor *cursor, const char *text)
{
    bool found = gsi_hcl_looking_at(cursor, text);
    gsi_cursor_advance(cursor, found ? strlen(text) : 0);
    return found;
}

struct gsi_span gsi_hcl_take_name(struct gsi_cursor *cursor)
{
    struct gsi_span name = {cursor->at, strspn(cursor->at, GSI_HCL_NAME)};
    gsi_cursor_advance(cursor, name.size);
    return name;
}

void gsi_hcl_skip_blanks(struct gsi_cursor *cursor, bool lines)
{
    for (;;) {
        gsi_cursor_advance(cursor, strspn(cursor->at, lines ? " \t\r\n" : " \t\r"));
        const char *close = gsi_hcl_looking_at(cursor, "/*") ? strstr(cursor->at + 2, "*/") : NULL;
        if (close)
            gsi_cursor_advance(cursor, (size_t)(close - cursor->at) + 2);
        else if (gsi_hcl_looking_at(cursor, "#") || gsi_hcl_looking_at(cursor, "//"))
            gsi_cursor_advance(cursor, strcspn(cursor->at, "\n"));
        else
            return;
    }
}

void gsi_hcl_reject(struct gsi_hcl_parser *parser, struct gsi_place place, const char *problem)
{
    gsi_document_fail(parser->document, place, "not valid Terraform: %s", problem);
}

/* Skips past `close`, the opening bracket having been taken at `start`. */
static void skip_group(struct gsi_hcl_parser *parser, struct gsi_place start, const char *close)
{
    if (!gsi_document_enter(parser->document, start))
        return;
    for (gsi_hcl_skip_blanks(&parser->cursor, true);
         gsi_document_ok(parser->document) && !gsi_hcl_take(&parser->cursor, close);
         gsi_hcl_skip_blanks(&parser->cursor, true)) {
        if (strchr(")]}", *parser->cursor.at))
            gsi_hcl_reject(parser, start, "this bracket is never closed");
        gsi_hcl_skip_token(parser);
    }
    gsi_document_leave(parser->document);
}

static void skip_string(struct gsi_hcl_parser *parser, struct gsi_place start)
{
    struct gsi_cursor *cursor = &parser->cursor;
    while (gsi_document_ok(parser->document) && !gsi_hcl_take(cursor, "\"")) {
        if (!*cursor->at || *cursor->at == '\n')
            gsi_hcl_reject(parser, start, "this string is never closed");
        else if (gsi_hcl_take(cursor, "${") || gsi_hcl_take(cursor, "%{"))
            skip_group(parser, start, "}");
        else if (!gsi_hcl_take(cursor, "$${") && !gsi_hcl_take(cursor, "%%{"))
            gsi_cursor_advance(cursor, *cursor->at == '\\' ? 2 : 1);
    }
}

static void skip_heredoc(struct gsi_hcl_parser *parser, struct gsi_place start)
{
    struct gsi_cursor *cursor = &parser->cursor;
    struct gsi_span marker = gsi_hcl_take_name(cursor);
    for (;;) {
        gsi_cursor_advance(cursor, strcspn(cursor->at, "\n"));
        if (!gsi_hcl_take(cursor, "\n")) {
            gsi_hcl_reject(parser, start, "this heredoc is never closed");
            return;
        }
        gsi_cursor_advance(cursor, strspn(cursor->at, " \t"));
        if (gsi_span_equal(gsi_hcl_take_name(cursor), marker) &&
            strchr("\n", cursor->at[strspn(cursor->at, " \t\r")]))
            return;
    }
}

void gsi_hcl_skip_token(struct gsi_hcl_parser *parser)
{
    struct gsi_cursor *cursor = &parser->cursor;
    struct gsi_place start = cursor->place;
    if (gsi_hcl_take(cursor, "\""))
        skip_string(parser, start);
    else if (gsi_hcl_take(cursor, "("))
        skip_group(parser, start, ")");
    else if (gsi_hcl_take(cursor, "["))
        skip_group(parser, start, "]");
    else if (gsi_hcl_take(cursor, "{"))
        skip_group(parser, start, "}");
    else if (gsi_hcl_take(cursor, "<<-") || gsi_hcl_take(cursor, "<<"))
        skip_heredoc(parser, start);
    else if (gsi_hcl_looking_at(cursor, "/*"))
        gsi_hcl_reject(parser, start, "this comment is never closed");
    else if (!gsi_hcl_take_name(cursor).size)
        gsi_cursor_advance(cursor, 1);
}

const char *gsi_hcl_skip_expression(struct gsi_hcl_parser *parser, bool lines)
{
    struct gsi_cursor *cursor = &parser->cursor;
    const char *end = cursor->at;
    size_t questions = 0;
    for (gsi_hcl_skip_blanks(cursor, lines);
         gsi_document_ok(parser->document) && !strchr("\n,)]}", *cursor->at);
         gsi_hcl_skip_blanks(cursor, lines)) {
        if (!gsi_hcl_take(cursor, "::")) {
            if (*cursor->at == ':' && !questions--)
                break;
            questions += *cursor->at == '?';
            gsi_hcl_skip_token(parser);
        }
        end = cursor->at;
    }
    return end;
}
