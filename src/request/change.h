/* The change that a request asks for: from its flags, its file, or a saved plan. */
#ifndef GSI_REQUEST_CHANGE_H
#define GSI_REQUEST_CHANGE_H

#include "request/request.h"

/* Fills in request->wanted, and request->table where a file settles it. */
bool gsi_request_read_change(struct gsi_request *request, struct gsi_error *error);

#endif
