/* What the flows of copy share. */
#ifndef GSI_COMMANDS_COPY_H
#define GSI_COMMANDS_COPY_H

#include "commands/pair.h"
#include "compare/verifier.h"
#include "rebuild/admission.h"
#include "stats/item_sampler.h"
#include "table/traffic.h"

/* run->data of copy's machine. */
struct gsi_copy {
    /* What is saved. */
    enum { GSI_COPY_FRESH, GSI_COPY_COPYING, GSI_COPY_VERIFYING } stage;
    bool replaces; /* begun with --overwrite */
    bool refills;  /* begun with --refill, after a completed copy */
    bool was_empty;
    bool from_retired; /* the source was retired already, which an empty target allowed */
    struct gsi_copy_progress progress;
    json_t *saved_comparison;
    json_t *capacity_before;
    json_t *completed; /* when their last copy ended, and with which keys in both tables; or NULL */

    struct gsi_pair_history history;
    struct gsi_write_admission admission;
    const char *objection; /* for which the same command would be refused again, or NULL */
    bool loaded;
    struct gsi_item_peek peek;
    bool signatures_checked;
    struct gsi_copier *copier;
    struct gsi_verifier *comparison; /* before the copy, and then after it */
    uint8_t *missing;                /* a bit for the id of each item to put, or NULL for all */
    struct gsi_idmap additions;      /* the same ids exactly, for gsi_copy_only_adds */
    bool sums_keys;                  /* this run has made the whole scan, for `key_sum` */
    uint64_t key_sum;

    char *intent_key;          /* of the record that says that --create has asked for the target */
    struct gsi_record *intent; /* as it was when the run began */
    bool made_target;          /* by this run or an earlier one, which has yet to give it its settings */

    /* For --dry-run. */
    struct gsi_item_sampler *sampler;
    struct gsi_traffic traffic;
};

static inline struct gsi_copy *gsi_copy_of(const struct gsi_run *run)
{
    return run->data;
}

/* Whether it adds to a completed copy, and may put only the items that its own first comparison found
 * missing. */
static inline bool gsi_copy_only_adds(const struct gsi_copy *copy)
{
    return copy->completed && !copy->replaces;
}

/* A step: compares the tables, and reports the figures. */
bool gsi_copy_compare(struct gsi_run *run, struct gsi_verifier_spec spec);

/* Phases before the first write, in copy_checks.c. The last fills in `missing`. */
bool gsi_copy_check_signatures(struct gsi_run *run);
bool gsi_copy_probe_target(struct gsi_run *run);
bool gsi_copy_heed_objection(struct gsi_run *run);
bool gsi_copy_compare_first(struct gsi_run *run);
bool gsi_copy_is_missing(void *user, struct gsi_digest id);

/* A new value for `completed`, for the checks of the next copy. */
json_t *gsi_copy_new_completion(const struct gsi_run *run);

/* --create, in copy_create.c. The first finds out whether the target has to be made, or has been. If so, it
 * reads the source's settings, and sets run->plan to the table that is like the source. */
extern const struct gsi_phase gsi_copy_find_target_flow[];
extern const struct gsi_phase gsi_copy_create_flow[];
extern const struct gsi_phase gsi_copy_settings_flow[];

/* --dry-run, in copy_forecast.c. It needs `was_empty`. */
extern const struct gsi_phase gsi_copy_forecast_flow[];

static inline bool gsi_copy_compares_first(const struct gsi_run *run)
{
    return !gsi_copy_of(run)->was_empty && !run->request->overwrite;
}

/* After the forecast: whether the tables are so small that a dry run may compare them. */
bool gsi_copy_is_small(const struct gsi_run *run);

#endif
