/* Finds the suspects: the keys at which two tables may differ. Equal tables, and small ones, cost one scan of
 * each; others cost two (compare/matcher.h). */
#ifndef GSI_COMPARE_COMPARE_H
#define GSI_COMPARE_COMPARE_H

#include "dataio/mapping.h"

enum gsi_compare_mode { GSI_COMPARE_CONTENT, GSI_COMPARE_KEYS, GSI_COMPARE_COUNT };

struct gsi_compare_spec {
    const struct gsi_route *route;
    enum gsi_compare_mode mode;
    const json_t *resume; /* a gsi_compare_checkpoint, or NULL; not kept */

    /* If given, each receives the keys that only its table has, and those keys are not suspects. */
    void (*on_source_only)(void *user, struct gsi_digest target_key_id);
    void (*on_target_only)(void *user, struct gsi_digest target_key_id);
    void *user;
};

struct gsi_compare_totals {
    uint64_t source_items; /* not expired */
    uint64_t target_items;
    uint64_t expired;                /* in either table */
    struct gsi_digest target_digest; /* changes with any write to the target; zero when only counting */
    double items_read;               /* of the source in the scan under way, for progress */
    double table_items;
};

struct gsi_compare;

struct gsi_compare *gsi_compare_new(const struct gsi_compare_spec *spec);
void gsi_compare_free(struct gsi_compare *compare);

/* Scans. Stays true once the suspects can be taken. */
bool gsi_compare_step(struct gsi_compare *compare);

/* The next suspect, lent until the next call. False at the end, and when the loop is due a turn. */
bool gsi_compare_take(struct gsi_compare *compare, struct gsi_item_keys *suspect);
bool gsi_compare_all_taken(const struct gsi_compare *compare);

struct gsi_compare_totals gsi_compare_totals(const struct gsi_compare *compare);

/* A new value that covers the first scans as far as they have come, or NULL. */
json_t *gsi_compare_checkpoint(const struct gsi_compare *compare);

#endif
