#include "item/reader.h"

#include "item/number.h"
#include "item/text.h"

struct gsi_reader gsi_reader_of(struct gsi_span text)
{
    const char *start = text.size ? text.data : "";
    return (struct gsi_reader){.at = start, .end = start + text.size};
}

bool gsi_reader_fail(struct gsi_reader *reader)
{
    reader->failed = true;
    reader->at = reader->end;
    return false;
}

/* The first byte of the next token, or NUL if there is none. */
static char peek(struct gsi_reader *reader)
{
    reader->at = gsi_skip_space(reader->at, reader->end);
    if (reader->failed || reader->at == reader->end)
        return '\0';
    return *reader->at;
}

/* Passes `word` if it comes next, with no space before it. */
GSI_INLINE bool take_here(struct gsi_reader *reader, const char *word)
{
    return gsi_take(&reader->at, reader->end, word);
}

GSI_INLINE bool take(struct gsi_reader *reader, const char *word)
{
    return peek(reader) && take_here(reader, word);
}

GSI_INLINE bool expect(struct gsi_reader *reader, const char *word)
{
    return take(reader, word) || gsi_reader_fail(reader);
}

GSI_INLINE bool has_more(struct gsi_reader *reader, const char *closer)
{
    bool first = reader->first;
    reader->first = false;
    return !reader->failed && !take(reader, closer) && (first || expect(reader, ","));
}

void gsi_reader_object(struct gsi_reader *reader)
{
    reader->first = expect(reader, "{");
}

bool gsi_reader_member(struct gsi_reader *reader, struct gsi_span *name)
{
    if (!has_more(reader, "}"))
        return false;
    *name = gsi_reader_string(reader);
    return expect(reader, ":");
}

void gsi_reader_array(struct gsi_reader *reader)
{
    reader->first = expect(reader, "[");
}

bool gsi_reader_element(struct gsi_reader *reader)
{
    return has_more(reader, "]");
}

bool gsi_reader_null(struct gsi_reader *reader)
{
    return take(reader, "null");
}

static struct gsi_span text_since(const struct gsi_reader *reader, const char *start)
{
    return (struct gsi_span){start, reader->failed ? 0 : (size_t)(reader->at - start)};
}

struct gsi_span gsi_reader_string(struct gsi_reader *reader)
{
    expect(reader, "\"");
    const char *start = reader->at;
    const char *close = gsi_skip_plain(start, reader->end);
    size_t size = 0;
    if (close < reader->end && *close != '"')
        close = gsi_unescape(close, reader->end, &size, NULL);
    reader->at = close ? close : reader->end;
    struct gsi_span content = text_since(reader, start);
    return expect(reader, "\"") ? content : (struct gsi_span){start, 0};
}

static void skip_digits(struct gsi_reader *reader)
{
    const char *start = reader->at;
    reader->at = gsi_skip_digits(start, reader->end);
    if (reader->at == start)
        gsi_reader_fail(reader);
}

static void skip_number(struct gsi_reader *reader)
{
    take_here(reader, "-");
    if (!take_here(reader, "0"))
        skip_digits(reader);
    if (take_here(reader, "."))
        skip_digits(reader);
    if (take_here(reader, "e") || take_here(reader, "E")) {
        if (!take_here(reader, "+"))
            take_here(reader, "-");
        skip_digits(reader);
    }
}

double gsi_reader_number(struct gsi_reader *reader)
{
    peek(reader);
    const char *start = reader->at;
    skip_number(reader);
    struct gsi_number number;
    if (!gsi_number_parse(text_since(reader, start), &number))
        gsi_reader_fail(reader);
    return gsi_number_approximate(&number);
}

static void skip_value(struct gsi_reader *reader, unsigned depth)
{
    struct gsi_span name;
    char next = peek(reader);
    if (next == '"') {
        gsi_reader_string(reader);
    } else if (next == '{' && depth < GSI_READER_MAX_DEPTH) {
        for (gsi_reader_object(reader); gsi_reader_member(reader, &name);)
            skip_value(reader, depth + 1);
    } else if (next == '[' && depth < GSI_READER_MAX_DEPTH) {
        for (gsi_reader_array(reader); gsi_reader_element(reader);)
            skip_value(reader, depth + 1);
    } else if (!take(reader, "true") && !take(reader, "false") && !take(reader, "null")) {
        skip_number(reader);
    }
}

struct gsi_span gsi_reader_skip(struct gsi_reader *reader)
{
    peek(reader);
    const char *start = reader->at;
    skip_value(reader, 0);
    return text_since(reader, start);
}

bool gsi_reader_finish(struct gsi_reader *reader)
{
    peek(reader);
    return !reader->failed && (reader->at == reader->end || gsi_reader_fail(reader));
}
