/* Tells a write that failed because of its item from one that failed because of the table or the request.
 * The service answers both with ValidationException, so only its message can tell. Pure. */
#ifndef GSI_DATAIO_ITEM_FAULT_H
#define GSI_DATAIO_ITEM_FAULT_H

#include "base/error.h"

/* What is wrong with an item of the write, or NULL if the error is not known to be about an item. The text is
 * static, since the service's own may quote the item's values. */
const char *gsi_item_fault(const struct gsi_error *error);

/* Removes the part of the message in which the service quotes the request, items included. */
void gsi_error_drop_quoted_request(struct gsi_error *error);

#endif
