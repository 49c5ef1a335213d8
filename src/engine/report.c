#include "engine/report.h"

#include <stdarg.h>
#include <stdio.h>

#include "plan/finding.h"
#include "schema/rules.h"

enum { REPORT_VERSION = 1, SENTENCE_BYTES = 2048 };

GSI_PRINTF(1, 0) static json_t *sentence(const char *format, va_list args)
{
    char text[SENTENCE_BYTES];
    (void)vsnprintf(text, sizeof text, format, args);
    return gsi_json_format("%s", text);
}

void gsi_report_set(struct gsi_run *run, const char *name, json_t *value)
{
    if (value)
        json_object_set_new(run->report, name, value);
    else
        json_object_del(run->report, name);
}

void gsi_report_table(struct gsi_run *run, struct gsi_table_handle *handle, const char *name)
{
    gsi_report_set(run, handle == &run->source ? "table" : "target", gsi_json_format("%s", name));
    gsi_label_make(handle->label, name, handle->client ? gsi_client_place(handle->client) : "");
}

void gsi_report_begin(struct gsi_run *run)
{
    const struct gsi_request *request = run->request;
    gsi_report_set(run, "version", json_integer(REPORT_VERSION));
    gsi_report_set(run, "command", json_string(gsi_command_name(request->command)));
    gsi_report_set(run, "state", json_string("none"));
    if (request->table)
        gsi_report_table(run, &run->source, gsi_run_table_name(run));
    if (request->target)
        gsi_report_table(run, &run->target, gsi_bare_table_name(request->target));
}

static void repeat_command(struct gsi_run *run, const char *extra)
{
    const struct gsi_worker_share *share = &run->request->share;
    struct gsi_buf options = {0};
    /* A suggested command has neither --switch nor --hook, which may hold a secret, nor --at. It would be
     * another one. */
    if (gsi_request_get(run->request, "switch") || run->request->hook ||
        gsi_request_get(run->request, "at")) {
        gsi_report_set(run, "next", NULL);
        return;
    }
    if (share->count)
        gsi_buf_printf(&options, "--shard %u/%u%s", share->index, share->count, extra ? " " : "");
    gsi_buf_add_text(&options, extra ? extra : "");
    gsi_report_next(run, run->request->command, options.size ? gsi_buf_text(&options) : NULL);
    gsi_buf_free(&options);
}

json_t *gsi_report_error(const struct gsi_error *error)
{
    return json_pack("{s:s,s:o,s:o*}", "code", gsi_code_name(error->code), "message",
                     gsi_json_format("%s", error->message), "aws_type",
                     *error->aws_type ? gsi_json_format("%s", error->aws_type) : NULL);
}

void gsi_report_end(struct gsi_run *run, const struct gsi_error *outcome)
{
    if (outcome->code == GSI_E_TIME_LIMIT || outcome->code == GSI_E_CANCELLED)
        repeat_command(run, run->resume_options);
    else if (outcome->code == GSI_E_CONSENT)
        repeat_command(run, "--yes");
    else if (outcome->code == GSI_E_BUSY) /* what comes next depends on the run that is at work */
        gsi_report_set(run, "next", NULL);
    if (outcome->code)
        gsi_report_set(run, "error", gsi_report_error(outcome));
}

void gsi_report_state(struct gsi_run *run, const char *state, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    gsi_report_set(run, "summary", sentence(format, args));
    va_end(args);
    gsi_report_set(run, "state", json_string(state));
}

void gsi_report_add_sentence(struct gsi_run *run, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    json_t *added = sentence(format, args);
    va_end(args);
    const char *summary = gsi_json_text(run->report, "summary");
    gsi_report_set(run, "summary",
                   gsi_json_format("%s%s%s", summary, *summary ? " " : "", json_string_value(added)));
    json_decref(added);
}

void gsi_report_next(struct gsi_run *run, enum gsi_command command, const char *extra)
{
    char *line = gsi_request_command_line(run->request, command, run->request->table, extra);
    gsi_report_set(run, "next", gsi_json_format("%s", line));
    free(line);
}

void gsi_report_finding(struct gsi_run *run, const char *severity, const char *code,
                        const struct gsi_problem_list *items, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    gsi_finding_add(gsi_json_array_in(run->report, "findings"), severity, code, items,
                    sentence(format, args));
    va_end(args);
}
