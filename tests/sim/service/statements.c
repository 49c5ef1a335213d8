/* BatchExecuteStatement, for statements of one form: INSERT INTO "table" VALUE {'a':?,'b':?}. */
#include "base/json.h"
#include "service/item_calls.h"
#include "service/operations.h"

enum { MOST_STATEMENTS = 25, LONGEST_STATEMENT = 8192 };

static bool take(const char **at, const char *token)
{
    *at += strspn(*at, " ");
    bool found = starts_with(*at, token);
    *at += found ? strlen(token) : 0;
    return found;
}

/* The text between two of `quote`, in which a doubled one stands for itself; or NULL. */
static const char *quoted(const char **at, const char *quote)
{
    if (!take(at, quote))
        return NULL;
    char *text = keep(strlen(*at) + 1);
    for (char *out = text; **at; *out++ = *(*at)++)
        if (**at == *quote && *++*at != *quote)
            return text;
    return NULL;
}

static const struct item *read_value(const char *at, struct gsi_span parameters)
{
    struct walk parameter = walk_of(parameters);
    struct gsi_buf json = {0};
    bool ok = take(&at, "VALUE") && take(&at, "{");
    gsi_buf_add_text(&json, "{");
    for (bool more = ok; more; more = ok && take(&at, ",")) {
        const char *name = quoted(&at, "'");
        ok = name && take(&at, ":") && take(&at, "?") && walk_next(&parameter);
        if (ok) {
            wire_comma(&json);
            gsi_buf_add_quoted(&json, gsi_span_of(name));
            gsi_buf_printf(&json, ":%.*s", SPAN(parameter.value));
        }
    }
    gsi_buf_add_text(&json, "}");
    ok = ok && take(&at, "}") && !*at && !walk_next(&parameter);
    const struct item *item = ok ? item_parse(gsi_buf_span(&json)) : NULL;
    gsi_buf_free(&json);
    return item;
}

struct insert {
    const char *table;
    const struct item *item;
};

static bool read_insert(struct request *request, struct gsi_span statement, struct insert *insert)
{
    const char *text = wire_unescaped(statement, "Statement"), *at = text;
    insert->table = take(&at, "INSERT") && take(&at, "INTO") ? quoted(&at, "\"") : NULL;
    insert->item = insert->table ? read_value(at, wire_at(statement, "Parameters")) : NULL;
    if (strlen(text) > LONGEST_STATEMENT)
        return refuse(request, "ValidationException", "A statement has at most %d characters",
                      LONGEST_STATEMENT);
    return insert->item || refuse_unmodelled(request, format("the statement %s", text));
}

static const char *error_code(const char *type)
{
    static const char *const codes[][2] = {{"DuplicateItemException", "DuplicateItem"},
                                           {"ValidationException", "ValidationError"},
                                           {"ThrottlingException", "ThrottlingError"},
                                           {"ResourceNotFoundException", "ResourceNotFound"},
                                           {"AccessDeniedException", "AccessDenied"}};
    for (size_t i = 0; i < GSI_COUNT(codes); i++)
        if (same(codes[i][0], type))
            return codes[i][1];
    return "InternalServerError";
}

/* Each statement is authorised, and succeeds or fails, by itself. Returns whether it was applied. */
static bool execute(struct request *request, const struct insert *insert)
{
    struct request part = {request->operation, request->body, request->from, request->user_agent};
    struct table *table = admit_item_call(&part, insert->table, "PartiQLInsert");
    if (table && leaves_unprocessed(&part))
        refuse_as_throttled(&part);
    else if (table)
        insert_item(&part, table, insert->item);
    wire_comma(&request->reply);
    reply(request, "{'TableName':'%s'", insert->table);
    if (part.error)
        reply(request, ",'Error':{'Code':'%s','Message':'%s'}", error_code(part.error),
              wire_text(gsi_buf_span(&part.reply), "message"));
    reply(request, "}");
    gsi_buf_free(&part.reply);
    return !part.error;
}

bool batch_execute_statement(struct request *request)
{
    struct insert inserts[MOST_STATEMENTS + 1];
    size_t count = 0, applied = 0;
    for (struct walk statement = walk_of(wire_at(request->body, "Statements"));
         count < GSI_COUNT(inserts) && walk_next(&statement);)
        if (!read_insert(request, statement.value, &inserts[count++]))
            return false;
    if (!count || count > MOST_STATEMENTS)
        return refuse(request, "ValidationException", "A batch takes from 1 to %d statements",
                      MOST_STATEMENTS);
    reply(request, "{'Responses':[");
    for (size_t i = 0; i < count; i++)
        applied += execute(request, &inserts[i]);
    reply(request, "]");
    return end_item_reply(request, &(struct table){.name = inserts[0].table}, (double)applied);
}
