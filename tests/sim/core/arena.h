/* Memory that lasts as long as the seed, which has a process to itself. Whatever leaks is the library's. */
#ifndef SIM_CORE_ARENA_H
#define SIM_CORE_ARENA_H

#include <stdarg.h>

#include "base/buf.h"

/* Zeroed. */
void *keep(size_t size) __attribute__((returns_nonnull));

/* A copy, with a NUL after it. */
struct gsi_span keep_span(struct gsi_span span);

/* The same, and frees the buffer. */
struct gsi_span keep_buf(struct gsi_buf *buf);

const char *format(const char *form, ...) GSI_PRINTF(1, 2) __attribute__((returns_nonnull));
const char *format_list(const char *form, va_list args) GSI_PRINTF(1, 0) __attribute__((returns_nonnull));

/* For "%.*s". */
#define SPAN(span) (int)(span).size, (span).data ? (span).data : ""

static inline bool same(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

#endif
