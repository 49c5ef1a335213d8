/* C strings: comparing them, and keeping them valid UTF-8. */
#ifndef GSI_BASE_TEXT_H
#define GSI_BASE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>

#include "base/memory.h"

/* Either may be NULL, which equals only NULL. */
bool gsi_text_equal(const char *a, const char *b);

bool gsi_text_is_utf8(const char *text);

/* Replaces each byte that is not part of valid UTF-8 by '?'. Messages need this, since they quote the user's
 * arguments and may be cut in the middle of a character. */
void gsi_text_make_valid(char *text);

/* Appends as much as fits to the string in `text`, which has `size` bytes, and makes that valid. */
void gsi_text_append(char *text, size_t size, const char *format, va_list args) GSI_PRINTF(3, 0);

/* The same for an array, within a function whose last parameters are `format` and `...`. */
#define GSI_APPEND_ARGUMENTS(array, format)                  \
    do {                                                     \
        va_list args;                                        \
        va_start(args, format);                              \
        gsi_text_append(array, sizeof(array), format, args); \
        va_end(args);                                        \
    } while (0)

#endif
