#include "result.h"

#include <stdlib.h>
#include <unistd.h>

#include "console.h"
#include "render.h"
#include "render_stack.h"
#include "repeats.h"
#include "report.h"

int cli_result_save(const struct cli_format *format, json_t *report, int status)
{
    bool pending = status == gsi_code_exit_status(GSI_E_PENDING) && json_object_get(report, "basis");
    if (!format->out || (status != 0 && !pending))
        return status;
    char *text = cli_json_text(report, JSON_INDENT(2));
    const char *failure = cli_replace_file(format->out, text);
    free(text);
    if (!failure)
        return status;
    char *message = cli_safe("cannot save the plan to %s: %s", format->out, failure);
    cli_report_fail(report, GSI_E_SYSTEM, message);
    json_object_del(report, "next");
    free(message);
    return gsi_code_exit_status(GSI_E_SYSTEM);
}

int cli_result_deliver(char *text, int status)
{
    cli_output_await_turn(cli_stdout);
    cli_output_give(cli_stdout, text);
    const char *failure = cli_output_flush(cli_stdout);
    if (!failure)
        return status;
    cli_console_error("cannot write to standard output: %s. The command itself %s", failure,
                      status ? "did not succeed either" : "succeeded");
    return status ? status : gsi_code_exit_status(GSI_E_SYSTEM);
}

/* A file gets the schema's exact bytes; a terminal gets them made safe. */
static void put_schema(FILE *out, const char *schema)
{
    if (!isatty(STDOUT_FILENO)) {
        fputs(schema, out);
        return;
    }
    while (*schema) {
        size_t size = strcspn(schema, "\n");
        char *line = cli_safe("%.*s", (int)size, schema);
        fprintf(out, "%s\n", line);
        free(line);
        schema += size + (schema[size] == '\n');
    }
}

/* A plan or a verdict that is saved, or posted as a comment. Two pipes usually end in one log. */
static bool stands_alone(const struct cli_format *format, const json_t *report)
{
    bool is_document = cli_member_is(report, "command", "plan") || cli_member_is(report, "command", "verify");
    return format->markdown || (is_document && cli_stdout_has_own_file());
}

/* Standard output is then for another program, and takes no page of text. */
static bool prints_code(const struct cli_format *format, const json_t *report)
{
    return format->policy_only || cli_member_is(report, "command", "schema");
}

static char *result_text(const struct cli_format *format, json_t *report, const json_t *plan_shown)
{
    bool failed = json_object_get(report, "error") != NULL;
    if (format->json)
        return cli_json_text(report, JSON_INDENT(2));
    if (format->policy_only && !failed)
        return cli_json_text(json_object_get(report, "iam_policy"), JSON_INDENT(2));

    struct cli_text text;
    cli_text_open(&text);
    struct cli_page page = {text.out, cli_look_of(STDOUT_FILENO), format->markdown};
    if (json_object_get(report, "schema")) {
        put_schema(text.out, cli_member_text(report, "schema"));
    } else if (!prints_code(format, report) && cli_is_stack(report)) {
        cli_render_stack_result(&page, report, plan_shown);
    } else if (!prints_code(format, report)) {
        json_t *rest = cli_without_repeats(report, plan_shown, stands_alone(format, report));
        cli_render_result(&page, rest);
        json_decref(rest);
    }
    return cli_text_close(&text);
}

/* Findings go to standard error when standard output is a schema or a policy. */
static void warn_of_findings(const json_t *report)
{
    size_t i;
    json_t *finding;
    json_array_foreach (json_object_get(report, "findings"), i, finding)
        cli_console_note(&(struct cli_console){0},
                         cli_member_is(finding, "severity", "note") ? GSI_INFO : GSI_WARNING, "%s",
                         cli_member_text(finding, "message"));
}

int cli_result_print(const struct cli_format *format, json_t *report, const json_t *plan_shown, int status)
{
    char *text = result_text(format, report, plan_shown);
    bool spaced = text[0] && cli_streams_are_joined();
    status = cli_result_deliver(text, status);
    if (!format->json && prints_code(format, report))
        warn_of_findings(report);
    const json_t *error = json_object_get(report, "error");
    if (error) {
        cli_output_put(cli_stderr, spaced ? "\n" : "");
        cli_console_error("%s", cli_member_text(error, "message"));
    }
    return status;
}
