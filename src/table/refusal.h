/* What a refused control-plane request means. The service uses one error type for temporary and for
 * permanent conditions, so only its message tells them apart. */
#ifndef GSI_TABLE_REFUSAL_H
#define GSI_TABLE_REFUSAL_H

#include "base/error.h"
#include "base/json.h"

/* Whether the error has this type, and this phrase in its message. */
bool gsi_refusal_says(const struct gsi_error *error, const char *aws_type, const char *phrase);

/* The table or the account is busy: the same request will be accepted later. */
bool gsi_refusal_is_temporary(const struct gsi_error *error);

/* The change has been made already, perhaps by an attempt whose reply was lost. */
bool gsi_refusal_is_repeat(const struct gsi_error *error);

/* The role may not do this. */
bool gsi_refusal_is_denial(const struct gsi_error *error);

/* The service does not have the operation at all. */
bool gsi_refusal_is_unknown_operation(const struct gsi_error *error);

/* The service says that it cannot add or delete an index of an existing table. Names that the message repeats
 * from `request` do not count. */
bool gsi_refusal_rules_out_index_changes(const struct gsi_error *error, json_t *request);

#endif
