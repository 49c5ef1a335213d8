#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

enum { SMALLEST_CAPACITY = 64 };

void gsi_buf_grow(struct gsi_buf *buf, size_t extra)
{
    size_t doubled = GSI_MAX(buf->capacity * 2, SMALLEST_CAPACITY);
    buf->capacity = GSI_MAX(doubled, buf->size + extra);
    buf->data = gsi_realloc(buf->data, buf->capacity, 1);
}

void gsi_buf_printf(struct gsi_buf *buf, const char *format, ...)
{
    for (size_t room = SMALLEST_CAPACITY;;) {
        char *end = gsi_buf_reserve(buf, room);
        room = buf->capacity - buf->size;
        va_list args;
        va_start(args, format);
        int length = vsnprintf(end, room, format, args);
        va_end(args);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            buf->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

char *gsi_buf_text(struct gsi_buf *buf)
{
    *gsi_buf_reserve(buf, 1) = '\0';
    return buf->data;
}

void gsi_buf_free(struct gsi_buf *buf)
{
    free(buf->data);
    *buf = (struct gsi_buf){0};
}
