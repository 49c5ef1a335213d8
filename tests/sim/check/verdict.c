#include "check/verdict.h"

#include <stdio.h>

#include "core/trace.h"

struct verdict *verdict;

bool verdict_add(enum heading heading, const char *name)
{
    for (size_t i = 0; i < verdict->count; i++)
        if (verdict->entries[i].heading == heading && same(verdict->entries[i].name, name))
            return false;
    if (verdict->count == MOST_ENTRIES)
        abort();
    struct entry *entry = &verdict->entries[verdict->count++];
    entry->heading = heading;
    snprintf(entry->name, sizeof entry->name, "%s", name);
    return true;
}

void violation(const char *name, const struct process *culprit, const char *form, ...)
{
    if (culprit)
        name = format("%s:%s", name, verb_name(culprit->command.verb));
    enum trace_level level = verdict_add(VIOLATION, name) ? STORY : DETAIL;
    va_list args;
    va_start(args, form);
    TRACE(level, "VIOLATION", "%s (%s): %s", name, culprit ? culprit->name : "no one run",
          format_list(form, args));
    va_end(args);
}
