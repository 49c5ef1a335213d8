/* Says each fact once. A report is complete in itself, but a page is read together with standard error, which
 * has shown the plan and will show the error. */
#ifndef CLI_REPEATS_H
#define CLI_REPEATS_H

#include <jansson.h>
#include <stdbool.h>

/* A copy of the report, for a page. `plan_shown` may be NULL. A page that `stands_alone` will be read without
 * the error, and so keeps what the error repeats. */
json_t *cli_without_repeats(const json_t *report, const json_t *plan_shown, bool stands_alone);

#endif
