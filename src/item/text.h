/* The pieces of JSON text: white space, strings and their escapes. Nothing is read at or past `end`.
 * Bytes above 127 pass as they are, and half a surrogate pair counts as a character of three bytes. */
#ifndef GSI_ITEM_TEXT_H
#define GSI_ITEM_TEXT_H

#include "base/buf.h"
#include "item/block.h"

GSI_INLINE bool gsi_is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

GSI_INLINE const char *gsi_skip_space(const char *at, const char *end)
{
    while (at < end && gsi_is_space(*at))
        at++;
    return at;
}

/* Passes `word` if it stands at `at`. */
GSI_INLINE bool gsi_take(const char **at, const char *end, const char *word)
{
    if ((size_t)(end - *at) < strlen(word) || memcmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

/* Marks the bytes that do not stand for themselves in a string. */
GSI_INLINE gsi_block gsi_string_stops(const char *at)
{
    gsi_block block = gsi_block_load(at);
    /* Flipping one bit puts the quote right after the control characters, which saves a comparison. */
    return (gsi_block)(((block ^ 2) <= ' ') | (block == '\\'));
}

const char *gsi_skip_plain_long(const char *at, const char *end);

/* Finds the next quote, backslash or control character, or else `end`. */
GSI_INLINE const char *gsi_skip_plain(const char *at, const char *end)
{
    if (GSI_LIKELY(end - at >= GSI_BLOCK_BYTES)) {
        size_t plain = gsi_block_first(gsi_string_stops(at));
        at += plain;
        if (GSI_LIKELY(plain < GSI_BLOCK_BYTES))
            return at;
    }
    return gsi_skip_plain_long(at, end);
}

/* Reads a string's content up to its closing quote, or up to `end` if there is none, and returns that place;
 * NULL if the content is malformed. Adds its length in UTF-8 to `size`, and appends it to `out`, if given. */
const char *gsi_unescape(const char *at, const char *end, size_t *size, struct gsi_buf *out);

/* What the well-formed content of a string stands for: `escaped` itself if it has no escape, or else a copy
 * that replaces what `scratch` holds. */
struct gsi_span gsi_unescaped(struct gsi_span escaped, struct gsi_buf *scratch);

/* Appends text as the content of a string. */
void gsi_escape(struct gsi_span text, struct gsi_buf *out);

#endif
