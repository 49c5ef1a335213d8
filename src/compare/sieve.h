/* Scans two collections, and hands out the suspects: the entries on which they may disagree. The comparison
 * of two tables and the count of an index both stand on it.
 *
 * Tables with the same key are read a segment at a time, together (pairing.h). Once they have shown that they
 * hash alike, whatever finds no equal there is a suspect at once. Otherwise it is a leftover, and goes into
 * buckets (buckets.h) and a list (entry_list.h), which gives the suspects at the end. Only the buckets can be
 * saved, so if the list is lost, to a stop or to its bound, further passes look into the uneven ones.
 *
 * Suspects come in batches. A checkpoint covers only batches that the owner has settled. */
#ifndef GSI_COMPARE_SIEVE_H
#define GSI_COMPARE_SIEVE_H

#include "compare/scan_set.h"
#include "compare/stall.h"

enum {
    /* Once so many suspects of one kind have been confirmed, the rest of that kind need not be read again. */
    GSI_RECHECKS_PER_KIND = 100,
};

/* All that it points to is borrowed until the sieve is freed, except `resume`. */
struct gsi_sieve_spec {
    struct gsi_compared_scans scans; /* its `user` is that of the callbacks here too */
    bool paired;                     /* two tables with one key */
    bool suspects_all;               /* every entry is a suspect */
    bool adds_shares;                /* gsi_sieve_add_share stands in for the first pass */
    bool saves;                      /* checkpoints will be asked for */
    const json_t *resume;            /* a gsi_sieve_checkpoint, or NULL */

    /* They size the batches, so that one can be settled well within the limit. */
    uint64_t time_limit_ms;         /* or 0 */
    const struct gsi_pacer *writes; /* if each suspect may cost a write; else NULL */

    /* Adds to a checkpoint what the owner has counted. */
    void (*save_counts)(void *user, json_t *saved);
    /* Adds what it has found among the settled suspects. False if it cannot: the last checkpoint then stays.
     */
    bool (*save_findings)(void *user, json_t *saved);

    /* Called once for each entry, however often it is read. May be NULL. */
    void (*count)(void *user, const struct gsi_entry *entry);
};

struct gsi_sieve;

struct gsi_sieve *gsi_sieve_new(const struct gsi_sieve_spec *spec);
void gsi_sieve_free(struct gsi_sieve *sieve);

/* Before the first step: adds the last checkpoint of one worker's share. */
void gsi_sieve_add_share(struct gsi_sieve *sieve, const json_t *saved);

/* Whether buckets are uneven: a finished share's are settled only by the sum of all shares. */
bool gsi_sieve_has_leftovers(const struct gsi_sieve *sieve);

/* For `on_item`. */
bool gsi_sieve_is_first_pass(const struct gsi_sieve *sieve);
bool gsi_sieve_needs_partitions(const struct gsi_sieve *sieve);

/* True once every suspect has been settled, and from then on. */
bool gsi_sieve_step(struct gsi_sieve *sieve);

/* The suspects that are to be judged now, lent until they are settled; NULL if there are none. */
const struct gsi_entry *gsi_sieve_batch(const struct gsi_sieve *sieve, size_t *count);
void gsi_sieve_settle(struct gsi_sieve *sieve);

/* Whether the tables have done no work for GSI_COMPARE_PAUSE_S, in this run or since the checkpoint. Ask
 * before each step, so that a machine that wakes up does not seem to have kept moving. */
bool gsi_sieve_is_stale(struct gsi_sieve *sieve);

/* The pass under way, from 1. */
unsigned gsi_sieve_pass(const struct gsi_sieve *sieve);

/* Items that a scan has read in this run and pass. */
uint64_t gsi_sieve_items_read(const struct gsi_sieve *sieve, size_t scan);

/* Expected and actual entries so far in this pass, earlier runs included. */
uint64_t gsi_sieve_entries(const struct gsi_sieve *sieve, bool expected);

/* A new value, or NULL if there is nothing to save. */
json_t *gsi_sieve_checkpoint(struct gsi_sieve *sieve);

/* Whether two checkpoints have come equally far, whatever their times. */
bool gsi_sieve_checkpoints_equal(const json_t *a, const json_t *b);

#endif
