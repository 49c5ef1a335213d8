/* Lets a test write JSON with ' for ", so that it stays readable. */
#ifndef GSI_TESTS_QUOTES_H
#define GSI_TESTS_QUOTES_H

#include "base/buf.h"

/* The caller frees it. */
static inline char *with_quotes(const char *text)
{
    char *copy = gsi_format("%s", text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

#endif
