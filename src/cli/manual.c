/* A build tool: writes the man page, the completions and the tables of docs/reference/commands.md into the
 * current folder, all from the library's table of commands and options. */
#include <stdlib.h>
#include <string.h>

#include "completions.h"
#include "help.h"
#include "output.h"

/* A new string such as "plan, apply". */
static char *commands_of(const struct gsi_option_info *option)
{
    struct cli_text text;
    cli_text_open(&text);
    size_t count = 0;
    size_t i = 0;
    for (; gsi_command_at(i); i++)
        if (gsi_command_takes(gsi_command_at(i), option))
            fprintf(text.out, "%s%s", count++ ? ", " : "", gsi_command_at(i)->name);
    cli_text_close(&text);
    if (count < i)
        return text.data;
    free(text.data);
    return cli_safe("every command");
}

static bool opens_group(size_t option)
{
    return option == 0 || strcmp(gsi_option_at(option)->group, gsi_option_at(option - 1)->group) != 0;
}

/* Writes `request` as it is, and then one line of text. */
CLI_PRINTF(3, 4) static void roff(FILE *out, const char *request, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = cli_safe_list(format, args);
    va_end(args);
    fputs(request, out);
    for (const char *at = text; *at; at++) {
        const char *escape = *at == '-' ? "\\-" : *at == '\\' ? "\\e" : *at == '\'' ? "\\(aq" : NULL;
        fputs(escape ? escape : (const char[]){*at, '\0'}, out);
    }
    fputc('\n', out);
    free(text);
}

static void write_man_page(FILE *out)
{
    fputs(".TH ADD-GSI 1 \"\" \"add-gsi " GSI_VERSION "\"\n", out);
    roff(out, ".SH NAME\n", "add-gsi - %s", cli_purpose);
    roff(out, ".SH SYNOPSIS\n.B add\\-gsi\n", "COMMAND [TABLE...] [OPTIONS]");
    roff(out, ".SH COMMANDS\n",
         "A table is a name or an ARN. Results go to standard output, and progress to "
         "standard error. Each command takes --help.");
    const struct gsi_command_info *command;
    for (size_t i = 0; (command = gsi_command_at(i)); i++) {
        roff(out, ".TP\n.B ", "%s %s", command->name, command->arguments);
        roff(out, "", "%s. %s", command->summary, command->description);
        fputs(".IP\n.EX\n", out);
        for (const char *const *example = command->examples; *example; example++)
            roff(out, "", "%s", *example);
        fputs(".EE\n", out);
    }
    fputs(".SH OPTIONS\n", out);
    const struct gsi_option_info *option;
    for (size_t i = 0; (option = gsi_option_at(i)); i++) {
        if (opens_group(i))
            roff(out, ".SS ", "%s", option->group);
        char *usage = cli_option_usage(option);
        char *commands = commands_of(option);
        roff(out, ".TP\n.B ", "%s", usage);
        roff(out, "", "%s.%s For %s.", option->help, option->repeatable ? " Repeatable." : "", commands);
        free(usage);
        free(commands);
    }
    fputs(".SH EXIT STATUS\n", out);
    for (const struct cli_exit_status *row = cli_exit_statuses; row->status; row++) {
        roff(out, ".TP\n.B ", "%s", row->status);
        roff(out, "", "%s.", row->meaning);
    }
    roff(out, ".SH ENVIRONMENT\n",
         "The AWS_* variables and the shared AWS files give credentials, Region and endpoint, as they do for "
         "the AWS CLI. XDG_STATE_HOME places local state. NO_COLOR turns colour off, and TERM=dumb the live "
         "progress line too.");
    roff(out, ".SH SEE ALSO\n",
         "The guides in share/doc/add-gsi and the JSON Schemas in share/add-gsi/schemas, "
         "under the installation's prefix.");
}

/* One cell of a Markdown table, between two of `quote`. */
static void cell(FILE *out, const char *quote, const char *text)
{
    fprintf(out, "| %s", quote);
    for (; *text; text++)
        fprintf(out, "%s%c", strchr(quote[0] ? "|" : "|*\\", *text) ? "\\" : "", *text);
    fprintf(out, "%s ", quote);
}

static void write_reference(FILE *out)
{
    fputs("## Commands\n\n| Command | What it does |\n|---|---|\n", out);
    const struct gsi_command_info *command;
    for (size_t i = 0; (command = gsi_command_at(i)); i++)
        fprintf(out, "| `%s %s` | %s. %s |\n", command->name, command->arguments, command->summary,
                command->description);
    fputs("\n## Options\n", out);
    const struct gsi_option_info *option;
    for (size_t i = 0; (option = gsi_option_at(i)); i++) {
        if (opens_group(i))
            fprintf(out, "\n### %s\n\n| Option | Meaning | For |\n|---|---|---|\n", option->group);
        char *usage = cli_option_usage(option);
        char *help = cli_safe("%s%s", option->help, option->repeatable ? ". Repeatable" : "");
        char *commands = commands_of(option);
        cell(out, "`", usage);
        cell(out, "", help);
        fprintf(out, "| %s |\n", commands);
        free(usage);
        free(help);
        free(commands);
    }
    fputs("\n## Exit status\n\n| Status | Meaning |\n|---|---|\n", out);
    for (const struct cli_exit_status *row = cli_exit_statuses; row->status; row++)
        fprintf(out, "| %s | %s |\n", row->status, row->meaning);
}

int main(void)
{
    static const struct {
        const char *name;
        void (*write)(FILE *out);
    } files[] = {{"add-gsi.1", write_man_page},
                 {"add-gsi.bash", cli_complete_bash},
                 {"_add-gsi", cli_complete_zsh},
                 {"add-gsi.fish", cli_complete_fish},
                 {"reference.md", write_reference}};
    for (size_t i = 0; i < CLI_COUNT(files); i++) {
        struct cli_text text;
        cli_text_open(&text);
        files[i].write(text.out);
        const char *failure = cli_replace_file(files[i].name, cli_text_close(&text));
        free(text.data);
        if (failure) {
            fprintf(stderr, "cannot write %s: %s\n", files[i].name, failure);
            return 1;
        }
    }
    return 0;
}
