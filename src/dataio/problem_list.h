/* Counts the items that have one problem, and names the first few. It starts zeroed. */
#ifndef GSI_DATAIO_PROBLEM_LIST_H
#define GSI_DATAIO_PROBLEM_LIST_H

#include "base/json.h"

enum { GSI_PROBLEMS_NAMED = 20 };

struct gsi_problem_list {
    uint64_t count;
    json_t *named; /* an array of {"key", "reason"} for reports, or NULL */
};

/* Whether the next item would be named: if not, its key and reason need not be worked out. */
static inline bool gsi_problem_list_names_next(const struct gsi_problem_list *list)
{
    return json_array_size(list->named) < GSI_PROBLEMS_NAMED;
}

/* `key` is as requests spell it; `reason` may be NULL. */
void gsi_problem_list_add(struct gsi_problem_list *list, struct gsi_span key, const char *reason);
void gsi_problem_list_free(struct gsi_problem_list *list);

/* For checkpoints. Loading NULL gives an empty list. */
json_t *gsi_problem_list_save(const struct gsi_problem_list *list);
void gsi_problem_list_load(struct gsi_problem_list *list, const json_t *saved);
/* Adds the items of a saved list, such as another worker's. */
void gsi_problem_list_merge(struct gsi_problem_list *list, const json_t *saved);

#endif
