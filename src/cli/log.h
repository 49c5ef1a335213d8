/* --log: one JSON line for each event, appended as it happens (schemas/log.schema.json). */
#ifndef CLI_LOG_H
#define CLI_LOG_H

#include "console.h"

/* Zeroed, it is closed and writes nothing. */
struct cli_log {
    struct cli_output *output;
    struct cli_console *console; /* hears of a failed write, after which the run goes on without a log */
    struct cli_interval interval;
    bool dropped; /* some event was left out */
};

/* Returns an errno value, or 0. */
int cli_log_open(struct cli_log *log, const char *path, struct cli_console *console);
/* Waits for the last line to be written. */
void cli_log_close(struct cli_log *log);

/* Takes over `members`, an object. */
void cli_log_write(struct cli_log *log, const char *event, json_t *members);

/* Any event but the last, whose line needs the exit status. */
void cli_log_event(struct cli_log *log, const struct gsi_event *event, uint64_t now_ms);

#endif
