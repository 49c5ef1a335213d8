/* Finds the suspects: the keys at which two tables may differ. Equal tables, and small ones, cost one scan of
 * each; others cost two (compare/matcher.h). */
#ifndef GSI_COMPARE_COMPARE_H
#define GSI_COMPARE_COMPARE_H

#include "dataio/mapping.h"

enum gsi_compare_mode { GSI_COMPARE_CONTENT, GSI_COMPARE_KEYS, GSI_COMPARE_COUNT };

enum { GSI_COMPARE_PAUSE_S = 15 * 60 };

struct gsi_compare_spec {
    const struct gsi_route *route;
    enum gsi_compare_mode mode;
    const json_t *resume; /* a gsi_compare_checkpoint, or NULL; not kept */

    /* If given, each receives the keys that only its table has, and those keys are not suspects. */
    void (*on_source_only)(void *user, struct gsi_digest target_key_id);
    void (*on_target_only)(void *user, struct gsi_digest target_key_id);
    void *user;

    /* A comparison that has stood still for GSI_COMPARE_PAUSE_S, in this run or since its checkpoint, starts
     * again, unless a stream or a fence covers what is written meanwhile. Its earlier reports are then void.
     */
    bool pauses_are_covered;
    void (*on_restart)(void *user); /* may be NULL */
};

struct gsi_compare_totals {
    uint64_t source_items; /* without those counted as `expired` */
    uint64_t target_items;
    uint64_t expired;                /* left out, because their own table will expire them */
    struct gsi_digest target_digest; /* changes with any write to the target; zero when only counting */
    double items_read;               /* of the source in the scan under way, for progress */
    double table_items;
};

struct gsi_compare;

struct gsi_compare *gsi_compare_new(const struct gsi_compare_spec *spec);
void gsi_compare_free(struct gsi_compare *compare);

/* Scans. True once the suspects can be taken, and from then on unless it has to start again. */
bool gsi_compare_step(struct gsi_compare *compare);

/* The next suspect, lent until the next call. False at the end, and when the loop is due a turn. */
bool gsi_compare_take(struct gsi_compare *compare, struct gsi_item_keys *suspect);
bool gsi_compare_all_taken(const struct gsi_compare *compare);

struct gsi_compare_totals gsi_compare_totals(const struct gsi_compare *compare);

/* A new value that covers the first scans as far as they have come, or NULL. */
json_t *gsi_compare_checkpoint(const struct gsi_compare *compare);

/* Whether the scans of two checkpoints have come equally far. */
bool gsi_compare_checkpoints_level(const json_t *a, const json_t *b);

#endif
