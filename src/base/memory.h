/* Allocation that aborts when memory runs out, so that no caller checks for it. Release with free(). */
#ifndef GSI_BASE_MEMORY_H
#define GSI_BASE_MEMORY_H

#include <stddef.h>
#include <stdlib.h>

#define GSI_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define GSI_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GSI_MAX(a, b) ((a) > (b) ? (a) : (b))
#define GSI_CLAMP(value, low, high) GSI_MIN(GSI_MAX(value, low), high)
#define GSI_SWAP(a, b)            \
    do {                          \
        __typeof__(a) held = (a); \
        (a) = (b);                \
        (b) = held;               \
    } while (0)
#define GSI_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define GSI_KB ((size_t)1024)
#define GSI_MB (1024 * GSI_KB)

/* Zeroed. */
void *gsi_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
/* The added part is not zeroed. */
void *gsi_realloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
/* NULL stays NULL. */
char *gsi_strdup(const char *text);
char *gsi_format(const char *format, ...) GSI_PRINTF(1, 2) __attribute__((returns_nonnull));

#endif
