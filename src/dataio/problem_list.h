/* Counts the items that have one problem, and names the first few. It starts zeroed. */
#ifndef GSI_DATAIO_PROBLEM_LIST_H
#define GSI_DATAIO_PROBLEM_LIST_H

#include "base/json.h"

enum { GSI_TALLY_NAMED = 20 };

struct gsi_tally {
    uint64_t count;
    json_t *named; /* an array of {"key", "reason"} for reports, or NULL */
};

/* Whether the next item would be named: if not, its key and reason need not be worked out. */
static inline bool gsi_tally_names_next(const struct gsi_tally *tally)
{
    return json_array_size(tally->named) < GSI_TALLY_NAMED;
}

/* `key` is as requests spell it; `reason` may be NULL. */
void gsi_tally_add(struct gsi_tally *tally, struct gsi_span key, const char *reason);
void gsi_tally_free(struct gsi_tally *tally);

/* For checkpoints. Loading NULL gives an empty tally. */
json_t *gsi_tally_save(const struct gsi_tally *tally);
void gsi_tally_load(struct gsi_tally *tally, const json_t *saved);
/* Adds a saved tally of other items. */
void gsi_tally_merge(struct gsi_tally *tally, const json_t *saved);

#endif
