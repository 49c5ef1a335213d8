/* As much of DynamoDB as a copy, a comparison and a derive need. Signatures and conditions are not checked.
 */
#ifndef BENCH_OPERATIONS_H
#define BENCH_OPERATIONS_H

#include "base/buf.h"

/* An https_server's `answer`, whose user is a struct tables. */
int answer_operation(void *user, struct gsi_span operation, struct gsi_span body, struct gsi_buf *reply);

/* Replaces what `reply` has from `start` on by an error, and returns its status. */
int refuse(struct gsi_buf *reply, size_t start, const char *type, const char *message);

#endif
