/* A run's final output: the result on standard output, the error on standard error, and plan --out. */
#ifndef CLI_RESULT_H
#define CLI_RESULT_H

#include <jansson.h>
#include <stdbool.h>

struct cli_format {
    bool json;
    bool markdown;
    bool policy_only;
    char *out; /* where to save the plan, or NULL */
};

/* Saves a plan that apply could carry out. Returns the exit status: if saving fails, so does the report. */
int cli_result_save(const struct cli_format *format, json_t *report, int status);

/* Returns the exit status, which is never 0 if the result was lost. What `plan_shown`, if given, has already
 * put on standard error is not repeated. */
int cli_result_print(const struct cli_format *format, json_t *report, const json_t *plan_shown, int status);

/* Prints `text` and frees it. Returns the exit status, likewise. */
int cli_result_deliver(char *text, int status);

#endif
