/* Building errors. Each function returns false, so that a caller can fail in one line. */
#ifndef GSI_BASE_ERROR_H
#define GSI_BASE_ERROR_H

#include <stdarg.h>
#include <stdbool.h>

#include <addgsi/error.h>

#include "base/memory.h"

/* The first error is kept: this does nothing if `error` is already set. */
bool gsi_fail(struct gsi_error *error, enum gsi_code code, const char *format, ...) GSI_PRINTF(3, 4);

/* Passes on `cause`, unless `error` is already set. */
bool gsi_fail_with(struct gsi_error *error, const struct gsi_error *cause);

/* Puts "CONTEXT: " before the message. */
bool gsi_error_wrap(struct gsi_error *error, const char *format, ...) GSI_PRINTF(2, 3);

/* Puts ". ADVICE" after the message: the user's next step. */
bool gsi_error_advise(struct gsi_error *error, const char *format, ...) GSI_PRINTF(2, 3);

/* Whether the service answered with this error type. */
bool gsi_error_is(const struct gsi_error *error, const char *aws_type);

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
