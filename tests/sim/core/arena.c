#include "core/arena.h"

#include <stdalign.h>
#include <stdio.h>

enum { BLOCK_BYTES = 64 * 1024, USUAL_TEXT_BYTES = 1024 };

struct block {
    struct block *previous;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

static struct block *newest;

void *keep(size_t size)
{
    size = (size / alignof(max_align_t) + 1) * alignof(max_align_t);
    if (!newest || newest->size - newest->used < size) {
        size_t room = GSI_MAX(size, BLOCK_BYTES);
        struct block *block = gsi_alloc(1, sizeof *block + room);
        block->previous = newest;
        block->size = room;
        newest = block;
    }
    newest->used += size;
    return newest->bytes + newest->used - size;
}

struct gsi_span keep_span(struct gsi_span span)
{
    char *copy = keep(span.size + 1);
    if (span.size)
        memcpy(copy, span.data, span.size);
    return (struct gsi_span){copy, span.size};
}

struct gsi_span keep_buf(struct gsi_buf *buf)
{
    struct gsi_span copy = keep_span(gsi_buf_span(buf));
    gsi_buf_free(buf);
    return copy;
}

const char *format_list(const char *form, va_list args)
{
    char usual[USUAL_TEXT_BYTES];
    va_list again;
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(usual, sizeof usual, form, args) + 1;
    char *text = keep(size);
    if (size <= sizeof usual)
        memcpy(text, usual, size);
    else
        vsnprintf(text, size, form, again);
    va_end(again);
    return text;
}

const char *format(const char *form, ...)
{
    va_list args;
    va_start(args, form);
    const char *text = format_list(form, args);
    va_end(args);
    return text;
}
