#include "help.h"

#include <stdlib.h>
#include <string.h>

#include "page.h"

enum { DEFAULT_COLUMNS = 100, COMMAND_COLUMNS = 20, OPTION_COLUMNS = 26 };

const char cli_purpose[] =
    "Changes the indexes of a live DynamoDB table, loses no write, and proves the result";

const struct cli_exit_status cli_exit_statuses[] = {
    {"0", "Done and verified, or nothing to do"},
    {"1", "Failed; the message names the cause and the next step"},
    {"2", "Bad usage or a bad file"},
    {"3", "The data is not right: tables differ, or items could not be copied or indexed"},
    {"4", "Refused: going on could do harm, or needs consent"},
    {"5", "plan --check found a difference, or changes to make"},
    {"75", "Stopped by --time-limit; the same command continues"},
    {"128+n", "Stopped by signal n; the same command continues"},
    {NULL, NULL},
};

char *cli_option_usage(const struct gsi_option_info *option)
{
    const char letter[] = {'-', option->letter, ',', ' ', '\0'};
    return cli_safe("%s--%s%s%s", option->letter ? letter : "", option->name, option->value ? " " : "",
                    option->value ? option->value : "");
}

static void describe_program(struct cli_page *page)
{
    cli_page_title(page, "Usage: add-gsi COMMAND [TABLE...] [OPTIONS]");
    cli_page_paragraph(page, CLI_PLAIN, "%s.", cli_purpose);
    cli_page_heading(page, "Commands");
    cli_page_list(page, COMMAND_COLUMNS);
    const struct gsi_command_info *command;
    for (size_t i = 0; (command = gsi_command_at(i)); i++) {
        char *usage = cli_safe("%s %s", command->name, command->arguments);
        cli_page_entry(page, CLI_PLAIN, usage, "%s", command->summary);
        free(usage);
    }
    cli_page_heading(page, "Examples");
    for (size_t i = 0; (command = gsi_command_at(i)); i++)
        cli_page_command(page, command->examples[0]);
    cli_page_heading(page, "Exit status");
    cli_page_list(page, strlen("128+n"));
    for (const struct cli_exit_status *row = cli_exit_statuses; row->status; row++)
        cli_page_entry(page, CLI_PLAIN, row->status, "%s", row->meaning);
    cli_page_paragraph(
        page, CLI_PLAIN,
        "add-gsi COMMAND --help lists a command's options, and add-gsi --version the version.");
}

static void describe_command(struct cli_page *page, const struct gsi_command_info *command)
{
    cli_page_title(page, "Usage: add-gsi %s %s [OPTIONS]", command->name, command->arguments);
    cli_page_paragraph(page, CLI_PLAIN, "%s. %s A table is a name or an ARN.", command->summary,
                       command->description);
    cli_page_heading(page, "Examples");
    for (const char *const *example = command->examples; *example; example++)
        cli_page_command(page, *example);
    const char *group = "";
    const struct gsi_option_info *option;
    for (size_t i = 0; (option = gsi_option_at(i)); i++) {
        if (!gsi_command_takes(command, option))
            continue;
        if (strcmp(group, option->group) != 0) {
            group = option->group;
            cli_page_heading(page, "%s", group);
            cli_page_list(page, OPTION_COLUMNS);
        }
        char *usage = cli_option_usage(option);
        cli_page_entry(page, CLI_PLAIN, usage, "%s%s", option->help,
                       option->repeatable ? ". Repeatable" : "");
        free(usage);
    }
}

char *cli_help(const struct gsi_command_info *command, struct cli_look look)
{
    struct cli_text text;
    cli_text_open(&text);
    struct cli_page page = {text.out, look};
    page.look.columns = look.columns ? look.columns : DEFAULT_COLUMNS;
    if (command)
        describe_command(&page, command);
    else
        describe_program(&page);
    return cli_text_close(&text);
}
