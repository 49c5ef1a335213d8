#include "log.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "report.h"

int cli_log_open(struct cli_log *log, const char *path, struct cli_console *console)
{
    *log = (struct cli_log){.output = cli_output_open(path), .console = console};
    if (!log->output)
        return errno;
    cli_log_write(log, "start", json_pack("{s:s,s:i}", "version", gsi_version(), "pid", (int)getpid()));
    return 0;
}

static void check_failure(struct cli_log *log)
{
    const char *failure = log->output ? cli_output_failure(log->output) : NULL;
    if (failure) {
        log->output = NULL;
        cli_console_note(log->console, GSI_WARNING, "cannot write the log: %s. The run goes on without it",
                         failure);
    }
}

void cli_log_close(struct cli_log *log)
{
    if (log->output)
        cli_output_flush(log->output);
    check_failure(log);
}

static json_t *time_now(void)
{
    struct timespec now;
    struct tm parts;
    char text[32] = "";
    clock_gettime(CLOCK_REALTIME, &now);
    if (gmtime_r(&now.tv_sec, &parts))
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
    return json_sprintf("%s.%03ldZ", text, now.tv_nsec / 1000000);
}

void cli_log_write(struct cli_log *log, const char *event, json_t *members)
{
    check_failure(log);
    json_t *line = json_pack("{s:o,s:s}", "time", time_now(), "event", event);
    json_object_update_new(line, members);
    if (log->output)
        cli_output_give(log->output, cli_json_text(line, JSON_COMPACT));
    json_decref(line);
}

static json_t *describe_progress(const struct gsi_progress *progress)
{
    const struct {
        const char *name;
        double value;
    } figures[] = {
        {"items", progress->items},
        {"total_items", progress->total_items},
        {"percent", progress->percent},
        {"items_per_s", progress->items_per_s},
        {"read_units_per_s", progress->read_units_per_s},
        {"write_units_per_s", progress->write_units_per_s},
        {"source_read_units_per_s", progress->source_read_units_per_s},
        {"source_write_units_per_s", progress->source_write_units_per_s},
        {"target_read_units_per_s", progress->target_read_units_per_s},
        {"target_write_units_per_s", progress->target_write_units_per_s},
        {"elapsed_s", progress->elapsed_s},
        {"eta_s", progress->eta_s},
        {"lag_s", progress->lag_s},
    };
    json_t *object = json_pack("{s:s*}", "limit", progress->limit);
    if (progress->pass > 1)
        json_object_set_new(object, "pass", json_integer(progress->pass));
    for (size_t i = 0; i < CLI_COUNT(figures); i++)
        if (figures[i].value >= 0)
            json_object_set_new(object, figures[i].name, json_real(round(figures[i].value * 10) / 10));
    return object;
}

void cli_log_event(struct cli_log *log, const struct gsi_event *event, uint64_t now_ms)
{
    static const char *const levels[] = {
        [GSI_DEBUG] = "debug", [GSI_INFO] = "info", [GSI_WARNING] = "warning"};
    if (!log->output)
        return;
    if (cli_output_is_full(log->output)) {
        if (!log->dropped)
            cli_console_note(log->console, GSI_WARNING,
                             "the log is not being read, so events are left out of it");
        log->dropped = true;
        return;
    }
    switch (event->kind) {
    case GSI_EVENT_PHASE:
        cli_log_write(log, "phase", json_pack("{s:s*,s:s}", "table", event->table, "phase", event->phase));
        break;
    case GSI_EVENT_PROGRESS:
        if (cli_interval_due(&log->interval, now_ms))
            cli_log_write(log, "progress",
                          json_pack("{s:s*,s:s,s:o}", "table", event->table, "phase", event->phase,
                                    "progress", describe_progress(&event->progress)));
        break;
    case GSI_EVENT_NOTE:
        cli_log_write(log, "note",
                      json_pack("{s:s*,s:s*,s:s,s:s}", "table", event->table, "phase", event->phase, "level",
                                levels[event->level], "text", event->text));
        break;
    case GSI_EVENT_PLAN:
        cli_log_write(log, "plan", json_pack("{s:o}", "report", cli_report_parse(event->report)));
        break;
    case GSI_EVENT_QUESTION:
        cli_log_write(log, "question", json_pack("{s:s}", "text", event->text));
        break;
    case GSI_EVENT_DONE:
        break;
    }
}
