/* What the machines that move items between two tables share: rebuild, sync, cutover, abort, copy and verify.
 * Each has this as its run->data, or starts its own with it, and builds its table from the phases here and in
 * copying.h, checking.h, live.h and lookout.h. */
#ifndef GSI_REBUILD_WORK_H
#define GSI_REBUILD_WORK_H

#include "compare/verifier.h"
#include "dataio/probe.h"
#include "engine/pointer.h"
#include "load/copier.h"
#include "rebuild/stage.h"
#include "replicate/catchup.h"
#include "replicate/unexplained_items.h"

struct gsi_work {
    bool source_described;
    bool target_described;
    struct gsi_route route;
    struct gsi_derivation *derivation;
    struct gsi_pointer pointer;
    struct gsi_probe probe;
    struct gsi_settings *settings; /* being carried */
    bool saving;                   /* a step has started a save, and waits for it */
    uint64_t until_ms;             /* the end of a pause, or 0 */

    struct gsi_table *capacity; /* the target's, as a change of it should leave it */
    struct gsi_copier *copier;
    bool conditional;  /* a shard keeps this from the record of the job */
    uint64_t *missing; /* a bit for each id that a conditional copy is to put, or NULL for all */
    struct gsi_problem_list rejected; /* items that the target cannot take */
    uint64_t rejected_told;           /* a follower warns again past this count */
    struct gsi_problem_list collisions;

    struct gsi_verifier *verifier;
    struct gsi_verification verification;
    struct gsi_unexplained *unexplained;
    bool comparison_resumed;
    bool drained; /* of what the comparison found */
    uint64_t comparison_began_ms;
    bool compared;            /* `verification` is complete */
    uint64_t compare_save_ms; /* when the comparison is next worth saving; 0 for never */

    struct gsi_catchup *catchup;
    bool opening_stream;
    bool ending_stream;
    bool withholds;
    bool needs_comparison; /* the stream has missed changes */
    bool closing;          /* the source's stream is being read to its end, so a gap is no cause to restart */
    struct gsi_problem_list withheld;
    struct gsi_target_watch *watch;
    bool at_rest;  /* no write of the catch-up can still land */
    bool watching; /* the guard has passed its first check */
    bool saving_journal;
};

static inline struct gsi_work *gsi_work_of(const struct gsi_run *run)
{
    return run->data;
}

/* A step that returns true once. Describes both tables; the target is the request's, or else the state's.
 * A table that is not there fails the task if `required`, and is left NULL otherwise. */
bool gsi_work_describe(struct gsi_run *run, bool required);

/* Sets the route between the described tables, with the derivation of a rebuild's state, which may be NULL.
 */
bool gsi_work_route(struct gsi_run *run, const json_t *rebuild);

/* A new value for a rebuild's "derive", which gsi_work_route reads. NULL without a derivation. */
json_t *gsi_work_save_derivation(const struct gsi_derivation *derivation, bool overwrite);

/* A step that saves the state as it is now, and returns true once, when that is durable. */
bool gsi_work_save(struct gsi_run *run);

/* Cancels the copy, the comparison, the catch-up and the watch. No later checkpoint has a word from them. */
void gsi_work_drop_jobs(struct gsi_run *run);

/* A step that returns true once, after this long. */
bool gsi_work_pause(struct gsi_run *run, uint64_t duration_ms);

/* Phases. */

/* Finds the attribute by which items expire, for comparisons. */
bool gsi_work_read_ttl(struct gsi_run *run);
/* Fails if either table has been replaced by another of its name. */
bool gsi_work_confirm_tables(struct gsi_run *run);

/* Hooks. */
void gsi_work_progress(struct gsi_run *run, struct gsi_progress *progress);
void gsi_work_checkpoint(struct gsi_run *run);
void gsi_work_release(struct gsi_run *run);

#endif
