/* BatchExecuteStatement, for statements of two forms:
 *
 *   INSERT INTO "table" VALUE {'a':?,'b':?}
 *   UPDATE "table" SET "a"=? REMOVE "b" WHERE "key"=? AND "a" IS MISSING AND "b"=? */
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

enum { MOST_TERMS = 16 };

/* An empty value stands for REMOVE, or for IS MISSING. */
struct term {
    const char *name;
    struct gsi_span value;
    bool is_condition;
};

struct statement {
    const char *table;
    const struct item *item; /* NULL for an UPDATE */
    struct term terms[MOST_TERMS];
    size_t term_count;
};

static bool read_terms(const char *at, struct gsi_span parameters, struct statement *statement)
{
    struct walk parameter = walk_of(parameters);
    bool in_where = false;
    while (*at && statement->term_count < MOST_TERMS) {
        bool removes = !in_where && take(&at, "REMOVE");
        bool sets = !in_where && !removes && take(&at, "SET");
        if (!sets && !removes && !take(&at, in_where ? "AND" : "WHERE"))
            return false;
        in_where = !sets && !removes;
        const char *name = quoted(&at, "\"");
        bool has_value = !removes && !(in_where && take(&at, "IS MISSING"));
        if (!name || (has_value && !(take(&at, "=") && take(&at, "?") && walk_next(&parameter))))
            return false;
        statement->terms[statement->term_count++] =
            (struct term){name, has_value ? keep_span(parameter.value) : (struct gsi_span){0}, in_where};
    }
    return in_where && !*at && !walk_next(&parameter);
}

static bool read_statement(struct request *request, struct gsi_span json, struct statement *statement)
{
    const char *text = wire_unescaped(json, "Statement"), *at = text;
    struct gsi_span parameters = wire_at(json, "Parameters");
    bool inserts = take(&at, "INSERT") && take(&at, "INTO");
    *statement = (struct statement){inserts || take(&at, "UPDATE") ? quoted(&at, "\"") : NULL};
    if (strlen(text) > LONGEST_STATEMENT)
        return refuse(request, "ValidationException", "A statement has at most %d characters",
                      LONGEST_STATEMENT);
    if (statement->table && inserts)
        statement->item = read_value(at, parameters);
    return statement->item || (statement->table && !inserts && read_terms(at, parameters, statement)) ||
           refuse_unmodelled(request, format("the statement %s", text));
}

/* An UPDATE names its item by conditions on the whole key, and never creates it. */
static bool update(struct request *request, struct table *table, const struct statement *statement)
{
    const struct term *terms = statement->terms, *end = terms + statement->term_count;
    const struct item *key = item_parse(gsi_span_of("{}"));
    for (const struct term *term = terms; term != end; term++)
        for (size_t i = 0; i < 2 && table->key.names[i]; i++)
            if (term->is_condition && same(term->name, table->key.names[i]))
                key = item_with(key, term->name, term->value);
    if (!table_has_key(table, &table->key, key))
        return refuse(request, "ValidationException",
                      "Where clause does not contain a mandatory equality on all key attributes");
    const struct item *old = row_item(table_row(table, key)), *item = old;
    for (const struct term *term = terms; term != end; term++) {
        if (!old || (term->is_condition && !gsi_span_equal(item_get(old, term->name), term->value)))
            return refuse(request, "ConditionalCheckFailedException", "The conditional request failed");
        if (!term->is_condition)
            item = item_with(item, term->name, term->value);
    }
    if (!check_update(request, table, key, item, old))
        return false;
    table_store(table, key, item, request->from);
    return true;
}

static const char *error_code(const char *type)
{
    static const char *const codes[][2] = {{"DuplicateItemException", "DuplicateItem"},
                                           {"ConditionalCheckFailedException", "ConditionalCheckFailed"},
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
static bool execute(struct request *request, const struct statement *statement)
{
    struct request part = {request->operation, request->body, request->from, request->user_agent};
    struct table *table =
        admit_item_call(&part, statement->table, statement->item ? "PartiQLInsert" : "PartiQLUpdate");
    if (table && leaves_unprocessed(&part))
        refuse_as_throttled(&part);
    else if (table && statement->item)
        insert_item(&part, table, statement->item);
    else if (table)
        update(&part, table, statement);
    wire_comma(&request->reply);
    reply(request, "{'TableName':'%s'", statement->table);
    if (part.error)
        reply(request, ",'Error':{'Code':'%s','Message':'%s'}", error_code(part.error),
              wire_text(gsi_buf_span(&part.reply), "message"));
    reply(request, "}");
    gsi_buf_free(&part.reply);
    return !part.error;
}

bool batch_execute_statement(struct request *request)
{
    struct statement statements[MOST_STATEMENTS + 1];
    size_t count = 0, applied = 0;
    for (struct walk statement = walk_of(wire_at(request->body, "Statements"));
         count < GSI_COUNT(statements) && walk_next(&statement);)
        if (!read_statement(request, statement.value, &statements[count++]))
            return false;
    if (!count || count > MOST_STATEMENTS)
        return refuse(request, "ValidationException", "A batch takes from 1 to %d statements",
                      MOST_STATEMENTS);
    reply(request, "{'Responses':[");
    for (size_t i = 0; i < count; i++)
        applied += execute(request, &statements[i]);
    reply(request, "]");
    return end_item_reply(request, &(struct table){.name = statements[0].table}, (double)applied);
}
