/* Joins the passes that one phase makes over a table into one count, which does not go back to zero. */
#ifndef GSI_ENGINE_PASSES_H
#define GSI_ENGINE_PASSES_H

#include <addgsi/run.h>

/* It starts zeroed. */
struct gsi_passes {
    unsigned ended;
    double ended_items;
    double items;      /* the latest count of the pass under way */
    unsigned job_pass; /* the latest that the job gave */
};

/* Takes `items`, `total_items` and `pass` as a job gives them for its pass under way, where a `pass` of 0 is
 * the first. Leaves them as they are for the whole phase. */
void gsi_passes_add_up(struct gsi_passes *passes, struct gsi_progress *progress);

#endif
