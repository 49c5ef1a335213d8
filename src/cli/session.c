#include "session.h"

#include <signal.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "log.h"
#include "prompt.h"
#include "report.h"
#include "result.h"

/* timeout(1) signals the process and then its group, and a hang-up comes from both kernel and shell. */
enum { SAME_SIGNAL_MS = 250 };

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct session {
    uv_loop_t loop;
    struct gsi_run *run;
    struct cli_format format;
    struct cli_console console;
    struct cli_log log;
    struct cli_prompt prompt;

    json_t *plan;
    bool plan_shown;

    uv_signal_t watchers[CLI_COUNT(stop_signals)];
    int signal; /* the first one */
    uint64_t signalled_ms;
    int status;
};

/* Takes over `report`. */
static void conclude(struct session *session, json_t *report, int status)
{
    cli_console_clear(&session->console);
    if (session->console.printed && cli_streams_are_joined())
        cli_output_put(cli_stderr, "\n");
    status = cli_result_save(&session->format, report, status);
    status = cli_result_print(&session->format, report, session->plan_shown ? session->plan : NULL, status);
    cli_log_write(&session->log, "done", json_pack("{s:o,s:i}", "report", report, "exit_status", status));
    cli_log_close(&session->log);
    session->status = status;
}

static void on_signal(uv_signal_t *watcher, int number)
{
    struct session *session = watcher->data;
    uint64_t now_ms = uv_now(&session->loop);
    cli_log_write(&session->log, "signal", json_pack("{s:i}", "signal", number));
    if (!session->signal) {
        session->signal = number;
        session->signalled_ms = now_ms;
        cli_output_hurry();
        cli_prompt_close(&session->prompt);
        cli_console_note(&session->console, GSI_INFO, "Stopping cleanly; a second signal exits at once.");
        gsi_run_cancel(session->run);
    } else if (now_ms - session->signalled_ms >= SAME_SIGNAL_MS) {
        json_t *report = cli_report_new();
        cli_report_fail(
            report, GSI_E_CANCELLED,
            "stopped at once by a second signal. The same command continues from the last checkpoint");
        conclude(session, report, 128 + number);
        cli_output_flush_all();
        _exit(session->status);
    }
}

static void watch_signals(struct session *session)
{
    for (size_t i = 0; i < CLI_COUNT(stop_signals); i++) {
        struct sigaction inherited;
        sigaction(stop_signals[i], NULL, &inherited);
        uv_signal_init(&session->loop, &session->watchers[i]);
        session->watchers[i].data = session;
        if (stop_signals[i] != SIGHUP ||
            inherited.sa_handler != SIG_IGN) /* under nohup, SIGHUP stays ignored */
            uv_signal_start(&session->watchers[i], on_signal, stop_signals[i]);
    }
}

static void show_plan(struct session *session)
{
    if (session->plan && !session->plan_shown) {
        cli_console_plan(&session->console, session->plan);
        session->plan_shown = true;
    }
}

static void answer(void *user, bool yes)
{
    struct session *session = user;
    session->console.asking = false;
    cli_log_write(&session->log, "answer", json_pack("{s:b}", "consent", yes));
    gsi_run_answer(session->run, yes);
}

static void ask(struct session *session, const char *question)
{
    if (isatty(STDIN_FILENO))
        show_plan(session); /* even with --quiet, since consent is to this plan */
    cli_console_clear(&session->console);
    if (cli_prompt_ask(&session->prompt, &session->loop, question))
        session->console.asking = session->console.printed = true;
    else
        answer(session, false);
}

static void on_late_signal(int number)
{
    (void)number;
    cli_output_hurry(); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it only sets an atomic flag */
}

/* After the run the loop no longer turns, but a signal must still end the wait for a stalled reader. */
static void watch_late_signals(struct session *session)
{
    for (size_t i = 0; i < CLI_COUNT(stop_signals); i++) {
        bool watched = uv_is_active((uv_handle_t *)&session->watchers[i]);
        uv_close((uv_handle_t *)&session->watchers[i], NULL);
        if (watched)
            signal(stop_signals[i], on_late_signal);
    }
}

static void finish(struct session *session, const struct gsi_event *event)
{
    cli_prompt_close(&session->prompt);
    watch_late_signals(session);
    enum gsi_code code = event->error ? event->error->code : GSI_OK;
    conclude(session, cli_report_parse(event->report),
             code == GSI_E_CANCELLED ? 128 + session->signal : gsi_code_exit_status(code));
}

static void on_event(void *user, struct gsi_run *run, const struct gsi_event *event)
{
    (void)run;
    struct session *session = user;
    cli_log_event(&session->log, event, uv_now(&session->loop));
    switch (event->kind) {
    case GSI_EVENT_PHASE:
        cli_console_phase(&session->console, event);
        break;
    case GSI_EVENT_PROGRESS:
        cli_console_progress(&session->console, event, uv_now(&session->loop));
        break;
    case GSI_EVENT_NOTE:
        cli_console_note(&session->console, event->level, "%s%s%s", event->table ? event->table : "",
                         event->table ? ": " : "", event->text);
        break;
    case GSI_EVENT_PLAN:
        json_decref(session->plan);
        session->plan = cli_report_parse(event->report);
        session->plan_shown = false;
        if (!session->console.quiet && !session->format.json)
            show_plan(session);
        break;
    case GSI_EVENT_QUESTION:
        ask(session, event->text);
        break;
    case GSI_EVENT_DONE:
        finish(session, event);
        break;
    }
}

int cli_session_refuse(bool json, enum gsi_code code, const char *message)
{
    json_t *report = cli_report_new();
    cli_report_fail(report, code, message);
    int status =
        cli_result_print(&(struct cli_format){.json = json}, report, NULL, gsi_code_exit_status(code));
    json_decref(report);
    return status;
}

/* Returns a message to free if this option would write where it must not. */
static char *check_output(const struct gsi_request *request, const char *name)
{
    const char *path = gsi_request_get(request, name);
    if (path && strcmp(path, "-") == 0)
        return cli_safe("--%s needs a file: standard output is for the result, which --json prints", name);
    const struct gsi_option_info *other;
    for (size_t i = 0; path && (other = gsi_option_at(i)); i++) {
        const char *other_path = other->is_path ? gsi_request_get(request, other->name) : NULL;
        if (other_path && other_path != path && cli_is_same_file(path, other_path))
            return cli_safe("--%s would write to %s, which is the file of --%s. Name another", name, path,
                            other->name);
    }
    return NULL;
}

/* Returns a message to free if the session cannot start. */
static char *prepare(struct session *session, const struct gsi_request *request, enum gsi_code *code)
{
    const char *format = gsi_request_get(request, "format");
    const char *out = gsi_request_get(request, "out");
    const char *log = gsi_request_get(request, "log");
    session->format = (struct cli_format){
        .json = gsi_request_get(request, "json") != NULL,
        .markdown = format && strcasecmp(format, "markdown") == 0,
        .policy_only = gsi_request_get(request, "iam-policy") != NULL,
        .out = out ? strdup(out) : NULL,
    };
    session->console.quiet = gsi_request_get(request, "quiet") != NULL;
    session->prompt = (struct cli_prompt){.answered = answer, .user = session};
    if (gsi_request_time_limit_ms(request))
        cli_output_hurry_after(gsi_request_time_limit_ms(request));

    *code = GSI_E_USAGE;
    char *clash = check_output(request, "out");
    if (clash || (clash = check_output(request, "log")) || (clash = check_output(request, "findings")))
        return clash;
    int failure = log ? cli_log_open(&session->log, log, &session->console) : 0;
    if (failure)
        return cli_safe("--log %s: %s", log, strerror(failure));
    *code = GSI_E_SYSTEM;
    failure = uv_loop_init(&session->loop);
    return failure ? cli_safe("cannot start the event loop: %s", uv_strerror(failure)) : NULL;
}

int cli_session_run(struct gsi_request *request)
{
    struct session session = {0};
    enum gsi_code code;
    char *obstacle = prepare(&session, request, &code);
    if (obstacle) {
        session.status = cli_session_refuse(session.format.json, code, obstacle);
        gsi_request_free(request);
    } else {
        session.run = gsi_run_start(&session.loop, request, on_event, &session);
        watch_signals(&session);
        uv_run(&session.loop, UV_RUN_DEFAULT);
        uv_loop_close(&session.loop);
    }
    json_decref(session.plan);
    free(session.format.out);
    free(obstacle);
    return session.status;
}
