/* What a run is asked to do, in the words of the command line: a command, its tables and its options.
 *
 * Every string is copied. A function that takes `error` wants it zeroed, and fills it in when it fails.
 * How the options fit together, and the files that they name, are checked by the run. */
#ifndef ADDGSI_REQUEST_H
#define ADDGSI_REQUEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <addgsi/error.h>

struct gsi_request;

/* `command` is a name such as "apply". NULL if there is no such command. */
struct gsi_request *gsi_request_new(const char *command, struct gsi_error *error);

/* Adds a table's name or ARN: the source, then for copy and verify the target. */
bool gsi_request_add_table(struct gsi_request *request, const char *table, struct gsi_error *error);

/* Sets an option by its name without dashes, such as "gsi". `value` is NULL for a switch, such as "yes". */
bool gsi_request_set(struct gsi_request *request, const char *name, const char *value,
                     struct gsi_error *error);

/* All three from a command line, without the program's name. NULL on failure. */
struct gsi_request *gsi_request_parse(size_t count, char *const *words, struct gsi_error *error);

/* The option's first value, "" for a switch, or NULL if it was not set. Lent until the request is gone. */
const char *gsi_request_get(const struct gsi_request *request, const char *name);

/* The option time-limit in milliseconds, or 0 if it was not set. */
uint64_t gsi_request_time_limit_ms(const struct gsi_request *request);

/* For a request that was not handed to gsi_run_start. Accepts NULL. */
void gsi_request_free(struct gsi_request *request);

/* The table of commands and options, for help, manuals and completions. All of it is static. */

struct gsi_command_info {
    const char *name;
    const char *arguments; /* such as "SOURCE TARGET" */
    const char *summary;   /* one line */
    const char *description;
    const char *const *examples; /* command lines, up to a NULL */
};

struct gsi_option_info {
    const char *name;
    char letter;       /* its short form, or 0 */
    const char *value; /* such as "FILE" or "text|markdown"; NULL for a switch */
    const char *group;
    const char *help;
    bool repeatable;
    bool is_choice; /* `value` lists every valid value, between bars */
    bool is_path;
};

/* Each gives NULL past the end. The options of one group are neighbours. */
const struct gsi_command_info *gsi_command_at(size_t index);
const struct gsi_option_info *gsi_option_at(size_t index);

/* NULL if there is no such command. */
const struct gsi_command_info *gsi_command_find(const char *name);

bool gsi_command_takes(const struct gsi_command_info *command, const struct gsi_option_info *option);

#endif
