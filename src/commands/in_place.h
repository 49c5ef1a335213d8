/* What the in-place machine has done so far, for its phases and for its report. */
#ifndef GSI_COMMANDS_IN_PLACE_H
#define GSI_COMMANDS_IN_PLACE_H

#include "commands/derive.h"
#include "commands/drop_index.h"
#include "engine/index_build.h"

struct gsi_in_place {
    struct gsi_derive *derive;
    bool derive_reports; /* the derive sets the report's state, since it is unfinished or has failed */

    struct gsi_index_list indexes; /* those that are only counted, then the additions, in order */
    size_t added;                  /* how many of those are built */
    json_t *dropped;               /* an array of names */
    const char *making_room;       /* the index that is being dropped for the next addition, or NULL */
    bool table_full;               /* DynamoDB has refused the next addition for its quota of GSIs */
    struct gsi_index_drop drop;

    struct gsi_metrics *metrics;
    struct gsi_scaling *scaling;
    bool scaling_refused;
    struct gsi_replicas replicas;
    size_t replicas_done; /* those that have the current addition, with its scaling */
    bool replica_built;   /* the next one has the index */

    struct gsi_index_count *count;
    uint64_t count_due_ms; /* for its next checkpoint */
    bool counts;
    bool counted;
    bool finished;
};

/* Sets the report's state, summary, next command and indexes, wherever the run has stopped. */
void gsi_in_place_report(struct gsi_run *run);

#endif
