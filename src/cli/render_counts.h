/* What a run has copied, compared and used, and how long writes paused. */
#ifndef CLI_RENDER_COUNTS_H
#define CLI_RENDER_COUNTS_H

#include "page.h"

/* Nothing, if the report has no counts. */
void cli_render_counts(struct cli_page *page, const json_t *report);

/* How far the totals of a report's "verification" are apart, beyond what is missing or extra. */
double cli_totals_apart(const json_t *found);

#endif
