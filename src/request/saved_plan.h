/* Taking a change from a plan's report, as plan --out saves it. */
#ifndef GSI_REQUEST_SAVED_PLAN_H
#define GSI_REQUEST_SAVED_PLAN_H

#include "request/request.h"

/* Whether `report` is of a plan that succeeded, in this version. `path` is for messages. */
bool gsi_saved_plan_check(const json_t *report, const char *path, struct gsi_error *error);

/* Sets the request's table, change and `saved_plan`. Of a plan for several tables, it takes the request's. */
bool gsi_saved_plan_take(struct gsi_request *request, const json_t *report, const char *path,
                         struct gsi_error *error);

#endif
