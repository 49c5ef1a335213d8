#include "item/text.h"

enum {
    STRIDE_BYTES = 4 * GSI_BLOCK_BYTES,
    UNIT_ESCAPE_BYTES = 6, /* \uXXXX */
    HIGH_SURROGATE = 0xD800,
    LOW_SURROGATE = 0xDC00,
    SURROGATE_BITS = 10,
    NO_UNIT = 0x10000, /* this and above */
};

static bool is_plain(char c)
{
    return (unsigned char)c >= ' ' && c != '"' && c != '\\';
}

const char *gsi_skip_plain_long(const char *at, const char *end)
{
    for (; end - at >= STRIDE_BYTES; at += STRIDE_BYTES) {
        gsi_block stops = gsi_string_stops(at) | gsi_string_stops(at + 16) | gsi_string_stops(at + 32) |
                          gsi_string_stops(at + 48);
        if (gsi_block_first(stops) < GSI_BLOCK_BYTES)
            break;
    }
    for (; end - at >= GSI_BLOCK_BYTES; at += GSI_BLOCK_BYTES) {
        size_t plain = gsi_block_first(gsi_string_stops(at));
        if (plain < GSI_BLOCK_BYTES)
            return at + plain;
    }
    while (at < end && is_plain(*at))
        at++;
    return at;
}

/* All ones for a byte that is no hexadecimal digit. */
GSI_INLINE uint32_t hex_value(char c)
{
    static const unsigned char value_plus_one[256] = {
        ['0'] = 1,  2,  3,  4,  5,  6,  7, 8, 9, 10, /* digits */
        ['A'] = 11, 12, 13, 14, 15, 16,              /* upper case */
        ['a'] = 11, 12, 13, 14, 15, 16,              /* lower case */
    };
    return value_plus_one[(unsigned char)c] - 1U;
}

GSI_INLINE uint32_t read_unit(const char *at, const char *end)
{
    if (end - at < UNIT_ESCAPE_BYTES || memcmp(at, "\\u", 2) != 0)
        return NO_UNIT;
    return hex_value(at[2]) << 12 | hex_value(at[3]) << 8 | hex_value(at[4]) << 4 | hex_value(at[5]);
}

/* Returns the escape's length, or 0 if it is malformed. */
GSI_INLINE size_t read_escape(const char *at, const char *end, uint32_t *code)
{
    static const unsigned char meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                                ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    *code = read_unit(at, end);
    if (*code >= NO_UNIT) {
        *code = end - at >= 2 ? meanings[(unsigned char)at[1]] : 0;
        return *code ? 2 : 0;
    }
    uint32_t high = *code - HIGH_SURROGATE;
    if (GSI_LIKELY(high >> SURROGATE_BITS))
        return UNIT_ESCAPE_BYTES;
    uint32_t low = read_unit(at + UNIT_ESCAPE_BYTES, end) - LOW_SURROGATE;
    if (low >> SURROGATE_BITS)
        return UNIT_ESCAPE_BYTES;
    *code = 0x10000 + (high << SURROGATE_BITS | low);
    return (size_t)2 * UNIT_ESCAPE_BYTES;
}

GSI_INLINE size_t utf8_size(uint32_t code)
{
    return (size_t)1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
}

GSI_INLINE size_t put_utf8(char *to, uint32_t code)
{
    if (code < 0x80) {
        to[0] = (char)code;
        return 1;
    }
    if (code < 0x800) {
        to[0] = (char)(0xC0 | code >> 6);
        to[1] = (char)(0x80 | (code & 0x3F));
        return 2;
    }
    if (code < 0x10000) {
        to[0] = (char)(0xE0 | code >> 12);
        to[1] = (char)(0x80 | (code >> 6 & 0x3F));
        to[2] = (char)(0x80 | (code & 0x3F));
        return 3;
    }
    to[0] = (char)(0xF0 | code >> 18);
    to[1] = (char)(0x80 | (code >> 12 & 0x3F));
    to[2] = (char)(0x80 | (code >> 6 & 0x3F));
    to[3] = (char)(0x80 | (code & 0x3F));
    return 4;
}

/* A bit for each quote, backslash or control character in the next STRIDE_BYTES, and for `end` if it is among
 * them. */
GSI_INLINE uint64_t find_stops(const char *at, const char *end)
{
    char last[STRIDE_BYTES];
    if (!GSI_LIKELY(end - at >= STRIDE_BYTES))
        at = memcpy(memset(last, 0, sizeof last), at, (size_t)(end - at));
    return gsi_block_bits(gsi_string_stops(at)) | gsi_block_bits(gsi_string_stops(at + 16)) << 16 |
           gsi_block_bits(gsi_string_stops(at + 32)) << 32 | gsi_block_bits(gsi_string_stops(at + 48)) << 48;
}

/* Returns how many bytes lie between `at` and `stop`, having put them at `to`, if given. */
GSI_INLINE size_t put_plain(char *to, const char *at, const char *stop, const char *end)
{
    size_t size = (size_t)(stop - at);
    if (to && GSI_LIKELY(size <= GSI_BLOCK_BYTES && end - at >= GSI_BLOCK_BYTES))
        memcpy(to, at, GSI_BLOCK_BYTES); /* one move, and no call */
    else if (to)
        memcpy(to, at, size);
    return size;
}

/* Writes at `to`, if given, no more bytes than lie between `at` and `end`. Escapes tend to come
 * together, so one search finds all that are in a stride. */
GSI_INLINE const char *decode(const char *at, const char *end, size_t *size, char *to)
{
    size_t done = 0;
    for (const char *stride = at;;) {
        uint64_t stops = find_stops(stride, end);
        for (; stops; stops &= stops - 1) {
            const char *stop = stride + __builtin_ctzll(stops);
            if (stop < at) /* part of the last escape */
                continue;
            done += put_plain(to ? to + done : NULL, at, stop, end);
            if (stop == end || *stop != '\\') {
                *size = done;
                return stop == end || *stop == '"' ? stop : NULL;
            }
            uint32_t code;
            size_t length = read_escape(stop, end, &code);
            if (!length)
                return NULL;
            at = stop + length;
            done += to ? put_utf8(to + done, code) : utf8_size(code);
        }
        stride += STRIDE_BYTES;
    }
}

const char *gsi_unescape(const char *at, const char *end, size_t *size, struct gsi_buf *out)
{
    size_t decoded = 0;
    if (out) {
        /* Room for all the text that is left spares a check per escape; what is not written costs nothing. */
        at = decode(at, end, &decoded, gsi_buf_reserve(out, (size_t)(end - at)));
        out->size += decoded;
    } else {
        at = decode(at, end, &decoded, NULL);
    }
    *size += decoded;
    return at;
}

struct gsi_span gsi_unescaped(struct gsi_span escaped, struct gsi_buf *scratch)
{
    if (!escaped.size || !memchr(escaped.data, '\\', escaped.size))
        return escaped;
    size_t size = scratch->size = 0;
    gsi_unescape(escaped.data, escaped.data + escaped.size, &size, scratch);
    return gsi_buf_span(scratch);
}

void gsi_escape(struct gsi_span text, struct gsi_buf *out)
{
    for (size_t done = 0; done < text.size; done++) {
        const char *plain = text.data + done;
        const char *stop = gsi_skip_plain(plain, text.data + text.size);
        gsi_buf_add(out, plain, (size_t)(stop - plain));
        done += (size_t)(stop - plain);
        if (done < text.size)
            gsi_buf_printf(out, *stop < ' ' ? "\\u%04x" : "\\%c", *stop);
    }
}
