/* A report in words. Each part appears if the report has it. */
#ifndef CLI_RENDER_H
#define CLI_RENDER_H

#include "page.h"

/* What is going to be done: place, route, steps, item checks, forecast, settings and findings. */
void cli_render_plan(struct cli_page *page, const json_t *report);

/* How things stand: counts, findings, the state, the next command and its deadline. For the plan command it
 * starts with the plan. */
void cli_render_result(struct cli_page *page, const json_t *report);

#endif
