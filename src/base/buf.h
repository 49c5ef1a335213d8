/* Counted bytes: a borrowed span and a growing buffer. Both start zeroed. */
#ifndef GSI_BASE_BUF_H
#define GSI_BASE_BUF_H

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

#define GSI_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define GSI_DIGITS "0123456789"

struct gsi_span {
    const char *data;
    size_t size;
};

struct gsi_buf {
    char *data;
    size_t size;
    size_t capacity;
};

static inline struct gsi_span gsi_span_of(const char *text)
{
    return (struct gsi_span){text, strlen(text)};
}

static inline bool gsi_span_equal(struct gsi_span a, struct gsi_span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool gsi_span_is(struct gsi_span span, const char *text)
{
    return gsi_span_equal(span, gsi_span_of(text));
}

/* What follows `prefix` in `text`, or NULL if `text` does not start with it. */
static inline const char *gsi_after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static inline struct gsi_span gsi_buf_span(const struct gsi_buf *buf)
{
    return (struct gsi_span){buf->data, buf->size};
}

void gsi_buf_grow(struct gsi_buf *buf, size_t extra);

/* Makes room for `extra` more bytes and returns where they go. `size` is the caller's to advance. */
static inline char *gsi_buf_reserve(struct gsi_buf *buf, size_t extra)
{
    if (!buf->data || buf->capacity - buf->size < extra)
        gsi_buf_grow(buf, extra);
    return buf->data + buf->size;
}

static inline void gsi_buf_add(struct gsi_buf *buf, const void *data, size_t size)
{
    if (size) {
        memcpy(gsi_buf_reserve(buf, size), data, size);
        buf->size += size;
    }
}

static inline void gsi_buf_add_span(struct gsi_buf *buf, struct gsi_span span)
{
    gsi_buf_add(buf, span.data, span.size);
}

static inline void gsi_buf_add_text(struct gsi_buf *buf, const char *text)
{
    gsi_buf_add(buf, text, strlen(text));
}

void gsi_buf_printf(struct gsi_buf *buf, const char *format, ...) GSI_PRINTF(2, 3);

/* The content with a NUL after it, which `size` does not count. */
char *gsi_buf_text(struct gsi_buf *buf);

/* Leaves the buffer empty and usable. */
void gsi_buf_free(struct gsi_buf *buf);

#endif
