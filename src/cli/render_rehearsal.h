/* A rehearsal's checklist in words. */
#ifndef CLI_RENDER_REHEARSAL_H
#define CLI_RENDER_REHEARSAL_H

#include "page.h"

/* Prints nothing for a report without one. */
void cli_render_rehearsal(struct cli_page *page, const json_t *report);

#endif
