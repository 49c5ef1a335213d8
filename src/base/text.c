#include "base/text.h"

#include <stdio.h>
#include <string.h>

/* The length of the valid UTF-8 sequence at `at`, or 0 (RFC 3629, section 4). */
static size_t sequence_length(const unsigned char *at)
{
    if (at[0] < 0x80)
        return 1;
    if (at[0] < 0xC2 || at[0] > 0xF4)
        return 0;
    size_t length = at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
    unsigned low = at[0] == 0xE0 ? 0xA0 : at[0] == 0xF0 ? 0x90 : 0x80;
    unsigned high = at[0] == 0xED ? 0x9F : at[0] == 0xF4 ? 0x8F : 0xBF;
    for (size_t i = 1; i < length; i++, low = 0x80, high = 0xBF)
        if (at[i] < low || at[i] > high)
            return 0;
    return length;
}

bool gsi_text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool gsi_text_is_utf8(const char *text)
{
    for (size_t length = 1; *text && length; text += length)
        length = sequence_length((const unsigned char *)text);
    return !*text;
}

void gsi_text_make_valid(char *text)
{
    while (*text) {
        size_t length = sequence_length((const unsigned char *)text);
        if (!length)
            *text++ = '?';
        text += length;
    }
}

void gsi_text_append(char *text, size_t size, const char *format, va_list args)
{
    size_t used = strlen(text);
    (void)vsnprintf(text + used, size - used, format, args);
    gsi_text_make_valid(text + used);
}
