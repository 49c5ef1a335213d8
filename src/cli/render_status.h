/* The parts of a report that only status and the steering commands give. */
#ifndef CLI_RENDER_STATUS_H
#define CLI_RENDER_STATUS_H

#include "page.h"

/* Progress, who is at work, the fences and the bill; or the list of migrations. */
void cli_render_status(struct cli_page *page, const json_t *report);

#endif
