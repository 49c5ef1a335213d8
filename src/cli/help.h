/* --help, from the library's table of commands and options. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include <addgsi/request.h>

#include "text.h"

struct cli_exit_status {
    const char *status;
    const char *meaning;
};

/* Up to an entry of NULLs. */
extern const struct cli_exit_status cli_exit_statuses[];

extern const char cli_purpose[];

/* A new string such as "-f, --file FILE". */
char *cli_option_usage(const struct gsi_option_info *option);

/* A new string: the command's help, or for NULL the program's. */
char *cli_help(const struct gsi_command_info *command, struct cli_look look);

#endif
