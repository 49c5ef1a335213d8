/* The story of a seed, on standard output. Tracing rolls no dice, so it cannot change the story. */
#ifndef SIM_CORE_TRACE_H
#define SIM_CORE_TRACE_H

#include "base/memory.h"
#include "core/schedule.h"

enum trace_level { SILENT, STORY, DETAIL };

extern enum trace_level trace_level;

void trace_line(const char *who, const char *form, ...) GSI_PRINTF(2, 3);

/* The arguments are evaluated only if the line is wanted. */
#define TRACE(level, ...) (trace_level >= (level) ? trace_line(__VA_ARGS__) : (void)0)

/* Such as "2d 03:04:05.678", counted from the start of the seed. */
const char *moment_text(micros moment);

/* Such as "250 ms", "12.5 s" or "3.1 h". */
const char *length_text(micros length);

#endif
