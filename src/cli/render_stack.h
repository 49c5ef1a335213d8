/* The report of a run on all the tables of a file, in words: each table's own, and a list of them all. */
#ifndef CLI_RENDER_STACK_H
#define CLI_RENDER_STACK_H

#include "page.h"

bool cli_is_stack(const json_t *report);

/* As cli_render_plan and cli_render_result. What `plan_shown`, if given, has said is not repeated. */
void cli_render_stack_plan(struct cli_page *page, const json_t *report);
void cli_render_stack_result(struct cli_page *page, const json_t *report, const json_t *plan_shown);

#endif
