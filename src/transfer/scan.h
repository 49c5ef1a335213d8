/* A paced, parallel scan in bounded memory, which hands each item to a callback. */
#ifndef GSI_TRANSFER_SCAN_H
#define GSI_TRANSFER_SCAN_H

#include "item/item.h"
#include "transfer/side.h"

/* Task `index` of `count`; zeroed for the whole table. */
struct gsi_shard {
    unsigned index;
    unsigned count;
};

/* All that it points to is borrowed until the scan is freed, except `resume`. */
struct gsi_scan_spec {
    struct gsi_side *side;
    const char *index; /* scans this GSI instead, without consistent reads */
    struct gsi_shard shard;
    const json_t *resume; /* a gsi_scan_checkpoint, or NULL */

    /* If not 0, reads at most this many items, spread over the table; all of a table that has fewer. */
    uint64_t sample_items;

    struct gsi_skimmer *skimmer; /* NULL only counts */
    void (*on_item)(void *user, const struct gsi_item *item);
    void *user;
};

struct gsi_scan_totals {
    uint64_t items; /* in this run */
    uint64_t bytes; /* as DynamoDB counts them; 0 when only counting */
    bool complete;  /* every segment was read to its end */
    /* The table's size: exact if complete and not resumed, else the best estimate. A sample measures it,
     * whatever ItemCount says. */
    double table_items;
};

struct gsi_scan;

struct gsi_scan *gsi_scan_new(const struct gsi_scan_spec *spec);
void gsi_scan_free(struct gsi_scan *scan);

/* Stays true once complete. */
bool gsi_scan_step(struct gsi_scan *scan);

struct gsi_scan_totals gsi_scan_totals(const struct gsi_scan *scan);

/* A new value that covers the items handed over so far, or NULL before the scan has chosen its segments. */
json_t *gsi_scan_checkpoint(const struct gsi_scan *scan);

/* What a full consistent scan of a table of this size costs, rounding of pages included. */
double gsi_scan_read_units(double items, double bytes);

#endif
