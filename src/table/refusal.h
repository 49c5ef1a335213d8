/* What a refused control-plane request means. The service uses one error type for conditions that pass and
 * for ones that never do, so only its message tells them apart. */
#ifndef GSI_TABLE_REFUSAL_H
#define GSI_TABLE_REFUSAL_H

#include "base/error.h"
#include "base/json.h"

/* Whether the error has this type, and these whole words in its message. */
bool gsi_refusal_says(const struct gsi_error *error, const char *aws_type, const char *words);

/* The table or the account is busy: the same request will be accepted later. */
bool gsi_refusal_passes(const struct gsi_error *error);

/* The change has been made already, perhaps by an attempt whose reply was lost. */
bool gsi_refusal_is_repeat(const struct gsi_error *error);

/* The role may not do this. */
bool gsi_refusal_is_denial(const struct gsi_error *error);

/* The service does not have the operation at all. */
bool gsi_refusal_is_unknown_operation(const struct gsi_error *error);

/* The service says that it cannot add or delete an index of an existing table. What it merely echoes of
 * `request` is not its own saying. */
bool gsi_refusal_rules_out_index_changes(const struct gsi_error *error, json_t *request);

#endif
