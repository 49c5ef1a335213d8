#include "engine/passes.h"

void gsi_passes_add_up(struct gsi_passes *passes, struct gsi_progress *progress)
{
    unsigned job_pass = progress->pass ? progress->pass : 1;
    progress->pass = 1;
    if (progress->items < 0 || progress->total_items < 0)
        return;
    unsigned known = passes->job_pass ? passes->job_pass : 1;
    if (job_pass > known) { /* perhaps in an earlier run */
        passes->ended += job_pass - known;
        passes->ended_items += (job_pass - known) * progress->total_items;
    } else if (progress->items < passes->items / 2) { /* the job has started again, or another has begun */
        passes->ended++;
        passes->ended_items += passes->items;
    }
    passes->job_pass = job_pass;
    passes->items = progress->items;
    progress->pass += passes->ended;
    progress->items += passes->ended_items;
    progress->total_items += passes->ended_items;
}
