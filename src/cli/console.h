/* What a run says on standard error while it works: phases, notes, the plan and the progress line. */
#ifndef CLI_CONSOLE_H
#define CLI_CONSOLE_H

#include <addgsi/addgsi.h>

#include "output.h"
#include "page.h"

/* Limits how often progress goes to a file or a log: ever more rarely, so that a long run's output stays
 * small. */
struct cli_interval {
    uint64_t began_ms;
    uint64_t last_ms;
};

bool cli_interval_due(struct cli_interval *interval, uint64_t now_ms);

struct cli_console {
    bool quiet;
    bool asking;  /* a question is open: nothing may be drawn over it */
    bool drawn;   /* the progress line is on the screen */
    bool printed; /* some line was left on the screen */
    struct cli_interval interval;
};

void cli_console_phase(struct cli_console *console, const struct gsi_event *event);
void cli_console_progress(struct cli_console *console, const struct gsi_event *event, uint64_t now_ms);
void cli_console_note(struct cli_console *console, enum gsi_level level, const char *format, ...)
    CLI_PRINTF(3, 4);
void cli_console_plan(struct cli_console *console, const json_t *report);
void cli_console_error(const char *format, ...) CLI_PRINTF(1, 2);

/* Takes the progress line off the screen. */
void cli_console_clear(struct cli_console *console);

#endif
