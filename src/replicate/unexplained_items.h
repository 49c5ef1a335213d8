/* Items of the target that a comparison could not match in the source, while the source's stream had no gap.
 *
 * Each is either behind a change that the catch-up has yet to apply, or someone else's, and then must not be
 * destroyed. It is someone else's if it still differs after a drain, and the catch-up has never been given
 * its key. */
#ifndef GSI_REPLICATE_UNEXPLAINED_ITEMS_H
#define GSI_REPLICATE_UNEXPLAINED_ITEMS_H

#include "replicate/replication.h"

struct gsi_unexplained;

/* Borrows both. */
struct gsi_unexplained *gsi_unexplained_new(const struct gsi_route *route,
                                            struct gsi_replication *replication);
void gsi_unexplained_free(struct gsi_unexplained *unexplained);

/* Only the first few megabytes of keys are kept. The rest stay in the target, and call for another
 * comparison. */
void gsi_unexplained_add(struct gsi_unexplained *unexplained, const struct gsi_item_keys *keys);
bool gsi_unexplained_overflowed(const struct gsi_unexplained *unexplained);

/* The catch-up has been given this key. */
void gsi_unexplained_explain(struct gsi_unexplained *unexplained, const struct gsi_item_keys *keys);

/* A step for after the last add and a drain. It returns true once, having put someone else's items in
 * `foreign`. */
bool gsi_unexplained_judge(struct gsi_unexplained *unexplained, struct gsi_problem_list *foreign);

#endif
