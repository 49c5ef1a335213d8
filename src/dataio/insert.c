#include "dataio/insert.h"

#include "dataio/reply.h"
#include "item/text.h"

/* The service's limit is in characters, and no statement has more of those than bytes. */
enum { STATEMENT_BYTES = 8192 };

bool gsi_insert_can_name(const char *address)
{
    return !address[strspn(address, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-")];
}

/* Starts after a string's opening quote, and returns the place after its closing one. */
GSI_INLINE const char *skip_string(const char *at, const char *end)
{
    at = gsi_skip_plain(at, end);
    while (end - at > 2 && *at != '"')
        at = gsi_skip_plain(at + 2, end);
    return at + (at < end);
}

/* Starts at a value's opening brace. The text is known to be JSON, so only braces and strings matter. */
GSI_INLINE const char *skip_value(const char *at, const char *end)
{
    for (unsigned depth = 0; at < end;) {
        char c = *at++;
        if (c == '"') {
            at = skip_string(at, end);
        } else if (c == '}' && !--depth) {
            break;
        } else if (c == '{') {
            depth++;
            if (gsi_take(&at, end, "\"S\":\"") || gsi_take(&at, end, "\"N\":\""))
                at = skip_string(at, end);
        }
    }
    return at;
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

bool gsi_insert_add_statement(struct gsi_buf *body, const char *table, struct gsi_span item,
                              struct gsi_buf *scratch)
{
    /* The values are shorter than the item, and the names at most twice as long. */
    size_t fixed_bytes = strlen(table) + sizeof "{'Parameters':[],'Statement':'INSERT INTO '''' VALUE {}'}";
    char *values = append_text(gsi_buf_reserve(body, item.size + fixed_bytes), "{\"Parameters\":[");
    char *statement = gsi_buf_reserve(scratch, 2 * item.size + fixed_bytes);
    char *names = append_text(statement, "INSERT INTO \\\"");
    names = append_text(append_text(names, table), "\\\" VALUE {");

    const char *end = item.data + item.size;
    for (const char *at = find(item.data, end, '"'); at < end; at = find(at, end, '"')) {
        at++;
        names = copy_name(&at, names);
        if (!names)
            return false;
        names = append_text(names, ":?,");
        const char *value = find(at, end, '{');
        at = skip_value(value, end);
        values = append_text(append(values, value, (size_t)(at - value)), ",");
    }
    if (names[-1] != ',' || names - statement > STATEMENT_BYTES)
        return false;
    body->size = (size_t)(values - 1 - body->data);
    gsi_buf_add_text(body, "],\"Statement\":\"");
    gsi_buf_add(body, statement, (size_t)(names - 1 - statement));
    gsi_buf_add_text(body, "}\"}");
    return true;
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
    if (gsi_span_is(code, "DuplicateItem")) {
        failures->existing |= bit;
    } else if (gsi_span_is(code, "ProvisionedThroughputExceeded") || gsi_span_is(code, "ThrottlingError") ||
               gsi_span_is(code, "RequestLimitExceeded") || gsi_span_is(code, "TransactionConflict")) {
        failures->refused |= bit;
    } else {
        failures->unexplained |= bit;
        failures->doubtful |= gsi_span_is(code, "InternalServerError") ? bit : 0;
        failures->denied |= gsi_span_is(code, "AccessDenied") ? bit : 0;
    }
}

void gsi_insert_read_responses(struct gsi_reader *reader, unsigned count, struct gsi_batch_failures *failures)
{
    unsigned read = 0;
    struct gsi_span name;
    for (gsi_reader_array(reader); gsi_reader_element(reader) && (read < count || gsi_reader_fail(reader));
         read++) {
        for (gsi_reader_object(reader); gsi_reply_member(reader, &name);) {
            if (gsi_span_is(name, "Error"))
                read_error(reader, UINT32_C(1) << read, failures);
            else
                gsi_reader_skip(reader);
        }
    }
    if (read != count)
        gsi_reader_fail(reader);
}
