/* Building errors. Each function returns false, so that a caller can fail in one line. */
#ifndef GSI_BASE_ERROR_H
#define GSI_BASE_ERROR_H

#include <addgsi/error.h>

#include "base/text.h"

/* The first error is kept: this does nothing if `error` is already set. */
bool gsi_fail(struct gsi_error *error, enum gsi_code code, const char *format, ...) GSI_PRINTF(3, 4);

/* Passes on `cause`, unless `error` is already set. */
bool gsi_fail_with(struct gsi_error *error, const struct gsi_error *cause);

/* Puts "CONTEXT: " before the message. */
bool gsi_error_wrap(struct gsi_error *error, const char *format, ...) GSI_PRINTF(2, 3);

/* Puts ". ADVICE" after the message: the user's next step. */
bool gsi_error_advise(struct gsi_error *error, const char *format, ...) GSI_PRINTF(2, 3);

/* Whether the service answered with this error type. */
bool gsi_error_is(const struct gsi_error *error, const char *aws_type);

#endif
