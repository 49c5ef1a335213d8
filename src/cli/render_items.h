/* Items in a report: their keys, and a plan's preview. */
#ifndef CLI_RENDER_ITEMS_H
#define CLI_RENDER_ITEMS_H

#include "page.h"

/* A new string such as: pk="order#1" sk=7 */
char *cli_spell_attributes(json_t *attributes);

void cli_render_preview(struct cli_page *page, const json_t *preview);

#endif
