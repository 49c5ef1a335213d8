#include "seams/process.h"

#include <stdio.h>

#include "core/trace.h"

/* A file would be written on another thread. Details are asked for so that the checker can read them. */
#define USUAL_OPTIONS " --state dynamodb:add-gsi-state --verbose"

enum { MOST_WORDS = 64, FIRST_PID = 1000 };

static struct process *newest, *running;

/* These two take the place of libuv's, since a lease names its holder. */
uv_pid_t uv_os_getpid(void)
{
    return FIRST_PID + (running ? running->number : 0);
}

int uv_os_gethostname(char *buffer, size_t *size)
{
    *size = (size_t)snprintf(buffer, *size, "host-%d", running ? running->number : 0);
    return 0;
}

void process_prepare_environment(const char *home)
{
    clearenv();
    setenv("HOME", home, 1);
    setenv("TZ", "UTC0", 1);
    setenv("AWS_ACCESS_KEY_ID", "simulated", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "simulated", 1);
    setenv("AWS_REGION", REGION, 1);
    setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
}

struct process *newest_process(void)
{
    return newest;
}

void process_forget_all(void)
{
    newest = NULL;
}

bool process_is_alive(const struct process *process)
{
    return process && process->run && !process->killed;
}

bool process_enter(struct process *process, event_fn *handler, void *subject, int64_t tag)
{
    if (now() < process->suspended_until) {
        schedule(process->suspended_until - now(), handler, subject, tag);
        return false;
    }
    running = process;
    return true;
}

static void trace_event(const struct process *process, const struct gsi_event *event)
{
    if (event->kind == GSI_EVENT_PHASE)
        TRACE(STORY, process->name, "phase: %s", event->phase);
    else if (event->kind == GSI_EVENT_QUESTION)
        TRACE(STORY, process->name, "asks: %s", event->text);
    else if (event->kind == GSI_EVENT_NOTE)
        TRACE(event->level == GSI_DEBUG ? DETAIL : STORY, process->name, "note: %s", event->text);
    if (event->kind != GSI_EVENT_DONE)
        return;
    TRACE(STORY, process->name, "EXIT %d, %s%s%s", process->exit_status, wire_text(process->report, "state"),
          event->error ? ": " : "", event->error ? event->error->message : "");
    TRACE(DETAIL, process->name, "report: %s", event->report);
}

static void end(void *subject, int64_t tag)
{
    (void)tag;
    struct process *process = subject;
    process->listener->on_end(process);
}

static void on_event(void *user, struct gsi_run *run, const struct gsi_event *event)
{
    (void)run;
    struct process *process = user;
    if (event->kind == GSI_EVENT_PHASE)
        process->phase = format("%s", event->phase);
    if (event->kind == GSI_EVENT_DONE) {
        process->run = NULL;
        process->ended = now();
        process->report = keep_span(gsi_span_of(event->report));
        if (!process->killed)
            process->exit_status = event->error ? gsi_code_exit_status(event->error->code) : 0;
        schedule(0, end, process, 0);
    }
    if (!process->killed) {
        trace_event(process, event);
        process->listener->on_event(process, event);
    }
}

static struct gsi_request *parse(const char *line)
{
    char *words[MOST_WORDS], *rest = (char *)format("%s" USUAL_OPTIONS, line);
    size_t count = 0;
    while (rest && count < MOST_WORDS)
        words[count++] = strsep(&rest, " ");
    struct gsi_error error = {0};
    struct gsi_request *request = gsi_request_parse(count, words, &error);
    if (!request) {
        fprintf(stderr, "add-gsi does not take the simulator's command %s: %s\n", line, error.message);
        abort();
    }
    return request;
}

struct process *process_start(struct command command, micros skew, const struct process_listener *listener)
{
    static int count;
    struct process *process = keep(sizeof *process);
    *process = (struct process){.number = ++count,
                                .command = command,
                                .listener = listener,
                                .phase = "start",
                                .started = now(),
                                .ended = NEVER,
                                .skew = skew,
                                .older = newest};
    process->name = format("run %d", process->number);
    process->loop.data = running = newest = process;
    const char *line = command_line(&command);
    TRACE(STORY, process->name, "$ add-gsi %s%s", line,
          skew ? format("    (clock off by %d s)", (int)(skew / SECOND)) : "");
    process->run = gsi_run_start(&process->loop, parse(line), on_event, process);
    return process;
}

void process_terminate(struct process *process)
{
    if (!process_is_alive(process))
        return;
    TRACE(STORY, process->name, "SIGTERM");
    gsi_run_cancel(process->run);
}

void process_suspend(struct process *process, micros length, bool clock_stops)
{
    if (!process_is_alive(process) || now() < process->suspended_until)
        return;
    TRACE(STORY, process->name, "SUSPENDED for %s%s", length_text(length),
          clock_stops ? ", with its monotonic clock" : "");
    process->suspended_until = now() + length;
    process->was_held_up = true;
    process->slept += clock_stops ? length : 0;
}

void process_answer(struct process *process, bool consent)
{
    if (!process_is_alive(process))
        return;
    TRACE(STORY, process->name, "is told %s", consent ? "yes" : "no");
    gsi_run_answer(process->run, consent);
}

void process_kill(struct process *process)
{
    if (!process_is_alive(process))
        return;
    TRACE(STORY, process->name, "KILLED in the phase %s", process->phase);
    process->killed = true;
    process->exit_status = EXIT_KILLED;
    process->cut_off_until = NEVER;
    gsi_run_cancel(process->run);
}
