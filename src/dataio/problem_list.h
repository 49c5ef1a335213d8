/* Counts the items that have one problem, and names the first few. With a spool it keeps them all there.
 * It starts zeroed. */
#ifndef GSI_DATAIO_PROBLEM_LIST_H
#define GSI_DATAIO_PROBLEM_LIST_H

#include "dataio/spool.h"

enum { GSI_PROBLEMS_NAMED = 20 };

struct gsi_problem_list {
    uint64_t count;
    json_t *named; /* an array of {"key", "reason"} for reports, or NULL */
    json_t *parts; /* see spool.h; or NULL */
};

/* Whether the next item's key and reason have to be worked out. */
static inline bool gsi_problem_list_wants_key(const struct gsi_problem_list *list,
                                              const struct gsi_spool *spool)
{
    return spool || json_array_size(list->named) < GSI_PROBLEMS_NAMED;
}

/* `key` is as requests spell it; `spool` and `reason` may be NULL. */
void gsi_problem_list_add(struct gsi_problem_list *list, struct gsi_spool *spool, struct gsi_span key,
                          const char *reason);
/* The same for an item that is not to be among the few that are named. */
void gsi_problem_list_add_unnamed(struct gsi_problem_list *list, struct gsi_spool *spool, struct gsi_span key,
                                  const char *reason);
void gsi_problem_list_free(struct gsi_problem_list *list);

/* Appends one of `named` as the spool has it. */
void gsi_problem_line(const json_t *entry, struct gsi_buf *out);

/* For checkpoints. Loading NULL gives an empty list. */
json_t *gsi_problem_list_save(const struct gsi_problem_list *list);
void gsi_problem_list_load(struct gsi_problem_list *list, const json_t *saved);
/* Adds the items of a saved list, such as another worker's. */
void gsi_problem_list_merge(struct gsi_problem_list *list, const json_t *saved);

/* The source's items that a run has had to leave out of the target. */
struct gsi_unwritten {
    struct gsi_problem_list rejected;   /* the target cannot take them */
    struct gsi_problem_list collisions; /* under a new primary key, another item has their key */
};

static inline uint64_t gsi_unwritten_count(const struct gsi_unwritten *items)
{
    return items->rejected.count + items->collisions.count;
}

static inline void gsi_unwritten_free(struct gsi_unwritten *items)
{
    gsi_problem_list_free(&items->rejected);
    gsi_problem_list_free(&items->collisions);
}

#endif
