#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        (void)fputs("add-gsi: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *gsi_alloc(size_t count, size_t size)
{
    return checked(calloc(GSI_MAX(count, 1), size));
}

void *gsi_realloc(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, GSI_MAX(count, 1), size));
}

char *gsi_strdup(const char *text)
{
    return text ? checked(strdup(text)) : NULL;
}

char *gsi_format(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : text);
}
