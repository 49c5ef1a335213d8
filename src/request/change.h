/* The change that a request asks for: from its flags, its file, or a saved plan. */
#ifndef GSI_REQUEST_CHANGE_H
#define GSI_REQUEST_CHANGE_H

#include "request/request.h"

/* A step, as gsi_request_finish is. Fills in request->wanted, and request->table if a file names it. */
bool gsi_request_read_change(struct gsi_request *request, struct gsi_task *task, uint64_t stop_ms);

#endif
