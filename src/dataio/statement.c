#include "dataio/statement.h"

#include "dataio/reply.h"
#include "item/text.h"

/* The service's limit is in characters, and no statement has more of those than bytes. */
enum { STATEMENT_BYTES = 8192 };

bool gsi_statement_can_name(const char *address)
{
    return !address[strspn(address, GSI_LETTERS GSI_DIGITS "_.-")];
}

/* Whether a JSON escape, given without its backslash, means the same inside a PartiQL string. Parsers may
 * differ on backslashes and control characters, and an escaped apostrophe would end the string. */
static bool is_safe_escape(const char *escape)
{
    if (*escape == 'u')
        return escape[1] != '0' || escape[2] != '0' || escape[3] >= '8';
    return *escape == '"' || *escape == '/';
}

/* Copies the name that starts at `*at` to `out` as a PartiQL string, still escaped for JSON, and moves `*at`
 * past it. Returns the end of the copy, or NULL if that would not be safe. */
GSI_INLINE char *copy_name(const char **at, char *out)
{
    const char *in = *at;
    *out++ = '\'';
    for (; *in != '"'; *out++ = *in++) {
        if (*in == '\'') {
            *out++ = '\'';
        } else if (*in == '\\') {
            if (!is_safe_escape(in + 1))
                return NULL;
            *out++ = *in++;
        }
    }
    *out++ = '\'';
    *at = in + 1;
    return out;
}

GSI_INLINE const char *find(const char *at, const char *end, char c)
{
    while (at < end && *at != c)
        at++;
    return at;
}

GSI_INLINE char *append(char *out, const char *text, size_t size)
{
    memcpy(out, text, size);
    return out + size;
}

GSI_INLINE char *append_text(char *out, const char *text)
{
    return append(out, text, strlen(text));
}

/* Ends the element that begins at `start`, and so far has its parameters, each with a comma after it. Takes
 * the element back if `statement` is empty or too long. */
static bool finish(struct gsi_buf *body, size_t start, struct gsi_span statement)
{
    if (!statement.size || statement.size > STATEMENT_BYTES) {
        body->size = start;
        return false;
    }
    body->size--;
    gsi_buf_add_text(body, "],\"Statement\":\"");
    gsi_buf_add_span(body, statement);
    gsi_buf_add_text(body, "\"}");
    return true;
}

bool gsi_statement_add_insert(struct gsi_buf *body, const char *table, struct gsi_span item,
                              const uint32_t *layout, struct gsi_buf *scratch)
{
    /* The values are shorter than the item, and the names at most twice as long. */
    size_t fixed_bytes = strlen(table) + sizeof "{'Parameters':[],'Statement':'INSERT INTO '''' VALUE {}'}";
    char *values = append_text(gsi_buf_reserve(body, item.size + fixed_bytes), "{\"Parameters\":[");
    char *statement = gsi_buf_reserve(scratch, 2 * item.size + fixed_bytes);
    char *names = append_text(statement, "INSERT INTO \\\"");
    names = append_text(append_text(names, table), "\\\" VALUE {");

    const char *end = item.data;
    for (uint32_t attribute = 1; attribute <= layout[0]; attribute++) {
        const char *at = end;
        end = item.data + layout[attribute];
        at = find(at, end, '"') + 1;
        names = copy_name(&at, names);
        if (!names)
            return false;
        names = append_text(names, ":?,");
        const char *value = find(at, end, '{');
        values = append_text(append(values, value, (size_t)(end - value)), ",");
    }
    if (names[-1] != ',')
        return false;
    names[-1] = '}';
    size_t start = body->size;
    body->size = (size_t)(values - body->data);
    return finish(body, start, (struct gsi_span){statement, (size_t)(names - statement)});
}

/* An UPDATE as it is being written. */
struct draft {
    struct gsi_buf *parameters;
    struct gsi_buf *text;
    bool is_unsafe;
};

/* Appends a name in double quotes, inside which dots and brackets are plain characters. */
static void add_identifier(struct draft *draft, const char *lead, struct gsi_span name)
{
    for (size_t i = 0; i < name.size; i++)
        if (name.data[i] == '\\')
            draft->is_unsafe |= name.data[i + 1] == '"' || !is_safe_escape(name.data + i + 1);
    gsi_buf_add_text(draft->text, lead);
    gsi_buf_add_text(draft->text, *lead == '.' ? "\\\"" : " \\\"");
    gsi_buf_add_span(draft->text, name);
    gsi_buf_add_text(draft->text, "\\\"");
}

static void add_equals(struct draft *draft, struct gsi_span value)
{
    struct gsi_reader reader = gsi_reader_of(value);
    struct gsi_span type_name = {0};
    gsi_reader_object(&reader);
    gsi_reader_member(&reader, &type_name);
    enum gsi_type type = gsi_type_named(type_name);
    draft->is_unsafe |= !gsi_type_is_scalar(type) && type != GSI_TYPE_BOOL;
    gsi_buf_add_text(draft->text, "=?");
    gsi_buf_add_span(draft->parameters, value);
    gsi_buf_add_text(draft->parameters, ",");
}

static void add_equation(struct draft *draft, const char *lead, struct gsi_span name, struct gsi_span value)
{
    add_identifier(draft, lead, name);
    add_equals(draft, value);
}

/* Appends a condition such as "a"."b"[0]=? for each part. */
static void add_parts(struct draft *draft, const struct gsi_update_attribute *attribute)
{
    struct gsi_reader reader = gsi_reader_of(attribute->parts);
    for (gsi_reader_array(&reader); gsi_reader_element(&reader);) {
        add_identifier(draft, " AND", attribute->name);
        for (gsi_reader_array(&reader); gsi_reader_element(&reader);) {
            if (*reader.at == '"')
                add_identifier(draft, ".", gsi_reader_string(&reader));
            else if (*reader.at == '{')
                add_equals(draft, gsi_reader_skip(&reader));
            else
                gsi_buf_printf(draft->text, "[%.0f]", gsi_reader_number(&reader));
        }
    }
}

static void add_actions(struct draft *draft, const struct gsi_update *update)
{
    for (size_t i = 0; i < update->count; i++) {
        const struct gsi_update_attribute *attribute = &update->attributes[i];
        if (attribute->new_value.size)
            add_equation(draft, " SET", attribute->name, attribute->new_value);
        else if (attribute->changes)
            add_identifier(draft, " REMOVE", attribute->name);
    }
}

/* Unlike UpdateItem, an UPDATE never creates an item, so it needs no condition that the item exists. */
static void add_conditions(struct draft *draft, const struct gsi_update *update)
{
    struct gsi_reader key = gsi_reader_of(update->key);
    struct gsi_span name;
    const char *lead = " WHERE";
    for (gsi_reader_object(&key); gsi_reader_member(&key, &name); lead = " AND")
        add_equation(draft, lead, name, gsi_reader_skip(&key));
    for (size_t i = 0; i < update->count; i++) {
        const struct gsi_update_attribute *attribute = &update->attributes[i];
        if (attribute->parts.size) {
            add_parts(draft, attribute);
        } else if (attribute->as_read.size) {
            add_equation(draft, lead, attribute->name, attribute->as_read);
        } else {
            add_identifier(draft, lead, attribute->name);
            gsi_buf_add_text(draft->text, " IS MISSING");
        }
    }
}

bool gsi_statement_add_update(struct gsi_buf *body, const char *table, const struct gsi_update *update,
                              struct gsi_buf *scratch)
{
    struct draft draft = {body, scratch};
    size_t start = body->size;
    scratch->size = 0;
    gsi_buf_add_text(body, "{\"Parameters\":[");
    add_identifier(&draft, "UPDATE", gsi_span_of(table));
    add_actions(&draft, update);
    add_conditions(&draft, update);
    return finish(body, start, draft.is_unsafe ? (struct gsi_span){0} : gsi_buf_span(scratch));
}

static void read_error(struct gsi_reader *reader, uint32_t bit, struct gsi_batch_failures *failures)
{
    struct gsi_span code = {0};
    struct gsi_span name;
    for (gsi_reader_object(reader); gsi_reply_member(reader, &name);) {
        if (gsi_span_is(name, "Code"))
            code = gsi_reader_string(reader);
        else
            gsi_reader_skip(reader);
    }
    if (gsi_span_is(code, "DuplicateItem") || gsi_span_is(code, "ConditionalCheckFailed")) {
        failures->condition_failed |= bit;
    } else if (gsi_span_is(code, "ProvisionedThroughputExceeded") || gsi_span_is(code, "ThrottlingError") ||
               gsi_span_is(code, "RequestLimitExceeded") || gsi_span_is(code, "TransactionConflict")) {
        failures->refused |= bit;
    } else {
        failures->unexplained |= bit;
        failures->doubtful |= gsi_span_is(code, "InternalServerError") ? bit : 0;
        failures->denied |= gsi_span_is(code, "AccessDenied") ? bit : 0;
    }
}

/* Returns its text if the statement was applied. */
static struct gsi_span read_response(struct gsi_reader *reader, uint32_t bit,
                                     struct gsi_batch_failures *failures)
{
    const char *start = reader->at;
    bool applied = true;
    struct gsi_span name;
    for (gsi_reader_object(reader); gsi_reply_member(reader, &name);) {
        if (gsi_span_is(name, "Error")) {
            read_error(reader, bit, failures);
            applied = false;
        } else {
            gsi_reader_skip(reader);
        }
    }
    return (struct gsi_span){start, applied ? (size_t)(reader->at - start) : 0};
}

void gsi_statement_read_responses(struct gsi_reader *reader, unsigned count,
                                  struct gsi_batch_failures *failures)
{
    unsigned read = 0;
    struct gsi_span success = {0}; /* they are all alike, so a repeat needs no parsing */
    for (gsi_reader_array(reader); gsi_reader_element(reader) && (read < count || gsi_reader_fail(reader));
         read++) {
        struct gsi_span next = {reader->at, GSI_MIN(success.size, (size_t)(reader->end - reader->at))};
        if (success.size && gsi_span_equal(next, success))
            reader->at += success.size;
        else
            success = read_response(reader, UINT32_C(1) << read, failures);
    }
    if (read != count)
        gsi_reader_fail(reader);
}
