/* Finds the suspects of two tables: makes their items entries for a sieve, minding the derivation and the
 * time to live, and counts them. */
#ifndef GSI_COMPARE_COMPARE_H
#define GSI_COMPARE_COMPARE_H

#include "compare/sieve.h"
#include "dataio/mapping.h"

enum gsi_compare_mode { GSI_COMPARE_CONTENT, GSI_COMPARE_KEYS, GSI_COMPARE_COUNT };

struct gsi_compare_spec {
    const struct gsi_route *route;
    enum gsi_compare_mode mode;
    const json_t *resume; /* a checkpoint of its sieve that gsi_compare_accepts, or NULL; not kept */

    /* Only the target's items matter, and they may be so few that looking each up beats scanning the source.
     */
    bool tries_target_only;

    /* A comparison that has stood still for GSI_COMPARE_PAUSE_S, in this run or since its checkpoint, starts
     * again, unless a stream or a fence covers what is written meanwhile. Its suspects are then void. */
    bool pauses_are_covered;
    void (*on_restart)(void *user);

    /* Once for each item of the source whose signature the route would break, unless it only counts. */
    void (*on_signed)(void *user, const struct gsi_item_keys *keys);

    /* As for the sieve. */
    struct gsi_worker_share share;
    bool adds_shares;
    bool saves;
    bool writes;
    bool (*save_findings)(void *user, json_t *saved);
    void *user;
};

struct gsi_compare_totals {
    uint64_t source_items; /* without those counted as `expired` */
    uint64_t target_items;
    uint64_t expired;     /* left out, because their own table will expire them */
    uint64_t source_keys; /* the sum of the ids of those that this run has met */
    double items_read;    /* of the source in the scan under way, for progress */
    double table_items;
};

struct gsi_compare;

struct gsi_compare *gsi_compare_new(const struct gsi_compare_spec *spec);
void gsi_compare_free(struct gsi_compare *compare);

/* Whether a checkpoint is of this kind of comparison. */
bool gsi_compare_accepts(const struct gsi_compare_spec *spec, const json_t *saved);

/* Before the first step: adds the last checkpoint of one worker's share, which it accepts. */
void gsi_compare_add_share(struct gsi_compare *compare, const json_t *saved);

/* Forgets all, and says why. */
void gsi_compare_restart(struct gsi_compare *compare, const char *why);

/* Steps its sieve. True once every suspect has been settled. */
bool gsi_compare_step(struct gsi_compare *compare);

/* For the suspects and the checkpoints. A step may put another in its place. */
struct gsi_sieve *gsi_compare_sieve(const struct gsi_compare *compare);

struct gsi_compare_totals gsi_compare_totals(const struct gsi_compare *compare);

/* About how much temporary space it takes to compare so many items with their counterparts where the two
 * sides come in different orders, as under a new primary key. Past gsi_spill_most_bytes it reads again
 * instead. */
double gsi_compare_spill_bytes(double items);

#endif
