/* A report's estimate and routes. */
#ifndef CLI_RENDER_FORECAST_H
#define CLI_RENDER_FORECAST_H

#include "page.h"

struct cli_figure cli_money(double dollars);

void cli_render_forecast(struct cli_page *page, const json_t *report);

#endif
