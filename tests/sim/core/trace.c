#include "core/trace.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/arena.h"

enum trace_level trace_level;

const char *moment_text(micros moment)
{
    micros since = moment - FIRST_MOMENT;
    return format("%dd %02d:%02d:%02d.%03d", (int)(since / DAY), (int)(since % DAY / HOUR),
                  (int)(since % HOUR / MINUTE), (int)(since % MINUTE / SECOND), (int)(since % SECOND / MS));
}

const char *length_text(micros length)
{
    if (length < SECOND)
        return format("%d ms", (int)(length / MS));
    if (length < 2 * MINUTE)
        return format("%.1f s", (double)length / SECOND);
    return length < 2 * HOUR ? format("%.1f min", (double)length / MINUTE)
                             : format("%.1f h", (double)length / HOUR);
}

void trace_line(const char *who, const char *form, ...)
{
    va_list args;
    va_start(args, form);
    printf("%s  %-11s ", moment_text(now()), who);
    vprintf(form, args);
    putchar('\n');
    va_end(args);
}
