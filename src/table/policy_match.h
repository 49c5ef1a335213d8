/* Compares policies as the service gives them back with policies as they were sent. Pure. */
#ifndef GSI_TABLE_POLICY_MATCH_H
#define GSI_TABLE_POLICY_MATCH_H

#include "base/json.h"

/* For any part of a document. */
bool gsi_policy_part_is(const json_t *a, const json_t *b);

/* Whether `present` has every statement of `wanted`. */
bool gsi_policy_covers(const json_t *present, const json_t *wanted);

#endif
