/* A fence: Deny statements of add-gsi's in a table's resource policy, against every item write. Pure. */
#ifndef GSI_TABLE_FENCE_H
#define GSI_TABLE_FENCE_H

#include "base/json.h"

enum gsi_fence_kind {
    GSI_FENCE_NONE,
    GSI_FENCE_CLOSED,  /* to all whose User-Agent lacks the token */
    GSI_FENCE_OPENING, /* the same, but open to all from `falls_s` until `lapses_s` */
    GSI_FENCE_CLOSING, /* closed to all from `falls_s` until `lapses_s` */
    GSI_FENCE_RETIRED, /* closed to all, for good */
};

struct gsi_fence {
    enum gsi_fence_kind kind;
    const char *token; /* letters and digits */
    int64_t falls_s;   /* seconds since 1970 */
    int64_t lapses_s;
};

/* A new document: `policy`, with this fence in place of any other, and with the statements of `carried`.
 * Either may be NULL, and so is a result that would have no statement. */
json_t *gsi_fence_put(const json_t *policy, const struct gsi_fence *fence, const char *table_arn,
                      const json_t *carried);

/* A new document without any fence, or NULL if nothing else is in it. */
json_t *gsi_fence_remove(const json_t *policy);

/* Whether the policy, which may be NULL, has this fence, unedited, and no other. */
bool gsi_fence_is_in(const json_t *policy, const struct gsi_fence *fence, const char *table_arn);

/* Whether the policy, which may be NULL, has the fence that any cutover leaves on its source. One with
 * `own_token`, which may be NULL, does not count. */
bool gsi_fence_shows_retired(const json_t *policy, const char *own_token);

/* A new document, or NULL: the statements that cannot deny anyone a put or a delete. */
json_t *gsi_policy_without_write_denials(const json_t *policy);

/* A new document, or NULL: the statements of `policy` that `other` does not have. */
json_t *gsi_policy_minus(const json_t *policy, const json_t *other);

/* Whether a statement denies PutItem on the table to everyone, with no condition. */
bool gsi_policy_denies_all_writes(const json_t *policy, const char *table_arn);

#endif
